// A piece of work, and what comes of it.
#pragma once

#include "codec/payload.h"
#include "spec/arithmetic.h"
#include "spec/manifest.h"

namespace potluck {

struct Unit {
  EntryIndex base;  // the entry that made its starting weights
  RoundIndex round;
  std::uint32_t slot = 0;
  std::uint64_t seed = 0;
  std::uint32_t steps = 0;
  std::uint32_t batch = 0;

  void fields(auto& field) {
    field("base", base);
    field("round", round);
    field("slot", slot);
    field("seed", seed);
    field("steps", steps);
    field("batch", batch);
  }
  bool operator==(const Unit&) const = default;

  std::uint64_t samples() const { return std::uint64_t{steps} * batch; }
};

// At the fixed pace the recipe alone decides a unit, so the model depends on neither the keys nor the volunteers.
Unit unit_for(const Recipe& recipe, EntryIndex base, RoundIndex round, std::uint32_t slot);

struct UnitResult {
  Payload payload;
  double loss = 0;
  Arithmetic arithmetic;
};

}  // namespace potluck
