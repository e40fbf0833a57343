// A graph's layers as libtorch operations.
#pragma once

#include <ATen/core/Tensor.h>

#include "spec/graph.h"

namespace potluck {

using Tensors = std::vector<at::Tensor>;

// Each parameter's part of a flat array. An array that ends before a parameter gives it an undefined tensor.
Tensors views_of(const Graph& graph, const at::Tensor& flat);

// (B, T) -> (B, T, V). Matrix products run in `products`; the residual stream, norms and logits stay in 32 bits.
at::Tensor forward(const Graph& graph, const Tensors& parameters, const at::Tensor& tokens, at::ScalarType products);

}  // namespace potluck
