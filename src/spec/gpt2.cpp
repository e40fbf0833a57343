// GPT-2 (Radford et al., 2019).
#include "spec/builder.h"

namespace potluck {
namespace {

std::size_t gpt2_norm(GraphBuilder& graph, const std::string& name, std::size_t x) {
  return graph.add({.kind = LayerKind::layer_norm, .name = name, .bias = graph.model().bias}, x);
}

std::size_t gpt2_block(GraphBuilder& graph, const std::string& name, std::size_t x) {
  const auto& model = graph.model();
  const auto residual = residual_deviation(model);
  auto y = graph.linear(name + ".attn.c_attn", gpt2_norm(graph, name + ".ln_1", x), 3 * model.width, model.bias,
                        transformer_deviation);
  y = graph.add({.kind = LayerKind::attention, .heads = model.heads}, y);
  y = graph.linear(name + ".attn.c_proj", y, model.width, model.bias, residual);
  x = graph.add({.kind = LayerKind::add}, {x, graph.dropout(y)});
  y = graph.linear(name + ".mlp.c_fc", gpt2_norm(graph, name + ".ln_2", x), model.hidden, model.bias,
                   transformer_deviation);
  y = graph.linear(name + ".mlp.c_proj", graph.activation(y), model.width, model.bias, residual);
  return graph.add({.kind = LayerKind::add}, {x, graph.dropout(y)});
}

}  // namespace

void build_gpt2(GraphBuilder& graph) {
  const auto& model = graph.model();
  auto x = graph.add({.kind = LayerKind::embedding, .name = "transformer.wte", .width = model.width}, 0);
  x = graph.dropout(graph.add({.kind = LayerKind::positions, .name = "transformer.wpe"}, x));
  for (std::uint32_t i = 0; i < model.layers; ++i) x = gpt2_block(graph, "transformer.h." + std::to_string(i), x);
  add_word_head(graph, gpt2_norm(graph, "transformer.ln_f", x), "transformer.wte");
}

}  // namespace potluck
