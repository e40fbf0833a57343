// Bounds on what is fetched from Hugging Face. docs/limits.md lists them for users.
#pragma once

#include "base/limits.h"

namespace potluck::limits {

inline constexpr std::uint64_t published_name_bytes = 96;  // of an owner, a model or a file
inline constexpr std::uint64_t published_files = 1000;
inline constexpr int redirects = 8;

// For a model's files: room for 64-bit numbers, for a tied matrix that is stored twice, and for buffers.
constexpr std::uint64_t published_bytes(std::uint64_t parameter_count) { return 12 * parameter_count + 64 * MiB; }

}  // namespace potluck::limits
