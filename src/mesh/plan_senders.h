// Choosing who computes.
#pragma once

#include "mesh/plan_load.h"

namespace potluck {

// For the shortest round in one group, and then as many more as do not lengthen it. That is a knapsack problem: it is
// solved exactly for up to 16 peers, and greedily for large crowds. Somebody can compute, and somebody may aggregate.
Senders choose_senders(const Averaging& averaging, Scheme scheme);

// In one group, with `most` at 0 for all to whom the scheme gives no share.
std::vector<PeerLoad> loads_under(const Averaging& averaging, const Senders& senders, Scheme scheme);

}  // namespace potluck
