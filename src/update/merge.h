// The weighted mean of a round's contributions, made a slice at a time. It is exact, so their order does not matter.
#pragma once

#include "codec/payload.h"
#include "spec/trust_policy.h"
#include "update/profile.h"

namespace potluck {

// What a stepper takes. `fill` is for any thread.
struct Mean {
  PayloadFormat::MakeSlice fill;
  double fresh_share = 1;  // of the weight, that of the units which saw every step
};

class Merge {
 public:
  // The graph and its format must outlive the merge. Under a robust `rule`, order matters and scales do not.
  Merge(const Graph& graph, const PayloadFormat& format, MergeRule rule = MergeRule::mean)
      : tensors_(graph), format_(format), rule_(rule) {}

  // `payload` has passed the format's check for its unit's `round`. `scale` is its weight, at most 1. It is `stale` if
  // its unit started from older weights than those that the step will move. Any `factors` shorten its tensors, which
  // are as in a Profile.
  void add(RoundIndex round, Bulk payload, float scale, bool stale = false, std::vector<float> factors = {});

  // For one whose values are in a sum that peers have made: only its weight, and taking those values out again.
  void add_weight(float scale, bool stale);
  void subtract(RoundIndex round, Bulk payload, float scale, std::vector<float> factors);

  // For that sum, or a secure sum's masks: `finish` changes each slice's sum before it is divided, on any thread.
  using Finish = std::function<void(std::size_t index, std::span<Fixed> sum)>;
  void finish_with(Finish finish) { finish_ = std::move(finish); }

  // Adds one slice's terms to `sum`. The payloads need hold only that slice.
  void add_terms(std::size_t index, std::span<Fixed> sum) const;
  // `weight` is the sum of to_fixed(1, scale).
  static void divide(std::span<const Fixed> sum, Fixed weight, std::span<float> values);

  // There is at least one contribution. The merge must outlive its mean.
  Mean mean() const;

 private:
  struct Term {
    Bulk payload;
    PayloadParts parts;
    RoundIndex round;
    float scale = 1;
    std::vector<float> factors;
    Fixed sign = 1;
  };

  void decode(const Term& term, std::size_t index, std::span<float> values) const;
  void fill_mean(std::size_t index, std::span<float> values) const;

  ProfiledTensors tensors_;
  const PayloadFormat& format_;
  MergeRule rule_;
  std::vector<Term> terms_;
  Finish finish_;
  Fixed total_scale_ = 0;
  Fixed fresh_scale_ = 0;
};

std::vector<float> decoded(const PayloadFormat& format, RoundIndex round, ByteView payload);

// The format's check, which also yields the payload's profile.
Result<Profile> check_and_profile(const Graph& graph, const PayloadFormat& format, RoundIndex round,
                                  const PayloadRef& ref, ByteView payload);

}  // namespace potluck
