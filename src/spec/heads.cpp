// Output layers that several families share.
#include "spec/builder.h"

namespace potluck {

void add_word_head(GraphBuilder& graph, std::size_t x, const std::string& embedding) {
  const auto& model = graph.model();
  graph.begin_head();
  graph.add({.kind = LayerKind::linear,
             .name = "lm_head",
             .width = model.vocabulary,
             .bias = false,
             .tie = model.tied ? embedding : "",
             .deviation = transformer_deviation},
            graph.add({.kind = LayerKind::scored}, x));
}

void add_swav_head(GraphBuilder& graph, std::size_t x) {
  const auto& model = graph.model();
  graph.begin_head();
  x = graph.add({.kind = LayerKind::batch_norm, .name = "swav.norm"}, graph.linear("swav.hidden", x, 0, false));
  x = graph.linear("swav.projection", graph.add({.kind = LayerKind::relu}, x), model.projection, true);
  graph.linear("swav.prototypes", graph.add({.kind = LayerKind::unit_length}, x), model.prototypes, false);
}

}  // namespace potluck
