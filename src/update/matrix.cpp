#include "update/matrix.h"

#include <cmath>

#include "spec/recipe.h"

namespace potluck {
namespace {

Matrix transposed(const Matrix& x) {
  Matrix t{.rows = x.columns, .columns = x.rows, .values = std::vector<float>(x.values.size())};
  constexpr std::size_t band = 16;  // rows at a time, so that reads and writes both stay in the cache
  for (std::size_t first = 0; first < x.rows; first += band) {
    for (std::size_t c = 0; c < x.columns; ++c) {
      for (auto r = first; r < std::min(first + band, x.rows); ++r)
        t.values[c * x.rows + r] = x.values[r * x.columns + c];
    }
  }
  return t;
}

// p x + q y
Matrix blend(double p, const Matrix& x, double q, Matrix y) {
  for (std::size_t i = 0; i < y.values.size(); ++i) {
    y.values[i] = static_cast<float>(p) * x.values[i] + static_cast<float>(q) * y.values[i];
  }
  return y;
}

}  // namespace

Matrix multiply_plain(const Matrix& a, const Matrix& b) {
  Matrix c{.rows = a.rows, .columns = b.columns, .values = std::vector<float>(a.rows * b.columns)};
  for (std::size_t m = 0; m < c.rows; ++m) {
    for (std::size_t k = 0; k < a.columns; ++k) {
      for (std::size_t n = 0; n < c.columns; ++n) {
        c.values[m * c.columns + n] += a.values[m * a.columns + k] * b.values[k * b.columns + n];
      }
    }
  }
  return c;
}

double norm_of(std::span<const float> values) {
  double sum = 0;
  for (const double value : values) sum += value * value;
  return std::sqrt(sum);  // IEEE 754 fixes a square root's every bit
}

Matrix orthogonalize(Matrix x) {
  const bool tall = x.rows > x.columns;
  if (tall) x = transposed(x);
  const auto shrink = static_cast<float>(1 / (norm_of(x.values) + OptimizerSpec::newton_schulz_epsilon));
  for (auto& value : x.values) value *= shrink;
  const auto [a, b, c] = OptimizerSpec::newton_schulz;
  for (int step = 0; step < OptimizerSpec::newton_schulz_steps; ++step) {
    const auto gram = multiply(x, transposed(x));
    x = blend(a, x, 1, multiply(blend(b, gram, c, multiply(gram, gram)), x));
  }
  return tall ? transposed(x) : x;
}

}  // namespace potluck
