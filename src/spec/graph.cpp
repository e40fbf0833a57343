#include "spec/graph.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "spec/batch.h"

namespace potluck {
namespace {

std::int64_t views_of(const Graph& graph) { return graph.model.task == Task::swav ? swav_views : 1; }

std::int64_t values_in(const Layer& layer) { return layer.shape.channels * layer.shape.places(); }

// How many times a sample runs one of the layer's experts on this machine.
std::int64_t expert_runs(const Graph& graph, const Layer& layer) {
  if (!layer.expert || graph.model.hosted) return 0;
  const bool by_token = layer.expert->layers.front().shape.form == Shape::Form::row;
  return layer.spec.top * (by_token ? layer.shape.places() : 1);
}

std::int64_t kept_by_itself(const Graph& graph, const Layer& layer) {
  const auto places = layer.shape.places();
  std::int64_t copies = layer.spec.kind == LayerKind::lstm ? 8 : 1;
  if (layer.spec.kind == LayerKind::multiply) copies = std::ssize(layer.inputs) - 1;
  if (layer.expert) copies = 3 * std::int64_t{layer.spec.top};
  // Attention turns its queries and keys, and repeats grouped keys and values.
  if (layer.spec.rotary || layer.spec.kv_heads < layer.spec.heads) copies = 4;
  const auto scores = places <= longest_plain_attention ? 2 * places * places * layer.spec.heads : 0;
  return places * (copies * layer.shape.channels + (layer.adapter ? graph.model.lora.rank : 0)) + scores;
}

std::int64_t kept_by(const Graph& graph, const Layer& layer) {
  auto kept = kept_by_itself(graph, layer);
  if (!layer.expert) return kept;
  for (const auto& own : layer.expert->layers) kept += expert_runs(graph, layer) * kept_by_itself(*layer.expert, own);
  return kept;
}

double flops_of(const Graph& graph, const Layer& layer) {
  const auto kind = layer.spec.kind;
  const auto places = static_cast<double>(layer.shape.places());
  double flops = 0;
  // A frozen matrix needs no gradient of its own.
  const auto use = [&](std::size_t index) {
    const auto& parameter = graph.parameters[index];
    flops += (parameter.kind == TensorKind::frozen ? 4 : 6) * places * static_cast<double>(parameter.size());
  };
  if (kind == LayerKind::linear || kind == LayerKind::convolution || kind == LayerKind::lstm || layer.expert)
    use(layer.weight.value_or(0));
  if (kind == LayerKind::lstm) use(layer.more.front());
  if (kind == LayerKind::attention) flops += 12 * places * places * static_cast<double>(layer.shape.channels);
  return flops;
}

// The logits in 32 bits, their softmax and its gradient.
constexpr std::int64_t copies_in_loss = 3;

// Nothing tells what a step of an `own` model takes, so estimates assume that it uses each weight so many times.
constexpr double uses_in_own_step = 1000;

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
  if (graph.model.family == Family::own) return 6 * uses_in_own_step * static_cast<double>(graph.size());
  double flops = 0;
  for (const auto& layer : graph.layers) {
    flops += flops_of(graph, layer);
    if (!layer.expert) continue;
    for (const auto& own : layer.expert->layers)
      flops += static_cast<double>(expert_runs(graph, layer)) * flops_of(*layer.expert, own);
  }
  return flops * static_cast<double>(views_of(graph));
}

std::uint64_t activations_per_sample(const Graph& graph) {
  auto count = copies_in_loss * values_in(graph.layers.back());
  for (const auto& layer : graph.layers) count += kept_by(graph, layer);
  return static_cast<std::uint64_t>(count * views_of(graph));
}

// The sum of what is kept at the points and of one stretch is least where the two are equal (Chen et al., 2016).
std::vector<std::size_t> recompute_points(const Graph& graph) {
  const auto last = graph.layers.size() - 1;
  std::vector<std::size_t> last_readers(last + 1);
  double total = 0;
  for (std::size_t i = 0; i < last; ++i) total += static_cast<double>(kept_by(graph, graph.layers[i]));
  for (std::size_t i = 0; i <= last; ++i) {
    for (const auto input : graph.layers[i].inputs) last_readers[input] = i;
  }
  std::vector<std::size_t> points;
  double since = 0;
  for (std::size_t i = 1, reach = last_readers[0]; i < graph.order.value_or(last); ++i) {
    const auto& layer = graph.layers[i];
    since += static_cast<double>(kept_by(graph, layer));
    const bool due = since * since >= total * static_cast<double>(values_in(layer));
    if (reach <= i && (due || layer.spec.kind == LayerKind::scored)) {
      points.push_back(i);
      since = 0;
    }
    reach = std::max(reach, last_readers[i]);
  }
  return points;
}

std::uint64_t recomputed_activations_per_sample(const Graph& graph) {
  const auto points = recompute_points(graph);
  std::int64_t at_points = 0;
  std::int64_t largest = 0;
  std::int64_t stretch = 0;
  for (std::size_t i = 0; i < graph.layers.size(); ++i) {
    stretch += kept_by(graph, graph.layers[i]);
    if (!std::ranges::binary_search(points, i)) continue;
    at_points += values_in(graph.layers[i]);
    largest = std::max(largest, std::exchange(stretch, 0));
  }
  const auto& output = graph.layers.back().shape;
  const bool in_pieces = !points.empty() && graph.layers[points.back()].spec.kind == LayerKind::scored;
  stretch += copies_in_loss * output.channels * std::min(output.places(), in_pieces ? 256 : output.places());
  return static_cast<std::uint64_t>((at_points + std::max(largest, stretch)) * views_of(graph));
}

}  // namespace potluck
