#include "spec/model.h"

namespace potluck {

Graph build_graph(const ModelSpec& model, std::uint32_t vocabulary) {
  constexpr std::array builders{build_gpt2};
  static_assert(builders.size() == names_of(Family{}).size());
  auto graph = builders.at(static_cast<std::size_t>(model.family))(model, vocabulary);
  graph.lay_out();
  return graph;
}

}  // namespace potluck
