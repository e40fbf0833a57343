// A multilayer perceptron, for a table's rows.
#include "spec/builder.h"

namespace potluck {

void build_mlp(GraphBuilder& graph) {
  const auto& model = graph.model();
  std::size_t x = 0;
  for (std::uint32_t i = 0; i < model.layers; ++i) {
    x = graph.dropout(graph.activation(graph.linear("hidden." + std::to_string(i), x, model.width, true)));
  }
  graph.begin_head();
  graph.linear("head", x, model.outputs, true);
}

}  // namespace potluck
