// Llama (Touvron et al., 2023): RMSNorm, rotary positions, SwiGLU and grouped queries.
#include "spec/builder.h"

namespace potluck {
namespace {

std::size_t llama_block(GraphBuilder& graph, const std::string& name, std::size_t x) {
  const auto& model = graph.model();
  const auto residual = residual_deviation(model);
  auto y = graph.add({.kind = LayerKind::rms_norm, .name = name + ".input_layernorm"}, x);
  const auto project = [&](const char* part, std::uint32_t width) {
    return graph.linear(name + part, y, width, model.bias, transformer_deviation);
  };
  y = graph.add({.kind = LayerKind::attention, .heads = model.heads, .kv_heads = model.kv_heads, .rotary = true},
                {project(".self_attn.q_proj", model.heads * model.head_width),
                 project(".self_attn.k_proj", model.kv_heads * model.head_width),
                 project(".self_attn.v_proj", model.kv_heads * model.head_width)});
  y = graph.linear(name + ".self_attn.o_proj", y, model.width, model.bias, residual);
  x = graph.add({.kind = LayerKind::add}, {x, graph.dropout(y)});
  y = graph.add({.kind = LayerKind::rms_norm, .name = name + ".post_attention_layernorm"}, x);
  y = graph.add({.kind = LayerKind::multiply},
                {graph.activation(project(".mlp.gate_proj", model.hidden)), project(".mlp.up_proj", model.hidden)});
  y = graph.linear(name + ".mlp.down_proj", y, model.width, model.bias, residual);
  return graph.add({.kind = LayerKind::add}, {x, graph.dropout(y)});
}

}  // namespace

void build_llama(GraphBuilder& graph) {
  const auto& model = graph.model();
  auto x = graph.add({.kind = LayerKind::embedding, .name = "model.embed_tokens", .width = model.width}, 0);
  for (std::uint32_t i = 0; i < model.layers; ++i) x = llama_block(graph, "model.layers." + std::to_string(i), x);
  add_word_head(graph, graph.add({.kind = LayerKind::rms_norm, .name = "model.norm"}, x), "model.embed_tokens");
}

}  // namespace potluck
