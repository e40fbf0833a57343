// Bounds on a model's files. docs/limits.md lists them for users.
#pragma once

#include "base/limits.h"

namespace potluck::limits {

inline constexpr std::uint64_t safetensors_header_bytes = 16 * MiB;
inline constexpr std::uint64_t safetensors_files = 512;  // all are open at once
inline constexpr std::uint64_t stored_tensors = 100'000;
inline constexpr std::uint64_t tensor_sides = 8;

// potluck.json holds a manifest's encoding, indented, beside the curve and the contributors.
inline constexpr std::uint64_t model_notes_bytes = 128 * MiB;
inline constexpr std::uint64_t noted_curve_points = 10'000;

inline constexpr std::uint64_t card_curve_points = 40;
inline constexpr std::uint64_t card_shards = 16;
inline constexpr std::uint64_t card_contributors = 1000;
inline constexpr std::uint64_t front_matter_bytes = 64 * KiB;

}  // namespace potluck::limits
