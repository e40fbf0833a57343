#include "unit/reference_units.h"

#include "base/random.h"
#include "weights/flat.h"

namespace potluck {
namespace {

constexpr std::uint32_t reference_classes = 5;
constexpr std::uint32_t reference_vocabulary = 19;
constexpr std::uint32_t reference_context = 7;

float draw(Random& random) { return static_cast<float>(2 * random.fraction() - 1); }

ModelSpec text_model(Family family) {
  auto model = default_model(family);
  model.layers = 2;
  model.width = 16;
  model.heads = 4;
  model.context = reference_context;
  model.vocabulary = reference_vocabulary;
  return model;
}

ModelSpec table_model(Task task, Activation activation) {
  auto model = default_model(Family::mlp);
  model.task = task;
  model.activation = activation;
  model.layers = 2;
  model.width = 12;
  model.features = 9;
  model.outputs = task == Task::regress ? 1 : reference_classes;
  return model;
}

ModelSpec image_model(Family family, Task task, std::vector<LayerSpec> layers = {}) {
  auto model = default_model(family);
  model.input = Input::images;
  model.task = task;
  model.image = family == Family::resnet ? 20 : 12;
  model.channels = 2;
  model.outputs = task == Task::swav ? 0 : reference_classes;
  model.graph = std::move(layers);
  if (family != Family::resnet) return model;
  model.width = model.projection = model.prototypes = 8;
  model.blocks = {1, 1};
  model.widths = {8, 12};
  return model;
}

ModelSpec with(ModelSpec model, const std::function<void(ModelSpec&)>& change) {
  change(model);
  return model;
}

std::vector<std::pair<std::string, ModelSpec>> written_models() {
  using enum LayerKind;
  const auto image = [](std::vector<LayerSpec> layers) {
    return image_model(Family::graph, Task::classify, std::move(layers));
  };
  const auto recurrent = with(text_model(Family::graph), [](ModelSpec& model) {
    model.input = Input::text;
    model.task = Task::next_token;
    model.graph = {{.kind = embedding, .width = 8}, {.kind = lstm, .width = 6}, {.kind = linear}};
  });
  return {{"convolutions", image({{.kind = convolution, .width = 4, .kernel = 3, .padding = 1},
                                  {.kind = relu},
                                  {.kind = max_pool, .kernel = 2, .stride = 2},
                                  {.kind = convolution, .width = 3, .kernel = 3, .padding = 0},
                                  {.kind = sigmoid},
                                  {.kind = average_pool, .kernel = 2, .stride = 2},
                                  {.kind = flatten},
                                  {.kind = linear}})},
          {"strides", image({{.kind = convolution, .width = 4, .kernel = 3, .stride = 2, .padding = 1},
                             {.kind = tanh},
                             {.kind = convolution, .width = 3, .bias = false, .kernel = 3, .stride = 2, .padding = 0},
                             {.kind = flatten},
                             {.kind = linear, .bias = false}})},
          {"branches", image({{.kind = convolution, .name = "a", .width = 4, .kernel = 3},
                              {.kind = silu, .name = "b"},
                              {.kind = multiply, .name = "c", .inputs = {"a", "b"}},
                              {.kind = concatenate, .inputs = {"a", "c"}},
                              {.kind = dropout, .rate = 0.2},
                              {.kind = average_pool, .kernel = 3, .stride = 2, .padding = 1},
                              {.kind = global_pool},
                              {.kind = linear}})},
          {"lstm", recurrent}};
}

std::vector<std::pair<std::string, ModelSpec>> family_models() {
  const auto gpt2 = text_model(Family::gpt2);
  const auto llama = with(text_model(Family::llama), [](ModelSpec& model) { model.kv_heads = 2; });
  const auto dense = table_model(Task::classify, Activation::relu);
  return {{"dense", dense},
          {"regression", table_model(Task::regress, Activation::gelu_tanh)},
          {"frozen layers", with(table_model(Task::classify, Activation::silu),
                                 [](ModelSpec& model) { model.freeze = {"hidden.0.*"}; })},
          {"dense with dropout", with(dense, [](ModelSpec& model) { model.dropout = 0.3; })},
          {"resnet", image_model(Family::resnet, Task::classify)},
          {"swav", image_model(Family::resnet, Task::swav)},
          {"gpt2", gpt2},
          {"gpt2 with dropout", with(gpt2,
                                     [](ModelSpec& model) {
                                       model.dropout = 0.1;
                                       model.bias = true;
                                     })},
          {"llama", llama},
          {"llama with LoRA", with(llama, [](ModelSpec& model) { model.lora.rank = 2; })},
          {"albert", text_model(Family::albert)}};
}

}  // namespace

// Off their initial values, where zeros and ones would hide mistakes.
void ReferenceUnit::draw_weights(std::span<float> weights) const {
  draw_initial_weights(graph, 1, weights);
  Random random(2, Stream::initial_weights);
  for (auto& value : weights) value += 0.1F * draw(random);
}

void ReferenceUnit::draw_mask(std::span<float> result) const {
  Random random(task.seed, Stream::subsets);
  for (auto& value : result) value = static_cast<float>(random.below(2));
}

Batch ReferenceUnit::batch(std::uint32_t step) const {
  Random random(step, Stream::text);
  const auto below = [&](std::uint32_t bound) { return static_cast<std::int32_t>(random.below(bound)); };
  const auto& model = graph.model;
  const auto& input = graph.layers.front().shape;
  Batch batch{.samples = task.batch};
  for (std::uint32_t sample = 0; sample < task.batch; ++sample) {
    for (std::uint32_t place = 0; model.input == Input::text && place < reference_context; ++place) {
      batch.tokens.push_back(below(reference_vocabulary));
      batch.targets.push_back(place + sample % 2 < reference_context - 1 && below(4) > 0 ? below(reference_vocabulary)
                                                                                         : no_target);
      const auto segment = place + sample % 2 < reference_context
                               ? static_cast<std::int32_t>(2 * place / reference_context)
                               : padding_segment;
      if (model.task == Task::masked) batch.segments.push_back(segment);
    }
    const auto count = input.channels * input.places() * (model.task == Task::swav ? swav_views : 1);
    for (std::int64_t i = 0; model.input != Input::text && i < count; ++i) batch.values.push_back(draw(random));
    if (model.task == Task::masked) batch.labels.push_back(below(2));
    if (model.task == Task::classify) batch.labels.push_back(below(reference_classes));
    if (model.task == Task::regress) batch.answers.push_back(draw(random));
  }
  return batch;
}

std::vector<ReferenceUnit> reference_units() {
  const UnitTask gradient{.rule = Rule::sync, .seed = 7, .steps = 2, .batch = 6};
  auto models = family_models();
  models.append_range(written_models());
  std::vector<ReferenceUnit> units;
  units.reserve(models.size());
  for (const auto& [name, model] : models) units.push_back({name, build_graph(model), gradient});
  const auto dense = units.front().graph;
  auto masked = gradient;
  masked.masked = true;
  units.push_back({"a mask", dense, masked});
  using enum OptimizerKind;
  for (const auto kind : {muon, adamw, lamb, sgd}) {
    const UnitTask task{.optimizer = {.kind = kind, .learning_rate = 0.03, .clip = 0.5},
                        .seed = 7,
                        .steps = 4,
                        .batch = 16,
                        .first_step = 1,
                        .stride = 2,
                        .total_steps = 30,
                        .masked = kind == adamw};
    units.push_back({format_text("steps of {}", name_of(kind)), dense, task});
  }
  return units;
}

}  // namespace potluck
