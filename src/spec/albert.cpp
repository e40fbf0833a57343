// ALBERT (Lan et al., 2020): one block run many times, which learns masked words and the order of two sentences.
#include "spec/builder.h"

namespace potluck {
namespace {

std::size_t albert_linear(GraphBuilder& graph, const std::string& name, std::size_t x, std::uint32_t width) {
  return graph.linear(name, x, width, true, transformer_deviation);
}

std::size_t albert_norm(GraphBuilder& graph, const std::string& name, std::size_t x) {
  return graph.add({.kind = LayerKind::layer_norm, .name = name}, x);
}

std::size_t albert_block(GraphBuilder& graph, std::size_t x) {
  const auto& model = graph.model();
  const std::string name = "albert.encoder.albert_layer_groups.0.albert_layers.0";
  const auto project = [&](const char* part) { return albert_linear(graph, name + part, x, model.width); };
  auto y = graph.add({.kind = LayerKind::attention, .heads = model.heads},
                     {project(".attention.query"), project(".attention.key"), project(".attention.value")});
  y = graph.dropout(albert_linear(graph, name + ".attention.dense", y, model.width));
  x = albert_norm(graph, name + ".attention.LayerNorm", graph.add({.kind = LayerKind::add}, {x, y}));
  y = graph.activation(albert_linear(graph, name + ".ffn", x, model.hidden));
  y = albert_linear(graph, name + ".ffn_output", y, model.width);
  return albert_norm(graph, name + ".full_layer_layer_norm", graph.add({.kind = LayerKind::add}, {x, y}));
}

}  // namespace

void build_albert(GraphBuilder& graph) {
  const auto& model = graph.model();
  const std::string words = "albert.embeddings.word_embeddings";
  auto x = graph.add({.kind = LayerKind::embedding, .name = words, .width = model.embedding}, 0);
  x = graph.add({.kind = LayerKind::segments, .name = "albert.embeddings.token_type_embeddings"}, x);
  x = graph.add({.kind = LayerKind::positions, .name = "albert.embeddings.position_embeddings"}, x);
  x = graph.dropout(albert_norm(graph, "albert.embeddings.LayerNorm", x));
  x = albert_linear(graph, "albert.encoder.embedding_hidden_mapping_in", x, model.width);
  for (std::uint32_t i = 0; i < model.layers; ++i) x = albert_block(graph, x);

  graph.begin_head();
  auto pooled = albert_linear(graph, "albert.pooler", graph.add({.kind = LayerKind::first_token}, x), model.width);
  pooled = graph.dropout(graph.add({.kind = LayerKind::tanh}, pooled));
  graph.mark_order(albert_linear(graph, "sop_classifier.classifier", pooled, 2));
  x = albert_linear(graph, "predictions.dense", graph.add({.kind = LayerKind::scored}, x), model.embedding);
  x = albert_norm(graph, "predictions.LayerNorm", graph.activation(x));
  graph.add({.kind = LayerKind::linear, .name = "predictions", .width = model.vocabulary, .tie = words}, x);
}

}  // namespace potluck
