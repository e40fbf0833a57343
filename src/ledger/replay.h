// Doing rounds again from what the ledger recorded: how a hub recovers, and how anyone checks it.
#pragma once

#include "ledger/chain.h"
#include "ledger/details.h"
#include "update/stepper.h"

namespace potluck {

// Gives the stepper a checkpoint's weights and state.
Result<> restore_checkpoint(Stepper& stepper, BlobSource& blobs, const Entry& entry, std::string_view details);

// Checks that a round holds each of its units once, leased by the hub and signed by its volunteer. `before` is the
// chain up to the round's entry.
Result<> check_round(const Campaign& campaign, const Chain& before, const Entry& entry, const RoundDetails& details);

// Merges the round's contributions and steps. Fails unless that yields the very step and weights in the entry.
Result<Step> replay_round(Stepper& stepper, BlobSource& blobs, const Entry& entry, const RoundDetails& details);

}  // namespace potluck
