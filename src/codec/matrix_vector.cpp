// Vectors run along N, so their width does not change the order of any sum.
#include <algorithm>

#include "codec/matrix.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codec/matrix_vector.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace potluck::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;

// a: (Rows, K)   panel: (K, 2 vectors)   c: Rows rows, `stride` apart, of which `width` columns are written
template <std::size_t Rows>
void multiply_tile(const float* a, std::span<const float> panel, float* c, std::size_t stride, std::size_t width) {
  const Floats d;
  const auto lanes = hn::Lanes(d);
  const auto depth = panel.size() / (2 * lanes);
  std::array<hn::Vec<Floats>, Rows> left;
  std::array<hn::Vec<Floats>, Rows> right;
  left.fill(hn::Zero(d));
  right.fill(hn::Zero(d));
  for (std::size_t k = 0; k < depth; ++k) {
    const auto first = hn::LoadU(d, &panel[2 * k * lanes]);
    const auto second = hn::LoadU(d, &panel[(2 * k + 1) * lanes]);
    HWY_UNROLL(4)
    for (std::size_t m = 0; m < Rows; ++m) {
      const auto factor = hn::Set(d, a[m * depth + k]);
      left[m] = hn::Add(left[m], hn::Mul(factor, first));
      right[m] = hn::Add(right[m], hn::Mul(factor, second));
    }
  }
  for (std::size_t m = 0; m < Rows; ++m) {
    hn::StoreN(left[m], d, c + m * stride, width);
    if (width > lanes) hn::StoreN(right[m], d, c + m * stride + lanes, width - lanes);
  }
}

// With `upper`, it leaves out the tiles that lie wholly below the diagonal.
Matrix multiply_in_tiles(const Matrix& a, const Matrix& b, bool upper) {
  Matrix c{.rows = a.rows, .columns = b.columns, .values = std::vector<float>(a.rows * b.columns)};
  const auto panel_width = 2 * hn::Lanes(Floats());
  std::vector<float> panel(b.rows * panel_width);
  for (std::size_t n = 0; n < c.columns; n += panel_width) {
    const auto width = std::min(panel_width, c.columns - n);
    for (std::size_t k = 0; k < b.rows; ++k) std::copy_n(&b.values[k * b.columns + n], width, &panel[k * panel_width]);
    const auto rows = upper ? n + width : c.rows;
    std::size_t m = 0;
    for (; m + 4 <= rows; m += 4) {
      multiply_tile<4>(&a.values[m * a.columns], panel, &c.values[m * c.columns + n], c.columns, width);
    }
    for (; m < rows; ++m) {
      multiply_tile<1>(&a.values[m * a.columns], panel, &c.values[m * c.columns + n], c.columns, width);
    }
  }
  return c;
}

}  // namespace
}  // namespace potluck::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace potluck {

HWY_EXPORT(multiply_in_tiles);

Matrix multiply(const Matrix& a, const Matrix& b) { return HWY_DYNAMIC_DISPATCH(multiply_in_tiles)(a, b, false); }

Matrix gram_of(const Matrix& x) {
  auto gram = HWY_DYNAMIC_DISPATCH(multiply_in_tiles)(x, transposed(x), true);
  for (std::size_t m = 0; m < gram.rows; ++m) {
    for (std::size_t n = 0; n < m; ++n) gram.values[m * gram.rows + n] = gram.values[n * gram.rows + m];
  }
  return gram;
}

}  // namespace potluck
#endif
