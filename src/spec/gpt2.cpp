// GPT-2 (Radford et al., 2019).
#include <cmath>

#include "spec/builder.h"

namespace potluck {
namespace {

constexpr double deviation = 0.02;

std::size_t norm(GraphBuilder& graph, const std::string& name, std::size_t x) {
  return graph.add({.kind = LayerKind::layer_norm, .name = name, .bias = graph.model().bias}, x);
}

std::size_t block(GraphBuilder& graph, const std::string& name, std::size_t x) {
  const auto& model = graph.model();
  // Every block adds twice to the residual stream, whose variance should not grow with depth.
  const auto residual = deviation / std::sqrt(2.0 * model.layers);
  auto y = graph.linear(name + ".attn.c_attn", norm(graph, name + ".ln_1", x), 3 * model.width, model.bias, deviation);
  y = graph.add({.kind = LayerKind::attention, .heads = model.heads}, y);
  y = graph.linear(name + ".attn.c_proj", y, model.width, model.bias, residual);
  x = graph.add({.kind = LayerKind::add}, {x, graph.dropout(y)});
  y = graph.linear(name + ".mlp.c_fc", norm(graph, name + ".ln_2", x), model.hidden, model.bias, deviation);
  y = graph.linear(name + ".mlp.c_proj", graph.activation(y), model.width, model.bias, residual);
  return graph.add({.kind = LayerKind::add}, {x, graph.dropout(y)});
}

}  // namespace

void build_gpt2(GraphBuilder& graph) {
  const auto& model = graph.model();
  auto x = graph.add({.kind = LayerKind::embedding, .name = "transformer.wte", .width = model.width}, 0);
  x = graph.dropout(graph.add({.kind = LayerKind::positions, .name = "transformer.wpe"}, x));
  for (std::uint32_t i = 0; i < model.layers; ++i) x = block(graph, "transformer.h." + std::to_string(i), x);
  add_word_head(graph, norm(graph, "transformer.ln_f", x), "transformer.wte");
}

}  // namespace potluck
