// A layer of experts: its gate, its calls to the experts, here or on hosts, and their weighted mean.
#pragma once

#include "engine/torch/layers.h"

namespace potluck {

at::Tensor run_mixture(const Graph& graph, std::size_t index, const at::Tensor& input, const Pass& pass);

// Flat values as a tensor of so many inputs of that shape. A sequence may have any length.
at::Tensor shaped_as(const Shape& shape, std::int64_t rows, const at::Tensor& values);

}  // namespace potluck
