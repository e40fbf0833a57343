// The order in which a campaign takes its samples, and shards of a size to suit it.
//
// An epoch visits each shard once, in an order of its own, and a visit takes the shard's samples in an order of its
// own. Units take stretches of that endless walk. A visit is as long as a unit, or a whole part of one, so a unit reads
// all that it fetches. Where shards must be larger, a visit is a whole number of units, which are one slot's in
// consecutive rounds.
#pragma once

#include "data/samples.h"

namespace potluck {

// `DataSpec::visit` for `samples` that take `bytes` together, of which a unit takes `appetite`. It is not 0.
std::uint64_t choose_visit(std::uint64_t samples, std::uint64_t bytes, std::uint64_t appetite);

struct Pick {
  std::uint32_t shard = 0;
  std::uint32_t sample = 0;
};

// A unit's samples, in order. Not for running text. It fails if the manifest's shards do not suit its `visit`.
Result<std::vector<Pick>> walk(const Manifest& manifest, const UnitPlace& unit);

// The most that one unit touches.
std::uint64_t shards_per_unit(const Manifest& manifest);

}  // namespace potluck
