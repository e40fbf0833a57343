// Each codec with memory, over several rounds, beside a plain statement of its paper's algorithm in doubles. The plain
// one takes what was really sent out of its memory, so that rounding to 16 bits does not make the two drift apart.
#include <cmath>
#include <numbers>
#include <numeric>
#include <valarray>

#include "codec/memory.h"
#include "fixtures.h"
#include "spec/codec_choice.h"
#include "update/stepper.h"

namespace potluck::codec_memory_test {
namespace {

using Values = std::valarray<double>;

double norm(const Values& x) { return std::sqrt((x * x).sum()); }
double distance(const Values& x, const Values& expected) { return norm(x - expected) / norm(expected); }

Values largest(const Values& x, std::size_t count) {
  std::vector<std::size_t> order(x.size());
  std::ranges::iota(order, 0);
  std::ranges::sort(order, std::greater(), [&](std::size_t i) { return std::abs(x[i]); });
  Values kept(x.size());
  for (const auto i : std::span(order).first(count)) kept[i] = x[i];
  return kept;
}

Values doubles(std::span<const float> floats) {
  Values values(floats.size());
  std::ranges::copy(floats, std::begin(values));
  return values;
}

Recipe recipe_for(CodecKind upload) {
  return with_codec_defaults(preset_recipe(Rule::sync, Traffic::low, OptimizerKind::muon), upload);
}

Campaign one_matrix(const Recipe& recipe, std::int64_t rows, std::int64_t columns) {
  Campaign campaign{.manifest = {.training = recipe, .goal = {.rounds = 10}}};
  campaign.graph.parameters.push_back({.shape = {rows, columns}, .role = TensorRole::hidden_matrix});
  return campaign;
}

class Sender {
 public:
  explicit Sender(Campaign given, unsigned threads = 1)
      : campaign(std::move(given)),
        format(PayloadFormat::upload(campaign.graph, campaign.manifest.training, threads)) {}

  Payload encode(std::uint64_t round, const Values& gradient) {
    const std::vector<float> values(std::begin(gradient), std::end(gradient));
    auto payload = must(memory.encode(campaign, format, {round}, values));
    must(format.check({round}, payload.ref, payload.bytes));
    return payload;
  }

  // What the hub makes of it.
  Values send(std::uint64_t round, const Values& gradient) {
    std::vector<float> values(format.values());
    format.add_to({round}, encode(round, gradient).bytes, 1, values);
    return doubles(values);
  }

  Values noise(std::uint64_t seed) const { return doubles(random_values(format.values(), seed)); }

