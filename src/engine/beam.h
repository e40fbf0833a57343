// Finds a grid's best experts without looking at them all. C++20.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "engine/expert_task.h"

namespace potluck {

// An expert's score is the sum of its coordinates' scores, which lie side after side. The search goes one side at a
// time, and keeps as many prefixes as there are places in `chosen`. `exists(sides, prefix)` is asked only of those that
// would be kept: `prefix` numbers the points of the grid's first `sides` sides. Places that stay empty get `no_expert`.
void choose_experts(std::span<const std::uint32_t> grid, std::span<const float> scores, std::span<std::int32_t> chosen,
                    const auto& exists) {
  struct Prefix {
    float score = 0;
    std::uint32_t number = 0;
  };
  constexpr std::size_t widest = 16;
  std::array<Prefix, widest> beam{};
  std::size_t kept = 1;
  for (std::size_t side = 0; side < grid.size(); scores = scores.subspan(grid[side++])) {
    const auto before = beam;
    const auto parents = std::span(before).first(kept);
    kept = 0;
    for (const auto& parent : parents) {
      for (std::uint32_t i = 0; i < grid[side]; ++i) {
        const Prefix next{parent.score + scores[i], parent.number * grid[side] + i};
        auto place = kept;
        while (place > 0 && next.score > beam[place - 1].score) --place;
        if (place == chosen.size() || !exists(side + 1, next.number)) continue;
        kept = std::min(kept + 1, chosen.size());
        std::shift_right(beam.begin() + place, beam.begin() + kept, 1);
        beam[place] = next;
      }
    }
  }
  for (std::size_t i = 0; i < chosen.size(); ++i)
    chosen[i] = i < kept ? static_cast<std::int32_t>(beam[i].number) : no_expert;
}

}  // namespace potluck
