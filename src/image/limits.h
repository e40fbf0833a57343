// Bounds on images. docs/limits.md lists them for users.
#pragma once

#include "base/limits.h"

namespace potluck::limits {

// The largest sensors in phones have 200 million pixels.
inline constexpr std::uint64_t image_pixels = 250'000'000;
inline constexpr std::uint64_t image_side = 1'000'000;
inline constexpr std::uint64_t image_file_bytes = 1 * GiB;

// Large images are decoded on fewer threads, so that together they stay under this.
inline constexpr std::uint64_t pixels_decoded_at_once = 100'000'000;

// Encoders write about ten scans. Each may cost a pass over the whole image, though it takes a few bytes.
inline constexpr int jpeg_scans = 100;
inline constexpr std::uint64_t jpeg_coefficient_bytes = 1 * GiB;
inline constexpr int jpeg_segments_before_exif = 64;

inline constexpr std::uint64_t idx_images = 100'000'000;
inline constexpr std::uint64_t idx_side = 4096;
inline constexpr std::uint64_t class_names_bytes = 64 * KiB;

}  // namespace potluck::limits
