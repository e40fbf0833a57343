#include "engine/cpu/activations.h"

#include <algorithm>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/activations.cpp"
#include <hwy/foreach_target.h>
// Only after that one.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace potluck::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;
using Vector = hn::Vec<Floats>;
using Index = std::int64_t;

constexpr Index lanes = hn::MaxLanes(Floats());
constexpr auto peak_density = static_cast<float>(std::numbers::inv_sqrtpi / std::numbers::sqrt2);

HWY_INLINE Vector all(float value) { return hn::Set(Floats(), value); }

// For x up to 0. It stops short of subnormal numbers, which are slow in every later product, and keeps a NaN.
HWY_INLINE Vector decay(Vector x) {
  return hn::IfThenZeroElse(hn::Lt(x, all(-60)), hn::MulAdd(x, all(0), hn::Exp(Floats(), x)));
}

// GELU is x times a gate.
struct Gate {
  Vector value;
  Vector slope;
};

// The normal distribution to within 7.5e-8, by formula 26.2.17 of Abramowitz and Stegun (1964).
HWY_INLINE Gate normal_gate(Vector x) {
  const auto density = hn::Mul(all(peak_density), decay(hn::Mul(hn::Mul(x, x), all(-0.5F))));
  const auto t = hn::Div(all(1), hn::MulAdd(hn::Abs(x), all(0.2316419F), all(1)));
  auto sum = all(1.330274429F);
  HWY_UNROLL(5)
  for (const auto term : {-1.821255978F, 1.781477937F, -0.356563782F, 0.319381530F, 0.0F}) {
    sum = hn::MulAdd(sum, t, all(term));
  }
  const auto tail = hn::Mul(density, sum);
  return {hn::IfNegativeThenElse(x, tail, hn::Sub(all(1), tail)), density};
}

// (1 + tanh(u)) / 2 is the logistic function of 2u.
HWY_INLINE Gate tanh_gate(Vector x) {
  constexpr auto linear = 4 * peak_density;
  constexpr auto cubic = 0.044715F * linear;
  const auto square = hn::Mul(x, x);
  const auto odds = decay(hn::Mul(hn::Neg(hn::Abs(x)), hn::MulAdd(square, all(cubic), all(linear))));
  const auto head = hn::Div(all(1), hn::Add(all(1), odds));
  const auto tail = hn::Mul(odds, head);
  return {hn::IfNegativeThenElse(x, tail, head),
          hn::Mul(hn::Mul(head, tail), hn::MulAdd(square, all(3 * cubic), all(linear)))};
}

void gate_each(std::span<const float> x, bool by_tanh, float* y, float* slope) {
  const Floats d;
  for (std::size_t i = 0; i < x.size(); i += lanes) {
    const auto left = x.size() - i;
    const auto input = left >= lanes ? hn::LoadU(d, &x[i]) : hn::LoadN(d, &x[i], left);
    const auto gate = by_tanh ? tanh_gate(input) : normal_gate(input);
    const auto store = [&](Vector value, float* to) HWY_ATTR {
      left >= lanes ? hn::StoreU(value, d, to + i) : hn::StoreN(value, d, to + i, left);
    };
    store(hn::Mul(input, gate.value), y);
    store(hn::MulAdd(input, gate.slope, gate.value), slope);
  }
}

// Each of the first `seen` values of a row becomes what `change` makes of it, and the rest 0.
HWY_INLINE void change_row(float* row, Index seen, Index size, const auto& change) {
  const Floats d;
  for (Index j = 0; j < size; j += lanes) {
    const auto value = j < seen ? hn::IfThenElseZero(hn::FirstN(d, seen - j), change(j)) : hn::Zero(d);
    size - j >= lanes ? hn::StoreU(value, d, row + j) : hn::StoreN(value, d, row + j, size - j);
  }
}

void softmax_rows(const Product& scores, float scale) {
  const Floats d;
  for (Index i = 0; i < scores.rows; ++i) {
    auto* row = &scores.at(i, 0);
    const auto seen = i + 1;
    auto most = all(row[0]);
    for (Index j = 0; j < seen; j += lanes) most = hn::Max(most, hn::LoadNOr(most, d, row + j, seen - j));
    most = hn::MaxOfLanes(d, most);
    auto sum = hn::Zero(d);
    change_row(row, seen, scores.columns, [&](Index j) HWY_ATTR {
      const auto odds = decay(hn::Mul(all(scale), hn::Sub(hn::LoadNOr(most, d, row + j, seen - j), most)));
      sum = hn::Add(sum, hn::IfThenElseZero(hn::FirstN(d, seen - j), odds));
      return odds;
    });
    const auto share = hn::Div(all(1), hn::SumOfLanes(d, sum));
    change_row(row, seen, scores.columns,
               [&](Index j) HWY_ATTR { return hn::Mul(share, hn::LoadN(d, row + j, seen - j)); });
  }
}

void softmax_rows_backward(const Product& gradient, const Factor& probabilities, float scale) {
  const Floats d;
  for (Index i = 0; i < gradient.rows; ++i) {
    const auto seen = i + 1;
    const auto of = [&](const Factor& matrix, Index j)
                        HWY_ATTR { return hn::LoadN(d, &matrix.at(i, 0) + j, seen - j); };
    auto mean = hn::Zero(d);
    for (Index j = 0; j < seen; j += lanes) mean = hn::MulAdd(of(gradient, j), of(probabilities, j), mean);
    mean = hn::SumOfLanes(d, mean);
    change_row(&gradient.at(i, 0), seen, gradient.columns, [&](Index j) HWY_ATTR {
      return hn::Mul(hn::Mul(all(scale), of(probabilities, j)), hn::Sub(of(gradient, j), mean));
    });
  }
}

}  // namespace
}  // namespace potluck::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace potluck {

HWY_EXPORT(gate_each);
HWY_EXPORT(softmax_rows);
HWY_EXPORT(softmax_rows_backward);

void gelu_with_slope(std::span<const float> x, bool by_tanh, float* y, float* slope) {
  HWY_DYNAMIC_DISPATCH(gate_each)(x, by_tanh, y, slope);
}

void causal_softmax(const Product& scores, float scale) { HWY_DYNAMIC_DISPATCH(softmax_rows)(scores, scale); }

void causal_softmax_backward(const Product& gradient, const Factor& probabilities, float scale) {
  HWY_DYNAMIC_DISPATCH(softmax_rows_backward)(gradient, probabilities, scale);
}

}  // namespace potluck
#endif
