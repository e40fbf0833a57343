// What a niche's text is like: how rare each run of three bytes is in it. It comes from the data alone, so no model is
// trained or run to route.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace potluck {

// Runs share this many counters, by their hash.
inline constexpr std::size_t key_bytes = 4096;
inline constexpr std::size_t passage_bytes = 256;
// A text is routed by so much of its end.
inline constexpr std::size_t routed_bytes = 4096;

using Runs = std::vector<std::uint16_t>;
using RunCounts = std::array<std::uint64_t, key_bytes>;

Runs runs_in(std::string_view text);
// The whole passages in it.
std::vector<Runs> passages_in(std::string_view text);

struct NicheKey {
  std::array<std::uint8_t, key_bytes> costs{};  // −ln of each counter's share, in sixteenths
  double usual = 0;                             // the mean cost in a passage of its own kind,
  double spread = 0;                            // and that mean's deviation between passages

  // `own` are passages that were not counted.
  static NicheKey of(const RunCounts& counts, std::span<const Runs> own);

  std::uint64_t cost(const Runs& runs) const;
  // Whether a text of this cost could be of its kind, and is so more likely than of the parent's beyond doubt.
  bool claims(const Runs& runs, std::uint64_t cost, const NicheKey& parent) const;
};

}  // namespace potluck
