// Which recipes a sweep tries.
#pragma once

#include "spec/manifest.h"

namespace potluck {

namespace limits {
inline constexpr std::size_t sweep_cells = 256;
inline constexpr std::size_t sweep_values = 8;  // in one list: as many as the plot has colours and shapes
}  // namespace limits

struct GridCell {
  static constexpr std::uint32_t chunk = 4096;
  static constexpr std::uint32_t dense = chunk + 1;  // as a `keep`

  std::uint32_t steps = 1;
  std::uint32_t keep = dense;
  std::uint32_t frozen = 0;
  FrozenBy by = FrozenBy::round;  // always so where nothing is frozen

  void fields(auto& field) {
    field("steps", steps);
    field("keep", keep);
    field("frozen", frozen);
    field("frozen_by", by);
  }
  bool operator==(const GridCell&) const = default;

  std::string say_keep() const;    // "dense", "1024"
  std::string say_frozen() const;  // "0", "2 by unit"
  std::string say() const;         // "50 steps, keep 1024, frozen 2 by unit"
};

// As typed. An empty list, or no tokens, means the default for the campaign.
struct GridChoice {
  std::vector<std::string> steps;
  std::vector<std::string> keep;
  std::vector<std::string> frozen;
  std::string frozen_by = "both";
  std::uint64_t tokens = 0;
};

struct Grid {
  std::vector<GridCell> cells;  // along each list, from the most traffic to the least
  std::uint64_t batches = 0;    // that each of a round's slots computes in all: whole rounds, in every cell
  std::uint64_t tokens = 0;     // of every cell
};

Result<Grid> make_grid(const GridChoice& choice, const Campaign& campaign);

// The campaign at the fixed pace, for so many batches, without the keys that change no weights there.
Manifest sweep_manifest(Manifest manifest, std::uint64_t batches);

// `own_outer_rate`: the file sets `outer_rate`, so it does not follow the codec.
Result<Campaign> cell_campaign(const Manifest& manifest, const Grid& grid, const GridCell& cell, bool own_outer_rate);

}  // namespace potluck
