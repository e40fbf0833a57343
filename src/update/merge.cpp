#include "update/merge.h"

namespace potluck {

void Merge::add(RoundIndex round, ByteView payload, float scale, bool stale) {
  if (!stale) fresh_scale_ += to_fixed(1, scale);
  total_scale_ += to_fixed(1, scale);
  INVARIANT(scale >= 0 && total_scale_ <= to_fixed(limits::units_per_round, 1), "scale {} could overflow the sum",
            scale);
  format_.accumulate(round, payload, scale, sum_);
}

std::vector<float> Merge::mean() const {
  INVARIANT(total_scale_ > 0, "a merge of total weight {}", total_scale_);
  std::vector<float> mean(sum_.size());
  const auto share = 1 / static_cast<double>(total_scale_);
  for (std::size_t i = 0; i < mean.size(); ++i) mean[i] = static_cast<float>(static_cast<double>(sum_[i]) * share);
  return mean;
}

}  // namespace potluck
