// The engine's fast kernels, against sums in 64 bits, on every instruction set that this processor has.
#include <hwy/targets.h>

#include <cmath>
#include <numbers>

#include "engine/cpu/activations.h"
#include "engine/cpu/newton_schulz.h"
#include "fixtures.h"

namespace potluck {
namespace {

using Index = std::int64_t;

class EngineKernels : public testing::TestWithParam<std::int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};
INSTANTIATE_TEST_SUITE_P(, EngineKernels, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

// Each row is followed by a value that is no part of the matrix.
class Padded {
 public:
  Padded(Index rows, Index columns, std::uint64_t seed, bool transposed = false)
      : values_(random_values((rows + 1) * (columns + 1), seed)),
        matrix_(transposed ? Product{values_.data(), columns, rows, rows + 1}.transposed()
                           : Product{values_.data(), rows, columns, columns + 1}) {}

  const Product& matrix() const { return matrix_; }

 private:
  std::vector<float> values_;
  Product matrix_;
};

double element_of_product(const Factor& a, const Factor& b, Index row, Index column) {
  double sum = 0;
  for (Index k = 0; k < a.columns; ++k) sum += static_cast<double>(a.at(row, k)) * b.at(k, column);
  return sum;
}

void expect_product(const Factor& a, const Factor& b, Wanted wanted) {
  const Padded out(a.rows, b.columns, 3);
  const Padded before(a.rows, b.columns, 3);
  multiply_into(out.matrix(), a, b, wanted);
  for (Index i = 0; i <= a.rows; ++i) {
    for (Index j = 0; j <= b.columns; ++j) {
      if (i == a.rows || j == b.columns) {
        ASSERT_EQ(out.matrix().at(i, j), before.matrix().at(i, j));
      } else if (wanted != Wanted::lower || j <= i) {
        ASSERT_NEAR(out.matrix().at(i, j), element_of_product(a, b, i, j), 1e-6 * static_cast<double>(a.columns));
      }
    }
  }
}

TEST_P(EngineKernels, ProductsAreRightAcrossEveryEdgeOfATileOrBlock) {
  const std::vector<std::array<Index, 3>> sizes{{1, 1, 1},    {6, 4, 32},  {7, 5, 33},  {13, 257, 9},
                                                {133, 3, 17}, {5, 513, 3}, {2, 2, 1025}};
  for (const auto [rows, depth, columns] : sizes) {
    for (const int turned : {0, 1, 2, 3}) {
      SCOPED_TRACE(std::format("{} x {} x {}, turned {}", rows, depth, columns, turned));
      expect_product(Padded(rows, depth, 1, turned % 2 == 1).matrix(), Padded(depth, columns, 2, turned >= 2).matrix(),
                     Wanted::all);
    }
  }
  for (const Index side : {1, 8, 35, 139}) {
    const Padded x(side, 5, 1);
    expect_product(x.matrix(), x.matrix().transposed(), Wanted::symmetric);
    expect_product(x.matrix(), Padded(5, side, 2).matrix(), Wanted::lower);
  }
}

TEST_P(EngineKernels, GeluAndItsSlopeFollowTheirFormulas) {
  std::vector<float> x{0, 1e6, -1e6};
  for (int i = -120; i < 120; ++i) x.push_back(static_cast<float>(i) / 11);
  for (const bool by_tanh : {false, true}) {
    const auto exact = [=](double at) {
      const auto inner = std::sqrt(2 / std::numbers::pi) * (at + 0.044715 * at * at * at);
      return at * (1 + (by_tanh ? std::tanh(inner) : std::erf(at / std::numbers::sqrt2))) / 2;
    };
    auto y = x;
    auto slope = x;
    gelu_with_slope(x, by_tanh, y.data(), slope.data());
    for (std::size_t i = 0; i < x.size(); ++i) {
      EXPECT_NEAR(y[i], exact(x[i]), 1e-6) << x[i];
      EXPECT_NEAR(slope[i], (exact(x[i] + 1e-3) - exact(x[i] - 1e-3)) / 2e-3, 2e-6) << x[i];
    }
    gelu_with_slope(std::array{std::nanf("")}, by_tanh, y.data(), slope.data());
    EXPECT_TRUE(std::isnan(y[0]));
  }
}

TEST_P(EngineKernels, SoftmaxAndItsGradientSeeNothingOfTheFuture) {
  constexpr Index side = 37;
  constexpr float scale = 3;
  const Padded scores(side, side, 1);
  const Padded chances(side, side, 1);
  const Padded outer(side, side, 2);
  const Padded inner(side, side, 2);
  for (Index i = 0; i < side; ++i) {
    for (auto j = i + 1; j < side; ++j) chances.matrix().at(i, j) = inner.matrix().at(i, j) = std::nanf("");
  }
  causal_softmax(chances.matrix(), scale);
  causal_softmax_backward(inner.matrix(), chances.matrix(), scale);
  for (Index i = 0; i < side; ++i) {
    const auto odds = [&](Index j) { return j <= i ? std::exp(double{scale} * scores.matrix().at(i, j)) : 0; };
    double sum = 0;
    double mean = 0;
    for (Index j = 0; j < side; ++j) sum += odds(j);
    for (Index j = 0; j < side; ++j) mean += odds(j) / sum * outer.matrix().at(i, j);
    for (Index j = 0; j < side; ++j) {
      ASSERT_NEAR(chances.matrix().at(i, j), odds(j) / sum, 1e-6);
      ASSERT_NEAR(inner.matrix().at(i, j), scale * odds(j) / sum * (outer.matrix().at(i, j) - mean), 1e-5);
    }
    EXPECT_EQ(chances.matrix().at(i, side), scores.matrix().at(i, side));
  }
}

TEST_P(EngineKernels, AScoreThatIsNotFiniteShows) {
  for (const auto score : {std::nanf(""), INFINITY}) {
    std::array<float, 4> scores{0, 0, 1, score};
    causal_softmax({scores.data(), 2, 2}, 1);
    EXPECT_TRUE(std::isnan(scores[3]));
  }
}

// Rows of a Hadamard matrix are orthogonal, so their lengths are its singular values.
TEST_P(EngineKernels, NewtonSchulzTakesEachSingularValueThroughItsPolynomial) {
  const std::array lengths{0.9, 0.4, 0.1, 1e-2, 1e-3, 1e-5, 0.0};
  const auto entry = [](Index i, Index j) { return std::popcount<std::uint64_t>(i & j) % 2 == 0 ? 0.25 : -0.25; };
  for (const bool tall : {false, true}) {
    std::vector<float> values(lengths.size() * 16);
    const auto stored = tall ? Product{values.data(), 16, 7} : Product{values.data(), 7, 16};
    const auto wide = tall ? stored.transposed() : stored;
    for (Index i = 0; i < wide.rows; ++i) {
      for (Index j = 0; j < wide.columns; ++j) wide.at(i, j) = static_cast<float>(lengths[i] * entry(i, j));
    }
    orthogonalize_in_place(stored);
    for (Index i = 0; i < wide.rows; ++i) {
      const auto [a, b, c] = OptimizerSpec::newton_schulz;
      auto length = lengths[i];
      for (int step = 0; step < OptimizerSpec::newton_schulz_steps; ++step) {
        length = a * length + b * std::pow(length, 3) + c * std::pow(length, 5);
      }
      for (Index j = 0; j < wide.columns; ++j) ASSERT_NEAR(wide.at(i, j), length * entry(i, j), 1e-5) << i;
    }
  }
}

}  // namespace
}  // namespace potluck
