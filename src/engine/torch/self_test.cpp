// Checks and times the engine on every family, with nothing but libtorch: potluck-engine-test [cpu|cuda|mps]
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
  // No size is a whole number of vectors or tiles, and attention takes more than one block.
  const ModelSpec odd{.layers = 2,
                      .width = 54,
                      .activation = Activation::gelu_tanh,
                      .dropout = 0.1,
                      .context = 101,
                      .heads = 2,
                      .hidden = 75,
                      .bias = true,
                      .tied = false,
                      .vocabulary = words};
  auto adapted = llama;
  adapted.lora = {.rank = 7, .targets = {"layers.1"}};
  adapted.tied = false;
  adapted.new_head = true;
  return {{.vocabulary = words}, odd, llama, adapted, albert, lstm, resnet, swav, mlp};
}

Values draw_weights(const Graph& graph) {
  Values weights(graph.size());
  Random random(0, Stream::initial_weights);
  for (const auto& parameter : graph.parameters) {
    for (auto& weight : std::span(weights).subspan(parameter.offset, parameter.size())) {
      // Biases and adapters start as constants, which would hide mistakes in their use.
      const auto deviation = std::max(parameter.initial_deviation, 0.01F);
      weight = parameter.initial_mean + deviation * static_cast<float>(4 * random.fraction() - 2);
    }
  }
  return weights;
}

// In every other batch, some samples have no target and the rest lack some.
bool is_scored(std::uint32_t step, std::uint32_t sample, std::uint64_t place) {
  return step % 2 == 0 || (sample > 3 && place % 3 > 0);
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

        batch.targets.push_back(is_scored(step, sample, i) ? static_cast<std::int32_t>((first + i + 1) % words)
                                                           : no_target);
      } else {
        batch.values.push_back(static_cast<float>(random.fraction() + (i % classes == first ? 1 : -1)));
      }
    }
    if (!text || graph.order) batch.labels.push_back(static_cast<std::int32_t>(text ? first % 2 : first));
  }
  return batch;
}

