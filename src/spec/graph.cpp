#include "spec/graph.h"

#include <utility>

namespace potluck {

std::uint64_t Parameter::size() const {
  std::uint64_t count = 1;
  for (const auto side : shape) count *= static_cast<std::uint64_t>(side);
  return count;
}

std::size_t Graph::add(Parameter parameter) {
  parameters.push_back(std::move(parameter));
  return parameters.size() - 1;
}

std::size_t Graph::add(Layer layer) {
  layers.push_back(std::move(layer));
  return layers.size() - 1;
}

void Graph::lay_out() {
  std::uint64_t offset = 0;
  for (const auto kind : {TensorKind::trained, TensorKind::statistic, TensorKind::frozen}) {
    for (auto& parameter : parameters) {
      if (parameter.kind == kind) parameter.offset = std::exchange(offset, offset + parameter.size());
    }
  }
}

std::uint64_t Graph::size() const {
  return size(TensorKind::trained) + size(TensorKind::statistic) + size(TensorKind::frozen);
}

std::uint64_t Graph::size(TensorKind kind) const {
  std::uint64_t count = 0;
  for (const auto& parameter : parameters) count += parameter.kind == kind ? parameter.size() : 0;
  return count;
}

double flops_per_token(const Graph& graph) {
  double products = 0;
  for (const auto& layer : graph.layers) {
    if (layer.kind == LayerKind::linear)
      products += static_cast<double>(graph.parameters[layer.weight.value_or(0)].size());
    if (layer.kind == LayerKind::causal_attention) products += 2 * static_cast<double>(graph.context * layer.width);
  }
  return 6 * products;
}

std::uint64_t activations_per_token(const Graph& graph) {
  std::int64_t count = 3 * graph.layers.back().width;  // the logits in 32 bits, their softmax and its gradient
  for (const auto& layer : graph.layers) count += layer.width + 2 * layer.heads * graph.context;
  return static_cast<std::uint64_t>(count);
}

}  // namespace potluck
