#include "mesh/plan_tree.h"

#include <numeric>

namespace potluck {

TreeDuties::TreeDuties(std::size_t group, std::size_t groups, std::uint32_t fan_in, std::uint32_t slices)
    : slices_(slices) {
  Duty duty;
  for (; groups > 1; group /= fan_in, groups = (groups + fan_in - 1) / fan_in) {
    const std::uint64_t place = group % fan_in;
    const auto length = std::min<std::uint64_t>(fan_in, groups - (group - place));
    // The slices that meet one more congruence are again a progression, or there are none.
    const auto stride = std::lcm(duty.stride, length);
    while (duty.first < stride && duty.first % length != place) duty.first += duty.stride;
    if (duty.first >= stride) {
      reaches_top_ = false;
      return;
    }
    duty.stride = stride;
    duty.others = length - 1;
    duties_.push_back(duty);
  }
}

HeldPart TreeDuties::holding(std::uint32_t first, std::uint32_t end) const {
  std::uint64_t kept = end - first;
  std::uint64_t added = 0;
  for (const auto& duty : duties_) {
    kept = duty.count_below(end) - duty.count_below(first);
    added += kept * duty.others;
  }
  const auto part = [&](std::uint64_t count) { return static_cast<double>(count) / slices_; };
  return {.held = part(end - first), .added = part(added), .top = reaches_top_ ? part(kept) : 0};
}

std::uint32_t count_hops(std::size_t groups, std::uint32_t fan_in) {
  std::uint32_t hops = 1;
  for (; groups > 1; groups = (groups + fan_in - 1) / fan_in) ++hops;
  return hops;
}

}  // namespace potluck
