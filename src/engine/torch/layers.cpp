#include "engine/torch/layers.h"

#include <ATen/ops/baddbmm.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/full.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#include <cmath>

namespace potluck {
namespace {

// Each of (B, H, T, D). On a processor in bfloat16, plain products are several times faster than the fused kernel.
at::Tensor attend(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values) {
  if (!queries.is_cpu() || queries.scalar_type() == at::kFloat) {
    return at::scaled_dot_product_attention(queries, keys, values, {}, 0.0, /*is_causal=*/true);
  }
  const auto length = queries.size(2);
  const auto future = at::full({length, length}, -std::numeric_limits<float>::infinity(), queries.options()).triu(1);
  const auto scale = 1 / std::sqrt(static_cast<double>(queries.size(3)));
  const auto scores = at::baddbmm(future, queries.flatten(0, 1), keys.flatten(0, 1).mT(), 1, scale);
  return scores.softmax(-1).bmm(values.flatten(0, 1)).view(queries.sizes());
}

at::Tensor causal_attention(const at::Tensor& x, std::int64_t heads) {
  const auto parts = x.view({x.size(0), x.size(1), 3, heads, -1}).permute({2, 0, 3, 1, 4}).unbind(0);
  return attend(parts[0], parts[1], parts[2]).transpose(1, 2).flatten(2);
}

at::Tensor run_layer(const Layer& layer, const Tensors& inputs, const Tensors& parameters, at::ScalarType products) {
  const auto weight = layer.weight ? parameters[*layer.weight] : at::Tensor();
  const auto bias = layer.bias ? parameters[*layer.bias] : at::Tensor();
  const auto& x = inputs.front();
  switch (layer.kind) {
    case LayerKind::tokens:
      return x;
    case LayerKind::embedding:
      return at::embedding(weight, x);
    case LayerKind::add_positions:
      return x.add(weight.narrow(0, 0, x.size(1)));
    case LayerKind::layer_norm:
      return at::layer_norm(x.to(at::kFloat), {layer.width}, weight, bias, layer.epsilon);
    case LayerKind::linear:
      return at::linear(x.to(products), weight.to(products), bias.defined() ? bias.to(products) : bias);
    case LayerKind::causal_attention:
      return causal_attention(x, layer.heads);
    case LayerKind::gelu:
      return at::gelu(x);
    case LayerKind::add:
      return x.add(inputs.at(1));
  }
  throw std::logic_error("a layer of unknown kind");
}

}  // namespace

Tensors views_of(const Graph& graph, const at::Tensor& flat) {
  Tensors views;
  for (const auto& parameter : graph.parameters) {
    const auto offset = static_cast<std::int64_t>(parameter.offset);
    const auto size = static_cast<std::int64_t>(parameter.size());
    views.push_back(offset < flat.numel() ? flat.narrow(0, offset, size).view(parameter.shape) : at::Tensor());
  }
  return views;
}

at::Tensor forward(const Graph& graph, const Tensors& parameters, const at::Tensor& tokens, at::ScalarType products) {
  std::vector<std::size_t> readers(graph.layers.size());
  for (const auto& layer : graph.layers) {
    for (const auto input : layer.inputs) ++readers[input];
  }
  Tensors outputs;
  for (const auto& layer : graph.layers) {
    Tensors inputs = layer.kind == LayerKind::tokens ? Tensors{tokens} : Tensors{};
    for (const auto input : layer.inputs) {
      inputs.push_back(outputs[input]);
      // Frees what the backward pass has no use for.
      if (--readers[input] == 0) outputs[input].reset();
    }
    outputs.push_back(run_layer(layer, inputs, parameters, products));
  }
  return outputs.back().to(at::kFloat);
}

}  // namespace potluck
