#include "spec/builder.h"

#include <cmath>
#include <numbers>

namespace potluck {
namespace {

constexpr double table_deviation = 0.02;

Shape input_shape(const ModelSpec& model) {
  if (model.input == Input::own) return {};
  if (model.input == Input::text) return {.form = Shape::Form::ids, .height = model.context};
  if (model.input == Input::table) return {.channels = model.features};
  return {.form = Shape::Form::image, .channels = model.channels, .height = model.image, .width = model.image};
}

}  // namespace

// Every block adds twice to the residual stream, whose variance should not grow with depth.
double residual_deviation(const ModelSpec& model) { return transformer_deviation / std::sqrt(2.0 * model.layers); }

GraphBuilder::GraphBuilder(ModelSpec model) {
  graph_.layers.push_back({.shape = input_shape(model)});
  graph_.model = std::move(model);
}

GraphBuilder::GraphBuilder(ModelSpec model, const Shape& input) : GraphBuilder(std::move(model)) {
  graph_.layers.front().shape = input;
}

void GraphBuilder::refuse(const std::string& problem) const { throw BadModel(key_, problem); }

std::size_t GraphBuilder::add(LayerSpec spec, std::vector<std::size_t> inputs) {
  if (graph_.layers.size() >= limits::layers) {
    refuse("the model has more layers than the limit of " + std::to_string(limits::layers) + ". Repeat less.");
  }
  std::vector<Shape> shapes;
  shapes.reserve(inputs.size());
  for (const auto input : inputs) shapes.push_back(shape(input));
  Layer layer{.spec = std::move(spec), .inputs = std::move(inputs)};
  try {
    layer.shape = infer_shape(layer.spec, shapes);
  } catch (const std::invalid_argument& problem) {
    const auto kind = layer.spec.kind == LayerKind::scored ? "the output" : std::string(name_of(layer.spec.kind));
    refuse(kind + (layer.spec.name.empty() ? " " : " `" + layer.spec.name + "` ") + problem.what());
  }
  give_tensors(layer);
  graph_.layers.push_back(std::move(layer));
  return graph_.layers.size() - 1;
}

std::size_t GraphBuilder::linear(std::string name, std::size_t x, std::uint32_t width, bool bias, double deviation) {
  return add({.kind = LayerKind::linear, .name = std::move(name), .width = width, .bias = bias, .deviation = deviation},
             x);
}

std::size_t GraphBuilder::activation(std::size_t x) {
  constexpr std::array kinds{LayerKind::relu, LayerKind::gelu, LayerKind::gelu_tanh, LayerKind::silu, LayerKind::tanh};
  static_assert(kinds.size() == names_of(Activation{}).size());
  return add({.kind = kinds.at(static_cast<std::size_t>(model().activation))}, x);
}

std::size_t GraphBuilder::dropout(std::size_t x) {
  return model().dropout > 0 ? add({.kind = LayerKind::dropout, .rate = model().dropout}, x) : x;
}

std::size_t GraphBuilder::parameter(Parameter wanted) {
  if (const auto found = named_.find(wanted.name); found != named_.end()) {
    if (graph_.parameters[found->second].shape == wanted.shape) return found->second;
    refuse("two layers share " + wanted.name + ", but need it in different shapes.");
  }
  double size = 1;  // in floating point, as the sides' product may overflow
  for (const auto side : wanted.shape) size *= static_cast<double>(side);
  if (static_cast<double>(size_) + size > limits::parameters) {
    refuse("the model has more parameters than the limit of 4,000,000,000. Lower `width`, or use fewer layers.");
  }
  size_ += wanted.size();
  wanted.part = part_;
  named_[wanted.name] = graph_.parameters.size();
  graph_.parameters.push_back(std::move(wanted));
  return graph_.parameters.size() - 1;
}

std::size_t GraphBuilder::matrix(const LayerSpec& spec, std::vector<std::int64_t> shape, TensorRole role,
                                 double deviation) {
  const auto name = (spec.tie.empty() ? spec.name : spec.tie) + ".weight";
  if (!spec.tie.empty() && !named_.contains(name)) refuse("`tie` names no earlier layer with a weight: " + spec.tie);
  return parameter({.name = name,
                    .shape = std::move(shape),
                    .role = role,
                    .initial_deviation = static_cast<float>(spec.deviation > 0 ? spec.deviation : deviation)});
}

std::size_t GraphBuilder::vector(const std::string& name, std::int64_t size, float mean) {
  return parameter({.name = name, .shape = {size}, .initial_mean = mean});
}

void GraphBuilder::give_tensors(Layer& layer) {
  const auto& spec = layer.spec;
  const auto in = shape(layer.inputs.front()).channels;
  const auto out = layer.shape.channels;
  const auto spread = [](std::int64_t inputs) { return 1 / std::sqrt(static_cast<double>(inputs)); };
  const auto table = [&](std::int64_t rows) {
    return matrix(spec, {rows, out}, TensorRole::embedding, table_deviation);
  };
  // An output layer's rows are looked up by class, much as an embedding's are, and Muon does not suit them.
  const auto role = part_ == TensorPart::head ? TensorRole::embedding : TensorRole::hidden_matrix;
  const std::int64_t kernel = spec.kernel;
  switch (spec.kind) {
    case LayerKind::embedding:
      layer.weight = table(model().vocabulary);
      return;
    case LayerKind::positions:
      layer.weight = table(model().positions);
      return;
    case LayerKind::segments:
      layer.weight = table(2);
      return;
    case LayerKind::linear:
      layer.weight = matrix(spec, {out, in}, role, spread(in));
      break;
    case LayerKind::convolution:
      layer.weight = matrix(spec, {out, in, kernel, kernel}, role, std::numbers::sqrt2 * spread(in * kernel * kernel));
      break;
    case LayerKind::lstm:
      layer.weight = matrix(spec, {4 * out, in}, role, spread(in));
      layer.more = {matrix({.name = spec.name + ".recurrent"}, {4 * out, out}, role, spread(out))};
      layer.bias = vector(spec.name + ".bias", 4 * out, 0);
      return;
    case LayerKind::batch_norm:
      layer.more = {vector(spec.name + ".running_mean", out, 0), vector(spec.name + ".running_var", out, 1)};
      for (const auto index : layer.more) graph_.parameters[index].kind = TensorKind::statistic;
      [[fallthrough]];
    case LayerKind::layer_norm:
    case LayerKind::rms_norm:
      layer.weight = vector(spec.name + ".weight", out, 1);
      break;
    default:
      return;
  }
  if (spec.bias.value_or(spec.kind != LayerKind::rms_norm)) layer.bias = vector(spec.name + ".bias", out, 0);
}

Graph GraphBuilder::finish() && {
  apply_tuning(graph_);
  graph_.lay_out();
  return std::move(graph_);
}

}  // namespace potluck
