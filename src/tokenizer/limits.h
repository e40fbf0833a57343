// Bounds on a tokenizer, which may be a stranger's, and on the memory that encoding and training take.
#pragma once

#include "base/limits.h"

namespace potluck::limits {

inline constexpr std::uint64_t tokenizer_values = 8'000'000;  // in its JSON
inline constexpr std::uint64_t tokenizer_config_bytes = 8 * MiB;
inline constexpr std::uint64_t tokenizer_steps = 32;  // in a normalizer, a pre-tokenizer or a decoder
inline constexpr std::uint64_t token_bytes = 4 * KiB;
inline constexpr std::uint64_t token_affix_bytes = 64;
inline constexpr std::uint64_t vocabulary_bytes = 16 * MiB;
inline constexpr std::uint64_t added_token_bytes = 4 * MiB;  // all together
inline constexpr std::uint64_t frame_tokens = 64;

// NFKD, the most that real use asks for, makes a text at most 11 times as long.
inline constexpr std::uint64_t normalizer_growth = 16;
inline constexpr std::uint64_t normalizer_slack_bytes = 256;
inline constexpr std::uint64_t combining_run_bytes = 2 * KiB;

// Published patterns take under 30 steps for a byte.
inline constexpr std::uint64_t split_pattern_bytes = 16 * KiB;
inline constexpr std::uint64_t split_pattern_repeats = 256;
inline constexpr std::uint64_t split_steps_per_byte = 256;
inline constexpr std::uint64_t split_spare_steps = 50'000'000;
inline constexpr std::uint64_t split_stack_bytes = 64 * MiB;

inline constexpr std::uint64_t cached_word_bytes = 128;
inline constexpr std::uint64_t word_cache_bytes = 16 * MiB;

// Learning merges takes about 25 bytes for each byte of the distinct words.
inline constexpr std::uint64_t trained_word_bytes = 128;
inline constexpr std::uint64_t trained_sample_bytes = 6 * MiB;
inline constexpr std::uint64_t trained_pairs = 1 << 20;

}  // namespace potluck::limits
