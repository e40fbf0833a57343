// Checks and times the engine with nothing but libtorch: potluck-engine-test [cpu|cuda]
#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>
#include <numeric>

#include "base/random.h"
#include "engine/generate.h"
#include "engine/torch/torch_engine.h"
#include "spec/model.h"

namespace potluck {
namespace {

constexpr std::int32_t vocabulary = 65;
constexpr std::uint32_t batch = 12;
constexpr ModelSpec model{};

using Values = std::vector<float>;

Values draw_weights(const Graph& graph) {
  Values weights(graph.size());
  Random random(0, Stream::initial_weights);
  for (const auto& parameter : graph.parameters) {
    for (auto& weight : std::span(weights).subspan(parameter.offset, parameter.size())) {
      weight = parameter.initial_mean + parameter.initial_deviation * static_cast<float>(4 * random.fraction() - 2);
    }
  }
  return weights;
}

// Each token is one more than the last, which a working engine learns at once.
std::vector<std::int32_t> counting_windows(std::size_t batches) {
  std::vector<std::int32_t> tokens(batches * batch * (model.context + 1));
  Random random(0, Stream::windows);
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const bool starts = i % (model.context + 1) == 0;
    tokens[i] = starts ? static_cast<std::int32_t>(random.below(vocabulary)) : (tokens[i - 1] + 1) % vocabulary;
  }
  return tokens;
}

double relative_distance(const Values& a, const Values& b) {
  double apart = 0;
  for (std::size_t i = 0; i < a.size(); ++i) apart += std::pow(a[i] - b[i], 2);
  return std::sqrt(apart / std::inner_product(b.begin(), b.end(), b.begin(), 0.0));
}

class SelfTest {
 public:
  bool run(Device device, Precision precision) {
    const auto engine = make_torch_engine(graph_, {.device = device, .precision = precision});
    std::cout << engine->arithmetic().device << ", " << name_of(precision) << '\n';
    const auto plain = make_torch_engine(graph_, {.device = Device::cpu, .precision = Precision::float32});
    const auto distance = relative_distance(unit(*engine, Rule::sync, 1), unit(*plain, Rule::sync, 1));
    expect(distance < (precision == Precision::float32 ? 1e-4 : 3e-2), "gradients match 32 bits on the processor");

    auto weights = unit(*engine, Rule::local, 30);
    const auto start = std::chrono::steady_clock::now();
    expect(unit(*engine, Rule::local, 30) == weights, "a unit repeats bit for bit");
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    std::cout << "        " << std::lround(30 * batch * model.context / seconds.count()) << " tokens a second\n";

    std::ranges::transform(weights, weights_, weights.begin(), std::plus());
    engine->load(weights);
    expect(engine->evaluate(counting_windows(1)).accuracy() > 0.99, "a unit learns to count");
    const auto text = generate(*engine, model.context, std::array{3, 4}, {.tokens = 3, .temperature = 0});
    expect(text == std::vector{5, 6, 7}, "generation goes on counting");
    expect(notices_nan(*engine), "NaN is noticed");
    return passed_;
  }

 private:
  Values unit(Engine& engine, Rule rule, std::size_t batches) const {
    Values result(weights_.size());
    engine.load(weights_);
    engine.run_unit({.rule = rule, .batch = batch, .total_steps = batches}, counting_windows(batches), result);
    return result;
  }

  bool notices_nan(Engine& engine) const {
    auto weights = weights_;
    weights.at(weights.size() - 1) = std::nanf("");
    engine.load(weights);
    Values result(weights.size());
    try {
      engine.run_unit({.batch = batch}, counting_windows(1), result);
    } catch (const NotFinite&) {
      return true;
    }
    return false;
  }

  void expect(bool holds, const char* claim) {
    std::cout << (holds ? "  ok    " : "  FAIL  ") << claim << '\n';
    passed_ = passed_ && holds;
  }

  Graph graph_ = build_graph(model, vocabulary);
  Values weights_ = draw_weights(graph_);
  bool passed_ = true;
};

}  // namespace
}  // namespace potluck

int main(int count, char** arguments) try {
  using namespace potluck;
  const auto device = count > 1 && std::string_view(arguments[1]) == "cuda" ? Device::cuda : Device::cpu;
  const bool full = SelfTest().run(device, Precision::float32);
  return SelfTest().run(device, Precision::bfloat16) && full ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
