// A piece of work, and what comes of it.
#pragma once

#include "base/clock.h"
#include "codec/payload.h"
#include "spec/arithmetic.h"
#include "spec/manifest.h"

namespace potluck {

// What the hub chooses for a unit at the elastic pace, beside its size.
struct Placing {
  std::uint64_t start = 0;        // in the walk through the samples
  std::uint64_t first_step = 0;   // on the learning rate's schedule, which counts the recipe's steps
  std::uint64_t span = 0;         // how many of those its round covers
  bool ahead = false;             // its base is the round before its own, whose step it does not wait for
  std::optional<BlobHash> after;  // the volunteer's payload for that round, which stands in for the step

  void fields(auto& field) {
    field("start", start, Range{0, 9e15});
    field("first_step", first_step, Range{0, 9e15});
    field("span", span, Range{0, 9e15});
    field("ahead", ahead);
    field("after", after);
  }
  bool operator==(const Placing&) const = default;
};

struct Unit {
  EntryIndex base;  // the entry that made its starting weights
  RoundIndex round;
  std::uint32_t slot = 0;  // at the elastic pace, a serial number
  std::uint64_t seed = 0;
  std::uint32_t steps = 0;
  std::uint32_t batch = 0;
  std::optional<Placing> placing;

  void fields(auto& field) {
    field("base", base);
    field("round", round);
    field("slot", slot);
    field("seed", seed);
    field("steps", steps);
    field("batch", batch);
    field("placing", placing);
  }
  bool operator==(const Unit&) const = default;

  std::uint64_t samples() const { return std::uint64_t{steps} * batch; }
  bool ahead() const { return placing && placing->ahead; }
  std::optional<BlobHash> after() const { return placing ? placing->after : std::nullopt; }

  // The rounds that may merge it. In the first, the weights are still its base's.
  RoundIndex first_round() const { return {round.value - (ahead() ? 1 : 0)}; }
  RoundIndex last_round() const { return placing ? round.next() : round; }
  bool stale_in(RoundIndex merged) const { return first_round() < merged; }
};

// At the fixed pace the recipe alone decides a unit, so the model depends on neither the keys nor the volunteers.
Unit unit_for(const Recipe& recipe, EntryIndex base, RoundIndex round, std::uint32_t slot);

// The most samples in one batch of any unit.
std::uint32_t widest_batch(const Campaign& campaign);

// Whether the manifest allows a hub to lease it, whatever its base.
bool allows(const Campaign& campaign, const Unit& unit);

// Its weight in the mean of the round that merges it: its samples, halved for each step that it did not see.
float scale_of(const Manifest& manifest, const Unit& unit, RoundIndex merged);

inline std::uint64_t tokens_of(const Manifest& manifest, const Unit& unit) {
  return unit.samples() * manifest.tokens_per_sample();
}

// How long a unit's holder may be silent. It renews often enough that two renewals may be lost.
inline Duration lease_time(const Policy& policy) { return std::chrono::seconds(policy.lease_seconds); }
inline constexpr int renewals_per_lease = 3;

struct UnitResult {
  Payload payload;
  double loss = 0;
  Arithmetic arithmetic;
};

}  // namespace potluck
