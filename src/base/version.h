#pragma once

#include <string_view>

namespace potluck {

inline constexpr std::string_view product_version = "0.1.0";

}  // namespace potluck
