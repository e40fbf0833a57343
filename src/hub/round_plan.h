// The arithmetic of the elastic pace: how long a round lasts, how much work it holds, and how a unit is shaped.
#pragma once

#include "protocol/unit.h"

namespace potluck {

// A machine, as the hub has measured it.
struct Gait {
  double speed = 0;  // in samples a second
  double lag = 0;    // in seconds, from the end of a unit until the hub has its result
};

struct RoundPlan {
  double seconds = 0;
  double lead = 0;  // it takes this much longer if none of it was begun ahead
  std::uint64_t samples = 0;
  double fastest = 0;      // no machine's speed counts for more
  double overlap_lag = 0;  // a machine with more lag than this works ahead
  double thinning = 1;     // the share of the recipe's batch that a unit takes

  bool overlaps(const Gait& gait) const { return gait.lag > overlap_lag; }
};

struct RoundBounds {
  std::optional<std::uint64_t> samples_left;  // to the goal
  double shortest_seconds = 0;
  double merge_seconds = 0;
};

// There is at least one machine.
RoundPlan plan_round(const Manifest& manifest, std::span<const Gait> crowd, const RoundBounds& bounds);

// Nothing unless the goal is in tokens.
std::optional<std::uint64_t> goal_samples(const Manifest& manifest);

// The samples of a machine's first unit, which shows its speed.
double trial_samples(const Manifest& manifest);

// Sets the steps and the batch, for about so many samples.
void shape_unit(const Campaign& campaign, double samples, double thinning, Unit& unit);

}  // namespace potluck
