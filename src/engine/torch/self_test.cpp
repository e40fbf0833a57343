// Checks and times the engine on every family, with nothing but libtorch: potluck-engine-test [cpu|cuda]
#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>
#include <numeric>
#include <utility>

#include "base/random.h"
#include "engine/torch/torch_engine.h"

namespace potluck {
namespace {

constexpr std::uint32_t words = 65;
constexpr std::uint32_t classes = 4;
constexpr std::uint32_t batch_samples = 12;
constexpr std::uint32_t steps = 30;

using Values = std::vector<float>;

std::vector<ModelSpec> models() {
  auto llama = default_model(Family::llama);
  auto albert = default_model(Family::albert);
  auto resnet = default_model(Family::resnet);
  auto mlp = default_model(Family::mlp);
  auto lstm = default_model(Family::graph);
  for (auto* model : {&llama, &albert, &lstm}) {
    model->layers = model->kv_heads = 2;
    model->width = 64;
    model->context = 16;
    model->vocabulary = words;
  }
  lstm.graph = {{.kind = LayerKind::embedding, .width = 64, .deviation = 1},
                {.kind = LayerKind::lstm},
                {.kind = LayerKind::linear}};
  resnet.blocks = {1, 1};
  resnet.width = resnet.image = mlp.features = 16;
  resnet.channels = 1;
  resnet.outputs = mlp.outputs = classes;
  mlp.dropout = 0.1;
  auto swav = resnet;
  swav.task = Task::swav;
  swav.prototypes = classes;
  return {{.vocabulary = words}, llama, albert, lstm, resnet, swav, mlp};
}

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

// What a working engine learns at once: each token is one more than the last, and a class has its own stripes.
Batch easy_batch(const Graph& graph, std::uint32_t step) {
  const auto& shape = graph.layers.front().shape;
  const bool text = graph.model.input == Input::text;
  const auto views = graph.model.task == Task::swav ? swav_views : 1;
  Batch batch{.samples = batch_samples};
  Random random(step, Stream::windows);
  for (std::uint32_t sample = 0; sample < batch_samples; ++sample) {
    const auto first = random.below(text ? words : classes);
    for (std::uint64_t i = 0; std::cmp_less(i, views * shape.channels * shape.places()); ++i) {
      if (text) {
        batch.tokens.push_back(static_cast<std::int32_t>((first + i) % words));
        batch.targets.push_back(static_cast<std::int32_t>((first + i + 1) % words));
      } else {
        batch.values.push_back(static_cast<float>(random.fraction() + (i % classes == first ? 1 : -1)));
      }
    }
    if (!text || graph.order) batch.labels.push_back(static_cast<std::int32_t>(text ? first % 2 : first));
  }
  return batch;
}

double relative_distance(const Values& a, const Values& b) {
  double apart = 0;
  for (std::size_t i = 0; i < a.size(); ++i) apart += std::pow(a[i] - b[i], 2);
  return std::sqrt(apart / std::inner_product(b.begin(), b.end(), b.begin(), 0.0));
}

double samples_a_second(const auto& run_unit) {
  const auto start = std::chrono::steady_clock::now();
  run_unit();
  return steps * batch_samples / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

class SelfTest {
 public:
  explicit SelfTest(const ModelSpec& model) : graph_(build_graph(model)), weights_(draw_weights(graph_)) {}

  bool run(Device device, Precision precision) {
    const auto engine = make_torch_engine(graph_, {.device = device, .precision = precision});
    std::cout << name_of(graph_.model.family) << " on " << engine->arithmetic().device << ", " << name_of(precision)
              << '\n';
    const auto plain =
        make_torch_engine(graph_, {.device = Device::cpu, .precision = Precision::float32}, Kernels::plain);
    const auto distance = relative_distance(unit(*engine, Rule::sync, 1), unit(*plain, Rule::sync, 1));
    // Rounding moves a ReLU or a pool's choice across its edge, so those models' gradients differ more.
    const auto rounding = graph_.model.activation == Activation::relu ? 0.25 : 0.03;
    const auto tolerance = precision == Precision::float32 ? 1e-4 : rounding;
    expect(distance < tolerance, "gradients match 32 bits on the processor");
    if (precision == Precision::float32 && graph_.model.activation != Activation::relu) {
      expect(relative_distance(unit(*engine, Rule::local, 1), unit(*plain, Rule::local, 1)) < 1e-3,
             "so does Muon's step");
    }

    // Where bfloat16 is only emulated, the rest would take many minutes.
    const auto native = make_torch_engine(graph_, {.device = device})->arithmetic().precision;
    if (precision == Precision::bfloat16 && native != precision) return passed_;

    auto weights = unit(*engine, Rule::local, steps);
    const auto speed =
        samples_a_second([&] { expect(unit(*engine, Rule::local, steps) == weights, "a unit repeats bit for bit"); });
    const auto plain_speed = samples_a_second([&] { unit(*plain, Rule::local, steps); });
    std::cout << "        " << std::lround(speed)
              << " samples a second: " << std::round(100 * speed / plain_speed) / 100
              << " times libtorch alone in 32 bits on the processor\n";

    std::ranges::transform(weights, weights_, weights.begin(), std::plus());
    engine->load(weights);
    const auto batch = easy_batch(graph_, steps);
    const auto score = engine->evaluate(batch);
    expect(has_accuracy(graph_.model.task) ? score.accuracy() > 0.9 : score.loss() < plain->evaluate(batch).loss(),
           "a unit learns");
    const auto split = make_torch_engine(graph_, {.device = device, .precision = precision, .micro_batch = 5});
    split->load(weights);
    expect(std::abs(split->evaluate(batch).loss() - score.loss()) < 1e-4, "a batch that is split has the same loss");
    if (graph_.size(TensorKind::statistic) == 0) {
      const auto whole = unit(*plain, Rule::sync, 2);
      expect(relative_distance(unit(*split, Rule::sync, 2), whole) < tolerance, "and the same gradient");
      const auto shared = make_torch_engine(graph_, {.device = device, .precision = precision, .threads = 3});
      expect(relative_distance(unit(*shared, Rule::sync, 2), whole) < tolerance, "as it has on three threads");
    }
    if (graph_.model.task == Task::next_token) expect(goes_on_counting(*engine), "generation goes on counting");
    expect(notices_nan(*engine), "NaN is noticed");
    return passed_;
  }

 private:
  Values unit(Engine& engine, Rule rule, std::uint32_t count) const {
    Values result(weights_.size());
    engine.load(weights_);
    engine.run_unit(
        {.rule = rule,
         .optimizer = {.learning_rate = 0.01},
         .steps = count,
         .batch = batch_samples,
         .total_steps = count},
        [&](std::uint32_t step) { return easy_batch(graph_, step); }, result);
    return result;
  }

  static bool goes_on_counting(Engine& engine) {
    std::vector<std::int32_t> tokens{3, 4};
    while (tokens.size() < 5) {
      const auto logits = engine.next_logits(tokens);
      tokens.push_back(static_cast<std::int32_t>(std::ranges::max_element(logits) - logits.begin()));
    }
    return tokens == std::vector{3, 4, 5, 6, 7};
  }

  bool notices_nan(Engine& engine) {
    weights_.at(graph_.size(TensorKind::trained) - 1) = std::nanf("");
    try {
      unit(engine, Rule::local, 1);
    } catch (const NotFinite&) {
      return true;
    }
    return false;
  }

  void expect(bool holds, const char* claim) {
    std::cout << (holds ? "  ok    " : "  FAIL  ") << claim << '\n';
    passed_ = passed_ && holds;
  }

  Graph graph_;
  Values weights_;
  bool passed_ = true;
};

}  // namespace
}  // namespace potluck

int main(int count, char** arguments) try {
  using namespace potluck;
  const auto device = count > 1 && std::string_view(arguments[1]) == "cuda" ? Device::cuda : Device::cpu;
  bool passed = true;
  for (const auto& model : models()) {
    for (const auto precision : {Precision::float32, Precision::bfloat16})
      passed &= SelfTest(model).run(device, precision);
  }
  return passed ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
