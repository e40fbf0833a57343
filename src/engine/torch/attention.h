// Attention, with rotary positions, grouped queries and a cache of keys and values.
#pragma once

#include "engine/torch/layers.h"

namespace potluck {

// (B, T, C) each, or side by side in one -> (B, T, C). `index` is the layer's place in the graph.
at::Tensor run_attention(const Graph& graph, std::size_t index, const Tensors& inputs, const Pass& pass);

}  // namespace potluck
