// Bounds on preparing data, and on the cache of it.
#pragma once

#include <chrono>

#include "base/limits.h"

namespace potluck::limits {

// Of the training shards together, and of the held-out ones.
inline constexpr std::uint64_t prepared_bytes = 256 * GiB;

// A text with more tokens than this is cut into windows, which are dealt to shards.
inline constexpr std::uint64_t running_text_tokens = 1ULL << 22;

// BPE learns from parts that are spread over the training text, and from about this much at most.
inline constexpr std::uint64_t learning_bytes = 128 * MiB;

// Beside the one in hand, the cache keeps the preparations that were used last, within all three bounds.
inline constexpr std::uint64_t kept_preparations = 32;
inline constexpr std::uint64_t kept_preparation_bytes = 20 * GiB;
inline constexpr std::chrono::days kept_preparation_time{30};

// Shards in the cache are all checked before they are reused, unless they are larger than this together.
inline constexpr std::uint64_t checked_ahead_bytes = 1 * GiB;

}  // namespace potluck::limits
