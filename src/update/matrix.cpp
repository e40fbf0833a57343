#include "update/matrix.h"

#include "spec/recipe.h"

namespace potluck {
namespace {

// p x + q y
Matrix blend(double p, const Matrix& x, double q, Matrix y) {
  for (std::size_t i = 0; i < y.values.size(); ++i) {
    y.values[i] = static_cast<float>(p) * x.values[i] + static_cast<float>(q) * y.values[i];
  }
  return y;
}

}  // namespace

Matrix orthogonalize(Matrix x) {
  const bool tall = x.rows > x.columns;
  if (tall) x = transposed(x);
  const auto shrink = static_cast<float>(1 / (norm_of(x.values) + OptimizerSpec::newton_schulz_epsilon));
  for (auto& value : x.values) value *= shrink;
  const auto [a, b, c] = OptimizerSpec::newton_schulz;
  for (int step = 0; step < OptimizerSpec::newton_schulz_steps; ++step) {
    const auto gram = gram_of(x);
    x = blend(a, x, 1, multiply(blend(b, gram, c, gram_of(gram)), x));
  }
  return tall ? transposed(x) : x;
}

}  // namespace potluck
