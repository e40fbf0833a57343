// A plan, explained on standard output.
#pragma once

#include "mesh/plan_review.h"

namespace potluck {

// `others` are those of the other schemes. A large crowd is summarised, unless `everyone` is asked for.
void print_plan(const Averaging& averaging, const PlanReview& review, std::span<const PlanReview> others,
                bool everyone);

}  // namespace potluck
