// A graph's layers as libtorch operations.
#pragma once

#include <ATen/core/Tensor.h>

#include "engine/dropout.h"
#include "engine/expert_task.h"
#include "spec/graph.h"

namespace potluck {

using Tensors = std::vector<at::Tensor>;

// Each parameter's part of a flat array. An array that ends before a parameter gives it an undefined tensor.
Tensors views_of(const Graph& graph, const at::Tensor& flat);

// What earlier tokens left in each layer: attention's keys and values, or an LSTM's output and cell.
struct Memory {
  std::int64_t tokens = 0;
  std::vector<std::array<at::Tensor, 2>> layers;
};

// One run through a graph. Matrix products run in `products`; norms of sequences and the outputs stay in 32 bits.
struct Pass {
  Tensors parameters;  // a frozen matrix may be in `products` already
  at::ScalarType products = at::kFloat;
  bool fast = false;  // with the kernels of fast.h
  std::optional<Chance> training;
  at::Tensor input;
  at::Tensor segments;  // (B, T), under the task `masked`
  at::Tensor scored;    // (N): the places among B × T whose logits are wanted; all if undefined
  Memory* memory = nullptr;
  const ExpertSource* experts = nullptr;  // where they are hosted
  double loss_weight = 0;  // of these samples' mean loss in the gradient, and so of any loss that a layer adds
};

struct Outputs {
  at::Tensor logits;  // (N, outputs)
  at::Tensor order;   // (B, 2), in an ALBERT
};

// From `x`, the output of layer `start`, to layer `last`. No layer after `start` may read one before it. The `logits`
// are that last layer's output, in whatever precision it has.
Outputs forward_from(const Graph& graph, const Pass& pass, std::size_t start, at::Tensor x, std::size_t last);

Outputs forward(const Graph& graph, const Pass& pass);

}  // namespace potluck
