#include "update/merge.h"

#include "update/robust.h"

namespace potluck {
namespace {

// Where each of the weights' slices begins among a format's, which may be finer; and last, their count.
std::vector<std::size_t> starts_of(const Slices& slices) {
  std::vector<std::size_t> starts;
  for (std::size_t i = 0; i < slices.size(); ++i) {
    const auto& last = slices[starts.empty() ? 0 : starts.back()];
    if (i == 0 || slices[i].kind != last.kind || slices[i].begin == last.begin + slice_values) starts.push_back(i);
  }
  starts.push_back(slices.size());
  return starts;
}

}  // namespace

std::vector<float> decoded(const PayloadFormat& format, RoundIndex round, ByteView payload) {
  std::vector<float> values(format.values());
  format.add_to(round, payload, 1, values);
  return values;
}

Result<Profile> check_and_profile(const Graph& graph, const PayloadFormat& format, RoundIndex round,
                                  const PayloadRef& ref, ByteView payload) {
  Profiler profiler(graph);
  TRY(format.check(round, ref, payload, std::bind_front(&Profiler::add, &profiler)));
  return profiler.finish();
}

void Merge::add_weight(float scale, bool stale) {
  if (!stale) fresh_scale_ += to_fixed(1, scale);
  total_scale_ += to_fixed(1, scale);
  INVARIANT(scale >= 0 && total_scale_ <= to_fixed(limits::units_per_round, 1), "scale {} could overflow the sum",
            scale);
}

void Merge::subtract(RoundIndex round, Bulk payload, float scale, std::vector<float> factors) {
  auto parts = format_.parts_of(payload.bytes());
  terms_.push_back({std::move(payload), std::move(parts), round, scale, std::move(factors), -1});
}

void Merge::add(RoundIndex round, Bulk payload, float scale, bool stale, std::vector<float> factors) {
  add_weight(scale, stale);
  auto parts = format_.parts_of(payload.bytes());
  terms_.push_back({std::move(payload), std::move(parts), round, scale, std::move(factors)});
}

void Merge::decode(const Term& term, std::size_t index, std::span<float> values) const {
  format_.decode(term.round, term.parts, index, values);
  if (term.factors.empty()) return;
  tensors_.each_in(format_.slices()[index], [&](std::size_t number, std::size_t at, std::size_t count) {
    const auto factor = term.factors[number];
    for (auto& value : values.subspan(at, count)) value *= factor;
  });
}

void Merge::add_terms(std::size_t index, std::span<Fixed> sum) const {
  thread_local std::vector<float> values;
  for (const auto& term : terms_) {
    if (term.factors.empty() && term.sign > 0) {
      format_.accumulate(term.round, term.parts, index, term.scale, sum);
      continue;
    }
    values.resize(sum.size());
    decode(term, index, values);
    for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += term.sign * to_fixed(values[i], term.scale);
  }
}

void Merge::divide(std::span<const Fixed> sum, Fixed weight, std::span<float> values) {
  const auto share = 1 / static_cast<double>(weight);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(static_cast<double>(sum[i]) * share);
}

void Merge::fill_mean(std::size_t index, std::span<float> values) const {
  thread_local std::vector<Fixed> sum;
  sum.assign(values.size(), 0);
  add_terms(index, sum);
  if (finish_) finish_(index, sum);
  divide(sum, total_scale_, values);
}

Mean Merge::mean() const {
  INVARIANT(total_scale_ > 0, "a merge of total weight {}", total_scale_);
  const auto fresh_share = static_cast<double>(fresh_scale_) / static_cast<double>(total_scale_);
  const auto starts = starts_of(format_.slices());
  const auto each_part = [this, starts](std::size_t index, std::span<float> values, const auto& visit) {
    for (auto part = starts[index]; part < starts[index + 1]; ++part) {
      const auto& slice = format_.slices()[part];
      visit(part, values.subspan(slice.begin - format_.slices()[starts[index]].begin, slice.count));
    }
  };
  const auto fill = [this, each_part](std::size_t index, std::span<float> values) {
    each_part(index, values, std::bind_front(&Merge::fill_mean, this));
  };
  if (rule_ == MergeRule::mean) return {fill, fresh_share};
  const auto read = [this, starts, each_part](std::size_t index) {
    const auto& last = format_.slices()[starts[index + 1] - 1];
    std::vector all(terms_.size(), std::vector<float>(last.begin + last.count - format_.slices()[starts[index]].begin));
    for (std::size_t j = 0; j < all.size(); ++j)
      each_part(index, all[j], std::bind_front(&Merge::decode, this, std::cref(terms_[j])));
    return all;
  };
  return {robust_merge(rule_, starts.size() - 1, read), fresh_share};
}

}  // namespace potluck
