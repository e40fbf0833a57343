// Sharing a vector among the aggregators of one group.
#pragma once

#include "mesh/plan_load.h"

namespace potluck {

// A fraction for each load, of which those with `most` > 0 can take all between them. With Scheme::adaptive the busiest
// is as idle as can be, then the next, and so on: that solves the linear program, and spends its slack well.
std::vector<double> share_fractions(std::span<const PeerLoad> loads, Scheme scheme);

// The same in whole slices, which is not the rounding of those fractions.
std::vector<std::uint32_t> share_slices(std::span<const PeerLoad> loads, Scheme scheme, std::uint32_t slices);

double longest_seconds(std::span<const PeerLoad> loads, std::span<const double> fractions);

}  // namespace potluck
