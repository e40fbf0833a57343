// An Averaging as a hub serves it, and a plan as `potluck plan --json` prints it.
#pragma once

#include "mesh/plan_review.h"

namespace potluck {

std::string print_averaging(const Averaging& averaging);

// Fails with Cause::damaged.
Result<Averaging> parse_averaging(std::string_view text);

// `others` are those of the other schemes.
std::string print_plan_json(const Averaging& averaging, const PlanReview& review, std::span<const PlanReview> others);

}  // namespace potluck
