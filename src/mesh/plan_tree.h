// The tree up which groups' sums are added. For each slice its holders are taken in group order, in runs of `fan_in`,
// and the one at place (slice mod run length) adds its run, until one is left.
#pragma once

#include "mesh/plan_load.h"

namespace potluck {

// One group's part in it, which does not depend on who in the group holds a slice.
class TreeDuties {
 public:
  TreeDuties(std::size_t group, std::size_t groups, std::uint32_t fan_in, std::uint32_t slices);

  HeldPart holding(std::uint32_t first, std::uint32_t end) const;
  HeldPart whole() const { return holding(0, slices_); }

 private:
  // At one level it adds `others` sums to its own, for the slices first, first + stride, and so on.
  struct Duty {
    std::uint64_t first = 0;
    std::uint64_t stride = 1;
    std::uint64_t others = 0;

    std::uint64_t count_below(std::uint64_t end) const { return end > first ? (end - first - 1) / stride + 1 : 0; }
  };

  std::uint32_t slices_;
  std::vector<Duty> duties_;  // from the bottom, each on some of the slices of the one before
  bool reaches_top_ = true;
};

// With the one within the groups.
std::uint32_t count_hops(std::size_t groups, std::uint32_t fan_in);

}  // namespace potluck
