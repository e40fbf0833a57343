#include "spec/experts.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "spec/builder.h"

namespace potluck {
namespace {

constexpr std::uint32_t usual_top = 2;
constexpr double usual_balance = 0.01;

std::size_t values_of(const Shape& shape, std::uint32_t tokens) {
  return shape.channels * (shape.form == Shape::Form::sequence ? tokens : shape.places());
}

// In floating point, as the product may overflow.
double points_of(const LayerSpec& spec) {
  return std::accumulate(spec.grid.begin(), spec.grid.end(), 1.0, std::multiplies());
}

}  // namespace

std::size_t ExpertLayer::input_values(std::uint32_t tokens) const {
  return values_of(expert->layers.front().shape, tokens);
}

std::size_t ExpertLayer::output_values(std::uint32_t tokens) const {
  return values_of(expert->layers.back().shape, tokens);
}

ExpertLayers::ExpertLayers(const Graph& graph) {
  for (std::uint32_t i = 0; i < graph.layers.size(); ++i) {
    const auto& layer = graph.layers[i];
    if (layer.expert) layers_.push_back({i, count(), static_cast<std::uint32_t>(points_of(layer.spec)), layer.expert});
  }
}

const ExpertLayer& ExpertLayers::of(std::uint32_t number) const {
  return *std::prev(std::ranges::upper_bound(layers_, number, {}, &ExpertLayer::first));
}

std::uint64_t ExpertLayers::offset_in(const Graph& whole, std::uint32_t number) const {
  const auto& layer = of(number);
  const auto tensor = whole.layers[layer.index].more.at((number - layer.first) * layer.expert->parameters.size());
  return whole.parameters[tensor].offset;
}

std::size_t GraphBuilder::add_experts(LayerSpec spec, std::size_t x, Graph expert) {
  if (spec.top == 0) spec.top = usual_top;
  spec.balance = spec.balance.value_or(usual_balance);
  const auto points = points_of(spec);
  // One alone would have all the weight, and its gate would learn nothing.
  if (spec.top < 2 || points < spec.top) refuse("`top` must be at least 2, and at most the number of experts.");
  if (ExpertLayers(graph_).count() + points > most_experts)
    refuse("the model has more experts than the limit of 4096.");
  if (named_.contains(spec.name + ".weight")) refuse("experts cannot be within a `shared` repeat.");
  Layer layer{.spec = spec, .inputs = {x}, .shape = expert.layers.back().shape};
  if (shape(x).form == Shape::Form::sequence) {
    if (layer.shape.form != expert.layers.front().shape.form) refuse("an expert must yield a vector for each token.");
    layer.shape = {.form = Shape::Form::sequence, .channels = layer.shape.channels, .height = shape(x).height};
  }
  const auto in = shape(x).channels;
  // Its rows are looked up by place on the grid, and Muon does not suit them.
  layer.weight = matrix(spec, {std::accumulate(spec.grid.begin(), spec.grid.end(), std::int64_t{0}), in},
                        TensorRole::embedding, 1 / std::sqrt(static_cast<double>(in)));
  for (int number = 0; number < points && !model().hosted; ++number) {
    for (auto tensor : expert.parameters) {
      tensor.name = spec.name + ".experts." + std::to_string(number) + "." + tensor.name;
      layer.more.push_back(parameter(std::move(tensor)));
    }
  }
  layer.expert = std::make_shared<const Graph>(std::move(expert));
  graph_.layers.push_back(std::move(layer));
  return graph_.layers.size() - 1;
}

}  // namespace potluck
