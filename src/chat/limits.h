// Bounds on chat templates and conversations. docs/limits.md lists them for users.
#pragma once

#include "base/limits.h"

namespace potluck::limits {

inline constexpr std::uint64_t template_bytes = 256 * KiB;
inline constexpr std::uint64_t template_name_bytes = 128;
inline constexpr int template_depth = 200;       // of tags and expressions, counting the macros that they call
inline constexpr int template_value_depth = 32;  // of lists and mappings

// A step evaluates one expression, or reads or writes one character, so the steps bound memory and output too.
inline constexpr std::uint64_t template_steps = 8'000'000;
inline constexpr std::uint64_t template_steps_per_message = 4000;
inline constexpr std::uint64_t template_steps_per_byte = 32;

inline constexpr std::uint64_t chat_bytes = 8 * MiB;
inline constexpr std::uint64_t chat_messages = 20'000;
inline constexpr std::uint64_t control_token_bytes = 128;

}  // namespace potluck::limits
