// The weighted mean of a round's contributions. It is exact, so their order does not matter.
#pragma once

#include "codec/payload.h"

namespace potluck {

class Merge {
 public:
  // `format` must outlive the merge.
  explicit Merge(const PayloadFormat& format) : format_(format), sum_(format.values()) {}

  // `payload` has passed the format's check. `scale` is its weight, at most 1.
  void add(ByteView payload, float scale);

  // There is at least one contribution.
  std::vector<float> mean() const;

 private:
  const PayloadFormat& format_;
  std::vector<Fixed> sum_;
  Fixed total_scale_ = 0;
};

}  // namespace potluck
