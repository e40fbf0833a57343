// Samples as an engine takes them. C++20, for the engine's own build.
#pragma once

#include <cstdint>
#include <vector>

namespace potluck {

inline constexpr std::int32_t no_target = -1;
inline constexpr std::int32_t padding_segment = -1;
inline constexpr std::int64_t swav_views = 2;

// B samples. Each array is empty or has B equal rows. To predict, `targets`, `labels` and `answers` are left empty.
struct Batch {
  std::uint32_t samples = 0;

  // Text: (B, T), for any T up to the context. Under `next_token`, short rows are padded at their end with any token.
  std::vector<std::int32_t> tokens;
  std::vector<std::int32_t> targets;   // the token that each place should yield, or `no_target`
  std::vector<std::int32_t> segments;  // under `masked`: 0, 1 or `padding_segment`

  // Rows (B, features), images (B, C, H, W), or under `swav` (B, swav_views, C, H, W). Already normalised.
  std::vector<float> values;

  std::vector<std::int32_t> labels;  // (B): the class, or under `masked` 1 if the sentences are swapped, else 0
  std::vector<float> answers;        // (B): under `regress`, standardised
};

}  // namespace potluck