double length_of(std::span<const float> values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

double relative_distance(std::span<const float> a, std::span<const float> b) {
  double apart = 0;
  for (std::size_t i = 0; i < a.size(); ++i) apart += std::pow(a[i] - b[i], 2);
  return std::sqrt(apart) / length_of(b);
}

double samples_a_second(const auto& run_unit) {
  const auto start = std::chrono::steady_clock::now();
  run_unit();
  return steps * batch_samples / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

class SelfTest {
 public:
  SelfTest(const ModelSpec& model, Device device, Precision precision)
      : graph_(build_graph(model)),
        weights_(draw_weights(graph_)),
        options_{.device = device, .precision = precision},
        engine_(make(options_)),
        plain_(
            make_torch_engine(graph_, {.device = Device::cpu, .precision = Precision::float32}, KernelChoice::plain)),
        // Rounding moves a ReLU or a pool's choice across its edge, so those models' gradients differ more.
        smooth_(graph_.model.activation != Activation::relu),
        rounding_(smooth_ ? 0.03 : 0.25),
        tolerance_(precision == Precision::float32 ? 1e-4 : rounding_) {}

  bool run() {
    std::cout << name_of(graph_.model.family) << " on " << engine_->arithmetic().device << ", "
              << name_of(options_.precision) << '\n';
    check_gradients();
    // Where 16 bits are only emulated, the rest would take many minutes.
    const auto native = make({.device = options_.device})->arithmetic().precision;
    if (options_.device == Device::cpu && options_.precision != Precision::float32 && native != options_.precision) {
      return passed_;
    }
    if (smooth_) check_optimizers();
    check_learning();
    check_ways_to_split();  // late, as libtorch keeps its threads
    expect(notices_nan(*engine_), "NaN is noticed");
    return passed_;
  }

 private:
  std::unique_ptr<Engine> make(const EngineOptions& options) const {
    return make_torch_engine(graph_, options, KernelChoice::own);
  }

  void check_gradients() {
    const auto found = unit(*engine_, {.rule = Rule::sync});
    const auto wanted = unit(*plain_, {.rule = Rule::sync});
    expect(relative_distance(found, wanted) < tolerance_, "gradients match 32 bits on the processor");
    if (options_.precision == Precision::float16 && graph_.model.family == Family::llama) check_overflow();
    if (options_.precision != Precision::float32) return;
    const auto matches = [&](const Parameter& parameter) {
      if (parameter.kind == TensorKind::frozen) return true;
      const auto part = [&](const Values& all) { return std::span(all).subspan(parameter.offset, parameter.size()); };
      // A key's bias has no gradient but rounding.
      return length_of(part(wanted)) < 1e-6 || relative_distance(part(found), part(wanted)) < 30 * tolerance_;
    };
    expect(std::ranges::all_of(graph_.parameters, matches), "so does each tensor's");
    const auto device = make_torch_engine(graph_, options_, KernelChoice::plain);
    const auto all = unit(*device, {.rule = Rule::sync});
    expect(keeps_largest(unit(*device, {.rule = Rule::sync, .keep = 100}), all, 100), "a device selects the largest");
  }

  // One target alone, behind a last norm of large weights, has a gradient that overflows at the first scale.
  void check_overflow() {
    auto weights = weights_;
    const auto& norm = graph_.parameters[graph_.layers[graph_.layers.size() - 3].weight.value_or(0)];
    std::ranges::fill(std::span(weights).subspan(norm.offset, norm.size()), 8.0F);
    auto batch = easy_batch(graph_, 0);
    std::fill(batch.targets.begin() + 1, batch.targets.end(), no_target);
    int tries = 0;
    const auto gradient = [&](Engine& engine) {
      Values result(weights.size());
      engine.load(weights);
      engine.run_unit(
          {.rule = Rule::sync, .batch = batch_samples},
          [&](std::uint32_t) {
            ++tries;
            return batch;
          },
          result);
      return result;
    };
    const auto distance = relative_distance(gradient(*engine_), gradient(*plain_));
    expect(tries > 2 && distance < tolerance_, "an overflow is redone at a lower scale");
  }

  void check_ways_to_split() {
    const UnitTask task{.rule = Rule::sync, .steps = 2};
    const auto with = [&](std::uint32_t micro_batch, std::uint32_t threads, bool recompute) {
      return unit(*make({options_.device, options_.precision, threads, micro_batch, recompute}), task);
    };
    const auto usual = unit(*engine_, task);
    expect(relative_distance(with(0, 1, true), usual) < tolerance_ / 3, "recomputing gives the same gradient");
    if (graph_.size(TensorKind::statistic) > 0) return;
    const auto whole = unit(*plain_, task);
    expect(relative_distance(with(5, 1, false), whole) < tolerance_, "so does a batch that is split");
    expect(relative_distance(with(0, 3, false), whole) < tolerance_, "and one on three threads");
  }

  // All but SGD scale up what rounding leaves of a gradient that should be 0.
  void check_optimizers() {
    const auto tolerance = options_.precision == Precision::float32 ? 5e-3 : 0.25;
    for (const auto kind : {OptimizerKind::muon, OptimizerKind::adamw, OptimizerKind::lamb, OptimizerKind::sgd}) {
      const UnitTask task{.optimizer = {.kind = kind}, .steps = 3, .masked = kind == OptimizerKind::adamw};
      expect(relative_distance(unit(*engine_, task), unit(*plain_, task)) < tolerance,
             std::string(name_of(kind)) + " takes the same steps");
    }
  }

  void check_learning() {
    auto weights = unit(*engine_, {.steps = steps});
    const auto speed =
        samples_a_second([&] { expect(unit(*engine_, {.steps = steps}) == weights, "a unit repeats bit for bit"); });
    std::cout << "        " << std::lround(speed) << " samples a second\n";
    std::ranges::transform(weights, weights_, weights.begin(), std::plus());
    engine_->load(weights);
    const auto batch = easy_batch(graph_, steps);
    const auto score = engine_->evaluate(batch);
    expect(has_accuracy(graph_.model.task) ? score.accuracy() > 0.9 : score.loss() < plain_->evaluate(batch).loss(),
           "a unit learns");
    const auto split = make({.device = options_.device, .micro_batch = 5});
    split->load(weights);
    expect(std::abs(split->evaluate(batch).loss() - score.loss()) < 1e-4, "a batch that is split has the same loss");
    if (graph_.model.task == Task::next_token) expect(goes_on_counting(*engine_), "generation goes on counting");
  }

  Values unit(Engine& engine, UnitTask task) const {
    Values result(weights_.size());
    for (std::size_t i = 0; task.masked && i < graph_.moving_size(); i += 2) result[i] = 1;
    task.optimizer.learning_rate = 0.01;
    task.batch = batch_samples;
    task.total_steps = task.steps;
    engine.load(weights_);
    engine.run_unit(task, [&](std::uint32_t step) { return easy_batch(graph_, step); }, result);
    return result;
  }

  bool keeps_largest(const Values& kept, const Values& all, std::int64_t keep) const {
    constexpr std::size_t chunk = 4096;
    auto wanted = all;
    for (std::size_t first = 0; first + chunk <= graph_.size(TensorKind::trained); first += chunk) {
      const auto values = std::span(wanted).subspan(first, chunk);
      Values sizes(chunk);
      std::ranges::transform(values, sizes.begin(), [](float value) { return std::abs(value); });
      std::ranges::nth_element(sizes, sizes.end() - keep);
      std::ranges::replace_if(values, [&](float value) { return std::abs(value) < sizes[chunk - keep]; }, 0.0F);
    }
    return kept == wanted;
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
      unit(engine, {});
    } catch (const NotFinite&) {
      return true;
    }
    return false;
  }

  void expect(bool holds, std::string_view claim) {
    std::cout << (holds ? "  ok    " : "  FAIL  ") << claim << '\n';
    passed_ = passed_ && holds;
  }

  Graph graph_;
  Values weights_;
  EngineOptions options_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Engine> plain_;
  bool smooth_;
  double rounding_;
  double tolerance_;
  bool passed_ = true;
};

}  // namespace
}  // namespace potluck

int main(int count, char** arguments) try {
  using namespace potluck;
  auto device = Device::cpu;
  for (const auto each : {Device::cuda, Device::mps}) {
    if (count > 1 && name_of(each) == arguments[1]) device = each;
  }
  bool passed = true;
  for (const auto& model : models()) {
    for (const auto precision : {Precision::float32, Precision::bfloat16, Precision::float16}) {
      passed &= SelfTest(model, device, precision).run();
    }
  }
  return passed ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
