// The engine's own kernels, against sums in 64 bits, on every instruction set that this processor has.
// `potluck-engine-test` holds whole models to libtorch.
#include <hwy/targets.h>

#include <cmath>
#include <numbers>

#include "codec/bfloat16.h"
#include "engine/cpu/activations.h"
#include "engine/cpu/learner.h"
#include "engine/cpu/newton_schulz.h"
#include "engine/cpu/softmax.h"
#include "fixtures.h"

namespace potluck::cpu::engine_kernels_test {
namespace {

class EngineKernels : public testing::TestWithParam<std::int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

std::vector<std::int64_t> kernel_targets() {
  auto targets = hwy::SupportedAndGeneratedTargets();
  std::erase_if(targets, [](auto target) { return (target & (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL)) != 0; });
  return targets;
}

INSTANTIATE_TEST_SUITE_P(, EngineKernels, testing::ValuesIn(kernel_targets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

float get(const Matrix& matrix, Index i, Index j) {
  const auto* at = matrix.at(i, j);
  return matrix.half ? from_bfloat16(*static_cast<const std::uint16_t*>(at)) : *static_cast<const float*>(at);
}

void set(const Matrix& matrix, Index i, Index j, double value) {
  auto* at = matrix.at(i, j);
  if (matrix.half) *static_cast<std::uint16_t*>(at) = to_bfloat16(static_cast<float>(value));
  if (!matrix.half) *static_cast<float*>(at) = static_cast<float>(value);
}

// NaNs follow each row, and the last.
class Padded {
 public:
  Padded(Index rows, Index columns, std::uint64_t seed, bool half = false, bool transposed = false)
      : values_((rows + 2) * (columns + 2), std::bit_cast<float>(0x7FC07FC0)),
        matrix_(transposed ? Matrix{values_.data(), columns, rows, rows + 2, 1, half}.transposed()
                           : Matrix{values_.data(), rows, columns, columns + 2, 1, half}) {
    for (Index i = 0; const auto value : random_values(rows * columns, seed)) {
      set(matrix_, i / columns, i % columns, value);
      ++i;
    }
  }

  operator const Matrix&() const { return matrix_; }

 private:
  std::vector<float> values_;
  Matrix matrix_;
};

void expect_product(const Product& product, int threads = 1) {
  const auto& [a, b, out] = std::tie(product.a, product.b, product.out);
  const auto factor = [&](float value) -> double { return product.half ? from_bfloat16(to_bfloat16(value)) : value; };
  multiply(product, threads);
  for (Index i = 0; i < out.rows; ++i) {
    for (Index j = 0; j < out.columns; ++j) {
      double sum = 0;
      for (Index k = 0; k < a.columns; ++k) sum += product.scale * factor(get(a, i, k)) * factor(get(b, k, j));
      if (product.addend) sum += product.addend_scale * get(product.addend, i, j);
      ASSERT_NEAR(get(out, i, j), sum, 1e-6 * static_cast<double>(a.columns) + (out.half ? std::abs(sum) / 256 : 0));
    }
    ASSERT_TRUE(std::isnan(get(out, i, out.columns)));
  }
  ASSERT_TRUE(std::isnan(get(out, out.rows, 0)));
}

TEST_P(EngineKernels, ProductsAreRightAcrossEveryEdgeOfATileOrBlock) {
  const std::vector<std::array<Index, 3>> sizes{{1, 1, 1},    {6, 4, 64},   {7, 35, 113},  {50, 6, 17},
                                                {1543, 3, 2}, {2, 3107, 3}, {1, 1400, 140}};
  Random random(1, Stream::faults);
  for (const auto [rows, depth, columns] : sizes) {
    for (int trial = 0; trial < (rows * depth * columns > 100'000 ? 4 : 24); ++trial) {
      const auto flip = [&] { return random.below(2) == 1; };
      SCOPED_TRACE(format_text("{} x {} x {}, trial {}", rows, depth, columns, trial));
      const Padded a{rows, depth, 1, flip(), flip()};
      const Padded b{depth, columns, 2, flip(), flip()};
      const Padded out(rows, columns, 3, flip());
      const Padded addend(rows, columns, 4, flip());
      expect_product({out, a, b, trial % 2 == 1, 0.5, flip() ? Matrix(addend) : Matrix(), -2}, flip() ? 2 : 1);
    }
  }
  for (const Index side : {1, 8, 35, 139}) {
    const Padded x(side, 5, 1);
    expect_product(
        {.out = Padded(side, side, 2), .a = x, .b = Matrix(x).transposed(), .half = side > 8, .symmetric = true});
  }
}

TEST_P(EngineKernels, ActivationsAndTheirSlopesFollowTheirFormulas) {
  std::vector<float> x{0, 1e6, -1e6};
  for (int i = -120; i < 120; ++i) x.push_back(static_cast<float>(i) / 11);
  x.push_back(std::nanf(""));
  const auto row = [](const std::vector<float>& values) { return matrix_over(values.data(), 1, std::ssize(values)); };
  for (const auto kind : {LayerKind::gelu, LayerKind::gelu_tanh, LayerKind::silu}) {
    const auto exact = [=](double at) {
      if (kind == LayerKind::gelu) return at * (1 + std::erf(at / std::numbers::sqrt2)) / 2;
      const auto inner = std::sqrt(2 / std::numbers::pi) * (at + 0.044715 * at * at * at);
      return at * (1 + std::tanh(kind == LayerKind::silu ? at / 2 : inner)) / 2;
    };
    const std::vector<float> y(x.size());
    const std::vector<float> slope(x.size());
    activate(kind, row(x), row(y), row(slope));
    for (std::size_t i = 0; i + 1 < x.size(); ++i) {
      EXPECT_NEAR(y[i], exact(x[i]), 2e-6) << x[i];
      EXPECT_NEAR(slope[i], (exact(x[i] + 1e-3) - exact(x[i] - 1e-3)) / 2e-3, 2e-6) << x[i];
    }
    EXPECT_TRUE(std::isnan(y.back()));
  }
}

TEST_P(EngineKernels, SoftmaxAndItsGradientSeeNothingOfTheFuture) {
  constexpr Index rows = 21;
  constexpr Index keys = 37;
  constexpr float scale = 3;
  const Padded given(rows, keys, 1);
  const Padded values(rows, keys, 1);
  const Padded again(rows, keys, 1);
  const Padded outer(rows, keys, 2);
  const Padded inner(rows, keys, 3);
  const Padded chances(rows, keys, 4);
  const Padded chances_again(rows, keys, 5);
  const Padded log_sums(rows, 1, 6);
  const auto seen = [](Index i) { return keys - rows + i + 1; };
  for (Index i = 0; i < rows; ++i) {
    for (auto j = seen(i); j < keys; ++j) {
      for (const auto* each : {&values, &again, &outer}) set(*each, i, j, NAN);
    }
  }
  causal_softmax({values, scale, log_sums, chances});
  causal_softmax_backward({again, scale, log_sums, chances_again}, outer, inner);
  for (Index i = 0; i < rows; ++i) {
    const auto odds = [&](Index j) { return j < seen(i) ? std::exp(double{scale} * get(given, i, j)) : 0; };
    double sum = 0;
    double mean = 0;
    for (Index j = 0; j < keys; ++j) sum += odds(j);
    for (Index j = 0; j < seen(i); ++j) mean += odds(j) / sum * get(outer, i, j);
    for (Index j = 0; j < keys; ++j) {
      ASSERT_NEAR(get(chances, i, j), odds(j) / sum, 1e-6);
      ASSERT_NEAR(get(chances_again, i, j), odds(j) / sum, 1e-6);
      ASSERT_NEAR(get(inner, i, j), j < seen(i) ? scale * odds(j) / sum * (get(outer, i, j) - mean) : 0, 1e-5);
    }
    EXPECT_TRUE(std::isnan(get(chances, i, keys)));
  }
}

TEST_P(EngineKernels, AScoreOrLogitThatIsNotFiniteShows) {
  for (const auto score : {std::nanf(""), INFINITY}) {
    std::array<float, 5> memory{1, score};
    const auto values = matrix_over(memory.data(), 1, 2);
    const auto out = matrix_over(&memory[2], 1, 2);
    const std::int32_t target = 0;
    EXPECT_FALSE(std::isfinite(cross_entropy(values, &target, 1, out)));
    causal_softmax({values, 1, matrix_over(&memory[4], 1, 1), out});
    EXPECT_TRUE(std::isnan(memory[3]));
  }
}

// Rows of a Hadamard matrix are orthogonal, so their lengths are its singular values. Another mixes them.
void expect_polynomial(const Matrix& stored, double tolerance) {
  const std::array lengths{0.9, 0.4, 0.1, 3e-2, 1e-2, 3e-3, 1e-3, 0.0};
  const auto sign = [](Index i, Index j) { return std::popcount<std::uint64_t>(i & j) % 2 == 0 ? 1 : -1; };
  const auto wide = stored.rows > stored.columns ? stored.transposed() : stored;
  const auto entry = [&](Index i, Index j, int steps) {
    double sum = 0;
    for (Index k = 0; auto length : lengths) {
      const auto [a, b, c] = OptimizerSpec::newton_schulz;
      for (int step = 0; step < steps; ++step) length = a * length + b * std::pow(length, 3) + c * std::pow(length, 5);
      sum += sign(i, k) * length * sign(k, j) / std::sqrt(static_cast<double>(wide.rows * wide.columns));
      ++k;
    }
    return sum;
  };
  for (Index i = 0; i < wide.rows * wide.columns; ++i) set(wide, i % 8, i / 8, entry(i % 8, i / 8, 0));
  orthogonalize_in_place(stored);
  for (Index i = 0; i < wide.rows * wide.columns; ++i) {
    ASSERT_NEAR(get(wide, i % 8, i / 8), entry(i % 8, i / 8, OptimizerSpec::newton_schulz_steps), tolerance);
  }
}

TEST_P(EngineKernels, NewtonSchulzTakesEachSingularValueThroughItsPolynomial) {
  for (const auto [rows, columns] : {std::array<Index, 2>{8, 16}, {16, 8}, {8, 8}}) {
    expect_polynomial(Padded(rows, columns, 1), 1e-4);
  }
}

struct Lesson {
  explicit Lesson(const ModelSpec& model) : graph(build_graph(model)), weights(random_values(graph.size(), 1)) {
    for (auto& weight : weights) weight /= 4;
    for (std::int32_t i = 0; i < 3 * 19; ++i) {
      batch.tokens.push_back(i * i % 11);
      batch.targets.push_back(i % 11);
    }
  }

  std::vector<float> run(Rule rule, EngineOptions options) const {
    options.micro_batch = 2;
    std::vector<float> result(graph.moving_size());
    Learner(graph, options).run_unit({.rule = rule, .steps = 2}, [&](auto) { return batch; }, weights.data(), result);
    return result;
  }

  Graph graph;
  std::vector<float> weights;
  Batch batch{.samples = 3};
};

ModelSpec small_model(Family family) {
  auto model = default_model(family);
  model.width = 24;
  model.context = 19;
  model.vocabulary = 11;
  model.dropout = 0.1;
  return model;
}

double distance_between(const std::vector<float>& found, const std::vector<float>& wanted) {
  std::array<double, 2> squares{};
  for (std::size_t i = 0; i < found.size(); ++i) {
    squares = {squares[0] + std::pow(found[i] - wanted[i], 2), squares[1] + std::pow(wanted[i], 2)};
  }
  return std::sqrt(squares[0] / squares[1]);
}

TEST_P(EngineKernels, AUnitIsAsWithTheBestInstructionsAndRecomputingChangesNoBit) {
  for (const auto family : {Family::gpt2, Family::llama}) {
    const Lesson lesson(small_model(family));
    hwy::SetSupportedTargetsForTest(0);
    const auto gradient = lesson.run(Rule::sync, {});
    const auto change = lesson.run(Rule::local, {});
    hwy::SetSupportedTargetsForTest(GetParam());
    EXPECT_LT(distance_between(lesson.run(Rule::sync, {.threads = 2}), gradient), 1e-5);
    EXPECT_LT(distance_between(lesson.run(Rule::local, {}), change), 1e-3);
    const auto rounded = lesson.run(Rule::sync, {.precision = Precision::bfloat16});
    EXPECT_LT(distance_between(rounded, gradient), 0.03);
    EXPECT_EQ(lesson.run(Rule::sync, {.precision = Precision::bfloat16, .recompute = true}), rounded);
  }
}

TEST(OwnKernels, RefuseABatchThatWouldTakeThemOutOfBounds) {
  const std::vector<std::function<void(Batch&)>> spoilers{
      [](Batch& batch) { batch.tokens[5] = 11; },  [](Batch& batch) { batch.tokens[5] = -1; },
      [](Batch& batch) { batch.targets[5] = 11; }, [](Batch& batch) { batch.targets[5] = -2; },
      [](Batch& batch) { batch.samples = 1; },     [](Batch& batch) { batch.targets.pop_back(); }};
  for (const auto& spoil : spoilers) {
    Lesson lesson(small_model(Family::gpt2));
    spoil(lesson.batch);
    EXPECT_THROW(lesson.run(Rule::sync, {}), std::invalid_argument);
  }
}

}  // namespace
}  // namespace potluck::cpu::engine_kernels_test
