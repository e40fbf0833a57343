// Only differences of time matter, so nobody needs a correct clock.
#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>

namespace potluck {

using Duration = std::chrono::milliseconds;
using Time = std::chrono::time_point<std::chrono::steady_clock, Duration>;

// For shells. The protocol's logic is told the time.
inline Time clock_now() { return std::chrono::time_point_cast<Duration>(std::chrono::steady_clock::now()); }

// In seconds since 1970, for dates that people see and grants that expire.
inline std::uint64_t date_now() { return static_cast<std::uint64_t>(std::time(nullptr)); }

inline double seconds_of(Duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace potluck
