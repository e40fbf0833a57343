// Timed lines on standard error. Results go to standard output instead. Any thread may log.
#pragma once

#include <string>
#include <string_view>

namespace potluck {

void log_info(std::string_view line);
void log_warning(std::string_view line);

// A line that the protocol's logic, which does no I/O, wants logged.
struct Notice {
  std::string text;
  bool warning = false;
};

inline void log_notice(const Notice& notice) { (notice.warning ? log_warning : log_info)(notice.text); }

}  // namespace potluck
