// The weighted mean of a round's contributions. It is exact, so their order does not matter.
#pragma once

#include "codec/payload.h"

namespace potluck {

class Merge {
 public:
  // `format` must outlive the merge.
  explicit Merge(const PayloadFormat& format) : format_(format), sum_(format.values()) {}

  // `payload` has passed the format's check for its unit's `round`. `scale` is its weight, at most 1. It is `stale` if
  // its unit started from older weights than those that the step will move.
  void add(RoundIndex round, ByteView payload, float scale, bool stale = false);

  // There is at least one contribution.
  std::vector<float> mean() const;
  double fresh_share() const { return static_cast<double>(fresh_scale_) / static_cast<double>(total_scale_); }

 private:
  const PayloadFormat& format_;
  std::vector<Fixed> sum_;
  Fixed total_scale_ = 0;
  Fixed fresh_scale_ = 0;
};

}  // namespace potluck