  Campaign campaign;
  PayloadFormat format;
  CodecMemory memory;
};

TEST(DgcMemory, ClipsCorrectsMasksAndWarmsUpAsInThePaper) {
  auto recipe = recipe_for(CodecKind::dgc);
  recipe.codec_warmup = 8;
  Sender sender(one_matrix(recipe, 64, 128));
  const auto sparsity = std::to_array({0.75, 0.9375, 0.984375, 0.996, 0.999});
  const double nodes = recipe.units_per_round;
  const auto m = recipe.optimizer.momentum;
  Values u(8192);
  Values v(8192);
  for (std::size_t t = 0; t < 16; ++t) {
    const Values gradient = sender.noise(t) * (t % 2 == 0 ? 0.1 : 0.04);  // over the bound, and under it
    Values g = gradient / nodes;
    g *= std::min(1.0, recipe.optimizer.clip / std::sqrt(nodes) / norm(g));
    u = m * (u + g);
    v += u + g;
    const auto expected = largest(v, static_cast<std::size_t>(8192 * (1 - sparsity.at(std::min(t / 2, 4UZ)))));
    const Values sent = sender.send(t, gradient) / nodes;
    ASSERT_LT(distance(sent, expected), 0.003) << "round " << t;
    v -= sent;
    u[expected != 0.0] = 0;
  }
}

// Along the rows of a chunk, and transposed, so that twice makes the whole transform.
Values half_dct(const Values& x, std::size_t n, bool inverse) {
  const auto wave = [&](std::size_t k, std::size_t i) {
    const auto angle = std::numbers::pi * static_cast<double>((2 * i + 1) * k) / static_cast<double>(2 * n);
    return std::sqrt((k == 0 ? 1 : 2) / static_cast<double>(n)) * std::cos(angle);
  };
  const auto rows = x.size() / n;
  Values y(x.size());
  for (std::size_t a = 0; a < n; ++a) {
    for (std::size_t b = 0; b < n; ++b) {
      const auto factor = inverse ? wave(b, a) : wave(a, b);
      for (std::size_t r = 0; r < rows; ++r) y[a * rows + r] += factor * x[r * n + b];
    }
  }
  return y;
}

TEST(DemoMemory, SendsTheFastComponentsOfEachChunkAsInThePaper) {
  auto recipe = recipe_for(CodecKind::demo);
  recipe.memory_decay = 0.9;
  Sender sender(one_matrix(recipe, 90, 128));  // four chunks of 45 by 64
  Values momentum(sender.format.values());
  for (std::size_t t = 0; t < 5; ++t) {
    momentum = recipe.memory_decay * momentum + sender.noise(t);
    Values expected(momentum.size());
    for (const std::size_t corner : {0, 64, 45 * 128, 45 * 128 + 64}) {
      const std::gslice chunk(corner, {45, 64}, {128, 1});
      const auto fast = largest(half_dct(half_dct(momentum[chunk], 64, false), 45, false), 32);
      expected[chunk] = half_dct(half_dct(fast, 64, true), 45, true);
    }
    const auto sent = sender.send(t, sender.noise(t));
    ASSERT_LT(distance(sent, expected), 0.003) << "round " << t;
    momentum -= sent;
  }
}

// One step of subspace iteration. Yields P Q^T, from the columns of the last Q.
Values power_step(const Values& m, std::vector<Values> q) {
  const auto columns = q[0].size();
  const auto row = [&](std::size_t r) { return std::slice(r * columns, columns, 1); };
  Values product(m.size());
  std::vector<Values> p(q.size(), Values(m.size() / columns));
  for (std::size_t k = 0; k < q.size(); ++k) {
    for (std::size_t r = 0; r < p[k].size(); ++r) p[k][r] = (m[row(r)] * q[k]).sum();
    for (std::size_t j = 0; j < k; ++j) p[k] -= (p[k] * p[j]).sum() * p[j];
    p[k] /= norm(p[k]);
    q[k] = 0;
    for (std::size_t r = 0; r < p[k].size(); ++r) q[k] += p[k][r] * m[row(r)];
    for (std::size_t r = 0; r < p[k].size(); ++r) product[row(r)] += p[k][r] * q[k];
  }
  return product;
}

TEST(PowerSgdMemory, StartsWarmAndFeedsItsErrorBackAsInThePaper) {
  Sender sender(one_matrix(recipe_for(CodecKind::powersgd), 30, 50));
  auto sent = sender.send(0, sender.noise(0));  // from a random Q
  Values error = sender.noise(0) - sent;
  for (std::size_t t = 1; t < 6; ++t) {
    // Only the span of the last Q matters, and any four rows of P Q^T have that span.
    std::vector<Values> q(4, Values(50));
    for (std::size_t k = 0; k < q.size(); ++k) q[k] = sent[std::slice(k * 50, 50, 1)];
    error += sender.noise(t);
    sent = sender.send(t, sender.noise(t));
    ASSERT_LT(distance(sent, power_step(error, q)), 0.01) << "round " << t;
    error -= sent;
  }
}

TEST(PowerSgdMemory, AGradientOfZeroDoesNotSilenceItsMatrixForGood) {
  Sender sender(one_matrix(recipe_for(CodecKind::powersgd), 30, 50));
  EXPECT_EQ(norm(sender.send(0, Values(1500))), 0);
  const Values flat(0.5, 1500);
  EXPECT_LT(distance(sender.send(1, flat), flat), 0.01);
}

constexpr std::array with_memory{CodecKind::dgc, CodecKind::demo, CodecKind::powersgd};

TEST(CodecMemory, NeitherThreadsNorARefusedResultChangeWhatFollows) {
  for (const auto kind : with_memory) {
    auto campaign = one_matrix(recipe_for(kind), 900, 300);  // two slices, which part in the middle of a row
    campaign.graph.parameters.push_back({.shape = {3}, .kind = TensorKind::statistic});
    campaign.graph.lay_out();
    Sender calm(campaign);
    Sender troubled(campaign, 3);
    const auto gradient = calm.noise(1);
    std::vector<float> bad(gradient.size(), 1);
    bad.back() = NAN;
    EXPECT_THAT(error_of(troubled.memory.encode(campaign, troubled.format, {}, bad)), HasSubstr("not finite"));
    EXPECT_EQ(calm.encode(0, gradient).ref, troubled.encode(0, gradient).ref) << name_of(kind);
    EXPECT_EQ(calm.send(1, gradient)[270'002], gradient[270'002]) << "statistics travel as they are";
  }
}

TEST(CodecMemory, WhatPilesUpPastTheLimitStillPassesTheCheck) {
  for (const auto kind : with_memory) {
    auto recipe = recipe_for(kind);
    recipe.optimizer.clip = recipe.codec_warmup = 0;
    Sender sender(one_matrix(recipe, 32, 32));
    const Values gradient = sender.noise(1) * 1024.0;
    for (std::size_t t = 0; t < 40; ++t) sender.encode(t, gradient);
    EXPECT_EQ(std::abs(sender.send(40, gradient)).max(), limits::value_magnitude) << name_of(kind);
  }
}

// The weights after one volunteer's gradients for five rounds, from zero.
Values weights_after_five(Recipe recipe) {
  recipe.units_per_round = 1;
  recipe.download = CodecKind::dense32;
  Sender sender(one_matrix(recipe, 8, 8));
  Stepper stepper(sender.campaign, 1);
  for (std::uint64_t t = 0; t < 5; ++t) {
    auto merge = stepper.new_merge();
    merge.add({t}, sender.encode(t, sender.noise(t)).bytes, 1);
    must(stepper.step({t}, merge));
  }
  return doubles(stepper.weights());
}

TEST(DgcAtTheStepper, MomentumAndClippingAreNotAppliedAgain) {
  auto recipe = recipe_for(CodecKind::dgc);
  recipe.upload_keep = 4096;
  // With all of it sent, masking clears the momentum each time, and Nesterov's look ahead alone is left.
  Values expected(64);
  for (std::uint64_t t = 0; t < 5; ++t) {
    const auto g = doubles(random_values(64, t));
    const auto rate = learning_rate_at(recipe.optimizer, static_cast<double>(t), 10);
    expected -= rate * (1 + recipe.optimizer.momentum) * recipe.optimizer.clip / norm(g) * g;
  }
  EXPECT_LT(distance(weights_after_five(recipe), expected), 0.005);
}

TEST(SignAtTheStepper, EachWeightMovesByTheRateAgainstItsMomentumAndDecays) {
  for (const double momentum : {0.0, 0.9}) {
    auto recipe = recipe_for(CodecKind::demo);
    recipe.upload = CodecKind::dense32;
    recipe.optimizer.momentum = momentum;
    recipe.optimizer.clip = 0;
    Values expected(64);
    Values u(64);
    for (std::uint64_t t = 0; t < 5; ++t) {
      const auto g = doubles(random_values(64, t));
      u = momentum * (u + g);
      const auto rate = learning_rate_at(recipe.optimizer, static_cast<double>(t), 10);
      expected -= rate * ((u + g) / std::abs(u + g) + recipe.optimizer.weight_decay * expected);
    }
    EXPECT_LT(distance(weights_after_five(recipe), expected), 1e-6);
  }
}

TEST(CodecChoice, DefaultsFitAndWhatCannotWorkIsBlamedOnItsKey) {
  const auto blamed = [](const Recipe& recipe) { return find_codec_conflict(recipe).value_or(Conflict()).key; };
  for (const auto kind : with_memory) {
    EXPECT_EQ(blamed(recipe_for(kind)), "");
    EXPECT_EQ(blamed(with_codec_defaults({.rule = Rule::local}, kind)),
              kind == CodecKind::powersgd ? "" : "training.rule");
  }
  auto recipe = recipe_for(CodecKind::dgc);
  recipe.optimizer.kind = OptimizerKind::adamw;
  EXPECT_EQ(blamed(recipe), "training.optimizer");
}

}  // namespace
}  // namespace potluck::codec_memory_test
