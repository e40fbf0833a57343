// A campaign's model as others load it: with its adapters merged, and with nothing frozen.
#pragma once

#include "spec/graph.h"
#include "weights/safetensors.h"

namespace potluck {

ModelSpec untuned(ModelSpec model);

// W (outputs, inputs) += alpha / rank × B (outputs, rank) A (rank, inputs)
void add_adapter(const Lora& lora, std::span<const float> a, std::span<const float> b, std::span<float> matrix);

// By the index of the matrix that each adapts.
std::map<std::size_t, Adapter> adapters_of(const Graph& graph);

enum class Matrices { outputs_first, as_in_transformers };

// Every parameter but the adapters, and zeros for what transformers has and the model goes without. The arguments must
// outlive it.
std::vector<LazyTensor> merged_tensors(const Graph& graph, std::span<const float> weights, Matrices matrices);

}  // namespace potluck
