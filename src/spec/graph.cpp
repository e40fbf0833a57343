#include "spec/graph.h"

#include <utility>

#include "spec/batch.h"

namespace potluck {
namespace {

std::int64_t views_of(const Graph& graph) { return graph.model.task == Task::swav ? swav_views : 1; }

}  // namespace

std::uint64_t Parameter::size() const {
  std::uint64_t count = 1;
  for (const auto side : shape) count *= static_cast<std::uint64_t>(side);
  return count;
}

void Graph::lay_out() {
  std::uint64_t offset = 0;
  for (const auto kind : {TensorKind::trained, TensorKind::statistic, TensorKind::frozen}) {
    for (auto& parameter : parameters) {
      if (parameter.kind == kind) parameter.offset = std::exchange(offset, offset + parameter.size());
    }
  }
}

std::uint64_t Graph::size() const { return moving_size() + size(TensorKind::frozen); }

std::uint64_t Graph::moving_size() const { return size(TensorKind::trained) + size(TensorKind::statistic); }

std::uint64_t Graph::size(TensorKind kind) const {
  std::uint64_t count = 0;
  for (const auto& parameter : parameters) count += parameter.kind == kind ? parameter.size() : 0;
  return count;
}

double flops_per_sample(const Graph& graph) {
  double flops = 0;
  for (const auto& layer : graph.layers) {
    const auto kind = layer.spec.kind;
    const auto places = static_cast<double>(layer.shape.places());
    // A frozen matrix needs no gradient of its own.
    const auto use = [&](std::size_t index) {
      const auto& parameter = graph.parameters[index];
      flops += (parameter.kind == TensorKind::frozen ? 4 : 6) * places * static_cast<double>(parameter.size());
    };
    if (kind == LayerKind::linear || kind == LayerKind::convolution || kind == LayerKind::lstm)
      use(layer.weight.value_or(0));
    if (kind == LayerKind::lstm) use(layer.more.front());
    if (kind == LayerKind::attention) flops += 12 * places * places * static_cast<double>(layer.shape.channels);
  }
  return flops * static_cast<double>(views_of(graph));
}

std::uint64_t activations_per_sample(const Graph& graph) {
  const auto& last = graph.layers.back().shape;
  auto count = 3 * last.channels * last.places();  // the logits in 32 bits, their softmax and its gradient
  for (const auto& layer : graph.layers) {
    const auto places = layer.shape.places();
    std::int64_t copies = layer.spec.kind == LayerKind::lstm ? 8 : 1;
    if (layer.spec.kind == LayerKind::multiply) copies = std::ssize(layer.inputs) - 1;
    // Attention turns its queries and keys, and repeats grouped keys and values.
    if (layer.spec.rotary || layer.spec.kv_heads < layer.spec.heads) copies = 4;
    count += places * (copies * layer.shape.channels + (layer.adapter ? graph.model.lora.rank : 0));
    if (places <= longest_plain_attention) count += 2 * places * places * layer.spec.heads;
  }
  return static_cast<std::uint64_t>(count * views_of(graph));
}

}  // namespace potluck
