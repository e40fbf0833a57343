// Doing rounds again from what the ledger recorded: how a hub recovers, and how anyone checks it.
#pragma once

#include <map>

#include "ledger/chain.h"
#include "ledger/details.h"
#include "update/stepper.h"

namespace potluck {

// Gives the stepper a checkpoint's weights and state.
Result<> restore_checkpoint(Stepper& stepper, BlobSource& blobs, const Entry& entry, std::string_view details);

// The units that are counted, for as long as a round could take them again.
class MergedUnits {
 public:
  bool contains(const Unit& unit) const { return last_rounds_.contains(unit.slot); }
  void add(const Unit& unit) { last_rounds_[unit.slot] = unit.last_round(); }
  void open_round(RoundIndex round) {
    std::erase_if(last_rounds_, [round](const auto& each) { return each.second < round; });
  }

 private:
  std::map<std::uint32_t, RoundIndex> last_rounds_;  // by slot
};

// Checks that rounds hold only units that the hub leased and their volunteers signed, in time, and each once.
class RoundChecker {
 public:
  // The campaign must outlive it.
  explicit RoundChecker(const Campaign& campaign) : campaign_(campaign) {}

  // Takes rounds in order. `before` is the chain up to the round's entry.
  Result<> check(const Chain& before, const Entry& entry, const RoundDetails& details);

 private:
  const Campaign& campaign_;
  std::optional<RoundIndex> last_round_;
  MergedUnits merged_;
};

// Whether the contributions in a store were checked as they came in, as those in a hub's own were.
enum class Payloads { unchecked, checked };

// What shortens each tensor of a contribution with this `clip`, of which a heal has `kept` a share. Empty where all of
// it counts.
std::vector<float> factors_of(const Profile& profile, std::optional<double> clip, const Usual& usual, float kept = 1);

// Merges a round's contributions as its details weigh them, less the share of each that `removed` has for its slot.
Result<Merge> merge_round(const Stepper& stepper, BlobSource& blobs, RoundIndex round, const RoundDetails& details,
                          Payloads payloads, const std::map<std::uint32_t, double>& removed = {});

// Gives the stepper what a remedy makes of `entries`, which begin with its checkpoint.
using ReadDetails = std::function<Result<std::string>(EntryIndex)>;
Result<> apply_remedy(Stepper& stepper, BlobSource& blobs, std::span<const Entry> entries, const ReadDetails& read,
                      const Remedy& remedy, Payloads payloads);

// The same, for the heal that ends `entries`. Fails unless that yields the very weights and state that it records.
Result<> replay_heal(Stepper& stepper, BlobSource& blobs, std::span<const Entry> entries, const ReadDetails& read,
                     const HealDetails& heal, Payloads payloads = Payloads::unchecked);

// Merges the round's contributions and steps. Fails unless that yields the very step and weights in the entry.
Result<Step> replay_round(Stepper& stepper, BlobSource& blobs, const Entry& entry, const RoundDetails& details,
                          Payloads payloads = Payloads::unchecked);

}  // namespace potluck
