// What a plan asks of each peer's link.
#pragma once

#include "mesh/plan_load.h"

namespace potluck {

// A plan's shares are given both ways.
enum class Grain { fractions, slices };

Senders senders_of(const Averaging& averaging, const Plan& plan);

// For each peer, over all hops.
std::vector<LinkBytes> plan_traffic(const Averaging& averaging, const Plan& plan, Grain grain);

// That averaging takes. With Grain::fractions it is the plan's `seconds`.
double plan_seconds(const Averaging& averaging, const Plan& plan, Grain grain);

}  // namespace potluck
