// How a long wait shows that it is getting somewhere.
#pragma once

#include "base/clock.h"

namespace potluck {

// Between two lines in the log about one download or check.
inline constexpr Duration progress_line_time = std::chrono::seconds(5);

}  // namespace potluck
