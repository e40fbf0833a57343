// An Averaging as a hub serves it, for `potluck plan`.
#pragma once

#include "mesh/plan.h"

namespace potluck {

std::string print_averaging(const Averaging& averaging);

// Fails with Cause::damaged.
Result<Averaging> parse_averaging(std::string_view text);

}  // namespace potluck
