#pragma once

#include <stop_token>

namespace potluck {

// Set in a child that must not outlive its parent.
inline constexpr const char* tied_to_parent = "POTLUCK_TIED_TO_PARENT";

// Call it before any thread starts. The first SIGINT, SIGTERM or SIGHUP requests the stop, and a later one exits.
std::stop_token watch_signals();

}  // namespace potluck
