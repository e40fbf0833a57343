#include "weights/merged.h"

#include "base/bulk.h"
#include "weights/layout.h"

namespace potluck {
namespace {

void add_zero_biases(const Graph& graph, std::vector<LazyTensor>& tensors) {
  for (const auto& layer : graph.layers) {
    const bool takes_one = layer.spec.kind == LayerKind::linear || layer.spec.kind == LayerKind::layer_norm;
    if (!takes_one || layer.bias || !layer.spec.name.starts_with(body_prefix(Family::gpt2))) continue;
    const auto size = layer.shape.channels;
    tensors.emplace_back(layer.spec.name + ".bias", Sides{size},
                         [size] { return std::vector<float>(static_cast<std::size_t>(size)); });
  }
}

// transformers reports a batch norm that lacks its count of batches, though it makes no use of it.
void add_batch_counts(const Graph& graph, std::vector<LazyTensor>& tensors) {
  for (const auto& layer : graph.layers) {
    if (layer.spec.kind != LayerKind::batch_norm) continue;
    tensors.emplace_back(layer.spec.name + ".num_batches_tracked", Sides(), [] { return std::vector<float>(1); });
  }
}

}  // namespace

std::map<std::size_t, Adapter> adapters_of(const Graph& graph) {
  std::map<std::size_t, Adapter> adapters;
  for (const auto& layer : graph.layers) {
    if (layer.adapter && layer.weight) adapters[*layer.weight] = *layer.adapter;
  }
  return adapters;
}

void add_adapter(const Lora& lora, std::span<const float> a, std::span<const float> b, std::span<float> matrix) {
  const std::size_t rank = lora.rank;
  const auto scale = static_cast<float>(lora.alpha / lora.rank);
  std::vector<float> change(a.size() / rank);
  for (std::size_t o = 0; o < b.size() / rank; ++o) {
    std::ranges::fill(change, 0);
    for (std::size_t r = 0; r < rank; ++r) {
      const auto factor = b[o * rank + r];
      for (std::size_t i = 0; i < change.size(); ++i) change[i] += factor * a[r * change.size() + i];
    }
    for (std::size_t i = 0; i < change.size(); ++i) matrix[o * change.size() + i] += scale * change[i];
  }
}

ModelSpec untuned(ModelSpec model) {
  model.freeze.clear();
  model.lora = {};
  model.new_head = false;
  return model;
}

std::vector<LazyTensor> merged_tensors(const Graph& graph, std::span<const float> weights, Matrices matrices) {
  const auto family = graph.model.family;
  const auto adapters = adapters_of(graph);
  std::vector<LazyTensor> tensors;
  for (std::size_t i = 0; i < graph.parameters.size(); ++i) {
    const auto& parameter = graph.parameters[i];
    if (parameter.part == TensorPart::adapter) continue;
    const auto adapter = adapters.contains(i) ? std::optional(adapters.at(i)) : std::nullopt;
    const bool turned = matrices == Matrices::as_in_transformers && stored_transposed(family, parameter);
    const auto stored = weights.empty() ? weights : weights.subspan(parameter.offset, parameter.size());
    const auto make = [&graph, &parameter, weights, stored, adapter, turned] {
      std::vector values(std::from_range, stored);
      let_go(stored);
      const auto of = [&](std::size_t at) {
        return weights.subspan(graph.parameters[at].offset, graph.parameters[at].size());
      };
      if (adapter) add_adapter(graph.model.lora, of(adapter->a), of(adapter->b), values);
      if (turned) transpose_rows(std::vector(values), static_cast<std::size_t>(parameter.shape[1]), 0, values);
      return values;
    };
    tensors.emplace_back(parameter.name, turned ? stored_shape(family, parameter) : parameter.shape, make,
                         adapter || turned ? std::span<const float>() : stored);
  }
  if (family == Family::gpt2) add_zero_biases(graph, tensors);
  if (family == Family::resnet) add_batch_counts(graph, tensors);
  return tensors;
}

}  // namespace potluck
