// Timed lines on standard error. Results go to standard output instead. Any thread may log.
#pragma once

#include <string_view>

namespace potluck {

void log_info(std::string_view line);
void log_warning(std::string_view line);

}  // namespace potluck
