#include <algorithm>
#include <cmath>
#include <numeric>

#include "fixtures.h"
#include "update/matrix.h"
#include "update/stepper.h"

namespace potluck::update_test {
namespace {

std::vector<float> mean_of(const Merge& merge, const PayloadFormat& format) {
  std::vector<float> values(format.values());
  const auto mean = merge.mean();
  for (std::size_t i = 0; i < format.slices().size(); ++i) mean.fill(i, format.slices()[i].of(std::span(values)));
  return values;
}

TEST(Merge, OrderDoesNotChangeTheMean) {
  const auto graph = build_graph(tiny_manifest(1, 1).model);
  const PayloadFormat format(graph, CodecSpec());
  std::array<std::uint64_t, 4> order{0, 1, 2, 3};
  const auto mean = [&] {
    Merge merge(graph, format);
    for (const auto seed : order) {
      auto values = random_values(format.values(), seed);
      for (auto& value : values) value = std::ldexp(value, 8 - 7 * static_cast<int>(seed));
      merge.add({}, must(format.encode({}, values)).bytes, 1 / static_cast<float>(seed + 1));
    }
    return mean_of(merge, format);
  };
  const auto first = mean();
  while (std::ranges::next_permutation(order).found) EXPECT_EQ(mean(), first);
}

TEST(Merge, ScalesWeighContributions) {
  const auto graph = build_graph(tiny_manifest(1, 1).model);
  const PayloadFormat format(graph, CodecSpec());
  Merge merge(graph, format);
  merge.add({}, must(format.encode({}, std::vector(format.values(), 1.0F))).bytes, 0.75);
  merge.add({}, must(format.encode({}, std::vector(format.values(), 5.0F))).bytes, 0.25);
  EXPECT_THAT(mean_of(merge, format), testing::Each(2.0F));
}

TEST(Merge, TheFinerSlicesOfDenseUploadsChangeNoBitUnderAnyRule) {
  Graph graph{.parameters = {{.shape = {slice_values + 70'000}}, {.shape = {70'000}, .kind = TensorKind::statistic}}};
  graph.lay_out();
  const PayloadFormat whole(graph, {.kind = CodecKind::dense8});
  const auto fine = PayloadFormat::upload(graph, {.upload = CodecKind::dense8});
  ASSERT_EQ(fine.slices().size(), 8);
  for (const auto rule : {MergeRule::mean, MergeRule::median}) {
    const auto hash_in = [&](const PayloadFormat& format) {
      Merge merge(graph, format, rule);
      for (const auto seed : {1, 2, 3})
        merge.add({}, must(format.encode({}, random_values(graph.size(), seed))).bytes, 1, false, {0.5, 0.25});
      return hash_of(bytes_of(mean_of(merge, whole)));
    };
    EXPECT_EQ(hash_in(fine), hash_in(whole));
  }
}

TEST(Stepper, WhatTheCodecDropsGoesOutLater) {
  auto manifest = tiny_manifest(100, 1);
  manifest.training.upload = CodecKind::dense32;
  manifest.training.outer_rate = 1;
  manifest.training.outer_momentum = 0;
  const auto campaign = must(Campaign::from(manifest));
  Stepper stepper(campaign, 1);
  const auto wanted = random_values(campaign.graph.size(), 1);
  for (std::uint64_t round = 0; round < 100; ++round) {
    auto merge = stepper.new_merge();
    merge.add({}, must(stepper.uploads().encode({}, round == 0 ? wanted : std::vector<float>(wanted.size()))).bytes, 1);
    must(stepper.step({round}, merge));
    if (round == 0) {
      EXPECT_EQ(std::ranges::count(stepper.weights(), 0.0F), wanted.size() * 3 / 4);
    }
  }
  EXPECT_THAT(std::vector(std::from_range, stepper.weights()), testing::Pointwise(testing::FloatNear(1e-5F), wanted));
}

TEST(Stepper, StatisticsTravelDenseAndFrozenTensorsStay) {
  auto campaign = must(Campaign::from(tiny_manifest(1, 1)));
  campaign.graph = {};
  for (const auto kind : {TensorKind::frozen, TensorKind::statistic, TensorKind::trained}) {
    campaign.graph.parameters.push_back(Parameter{.shape = {4}, .kind = kind});
  }
  campaign.graph.lay_out();
  Stepper stepper(campaign, 1);
  auto merge = stepper.new_merge();
  merge.add({}, must(stepper.uploads().encode({}, std::array{0.0F, 0.0F, 1.0F, 0.5F, 1.0F, 2.0F, 3.0F, 4.0F})).bytes,
            1);
  must(stepper.step({}, merge));
  EXPECT_THAT(std::vector(std::from_range, stepper.weights()),
              testing::ElementsAre(0, 0, testing::FloatNear(1.3F * 1.4F, 1e-5F), 0, 1, 2, 3, 4, 0, 0, 0, 0));
}

TEST(Matrix, VectorAndPlainProductsGiveTheSameBits) {
  for (const auto [m, k, n] :
       std::to_array<std::array<std::size_t, 3>>({{1, 1, 1}, {5, 7, 3}, {33, 64, 129}, {70, 3, 64}})) {
    const Matrix a{m, k, random_values(m * k, 1)};
    const Matrix b{k, n, random_values(k * n, 2)};
    EXPECT_EQ(multiply(a, b), multiply_plain(a, b));
    EXPECT_EQ(gram_of(a), multiply_plain(a, transposed(a)));
  }
}

TEST(Schedule, RisesInALineThenFallsAlongACosine) {
  const OptimizerSpec spec{.learning_rate = 1, .warmup = 0.1, .final_rate = 0.1};
  EXPECT_DOUBLE_EQ(learning_rate_at(spec, 0, 100), 0.1);
  EXPECT_DOUBLE_EQ(learning_rate_at(spec, 10, 100), 1);
  EXPECT_NEAR(learning_rate_at(spec, 55, 100), 0.55, 1e-12);
  EXPECT_NEAR(learning_rate_at(spec, 99, 100), 0.1, 1e-3);
}

}  // namespace
}  // namespace potluck::update_test
