// Checking a campaign from outside: its ledger, and that its weights follow from what the ledger records.
#pragma once

#include "client/remote.h"

namespace potluck {

struct Verification {
  Entry head;
  RoundIndex rebuilt_from;  // the oldest checkpoint that the hub keeps
  std::uint64_t contributions = 0;
  std::uint64_t by_peers = 0;  // in the rounds that it rebuilt: those whose sum it took on their aggregators' word
  std::uint64_t orders = 0;
  std::uint64_t amendments = 0;
  std::vector<Contributor> credit;  // as the ledger gives it, most first, and without names
  std::uint64_t heals = 0;          // that it made again
  std::uint64_t heals_taken = 0;    // on the hub's word, as they start from a checkpoint that is pruned
};

// Checks every entry, lease and signature, and makes every step since that checkpoint again from its contributions.
Result<Verification> verify_campaign(Remote& remote, unsigned threads);

}  // namespace potluck
