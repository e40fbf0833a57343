#include "spec/frozen_layers.h"

#include <algorithm>

#include "base/random.h"
#include "base/shuffle.h"
#include "base/wording.h"

namespace potluck {
namespace {

// Of a layer: the trained tensors that no earlier layer uses.
using Tensors = std::vector<std::size_t>;

// What comes before a block's number in its layers' names. Empty for a family without blocks.
std::string_view block_mark(Family family) {
  if (family == Family::gpt2) return "transformer.h.";
  return family == Family::llama || family == Family::resnet ? ".layers." : "";
}

// "transformer.h.3" for "transformer.h.3.mlp.c_fc". Empty outside the blocks.
std::string_view block_of(std::string_view name, std::string_view mark) {
  const auto at = name.find(mark);
  return at == std::string_view::npos ? "" : name.substr(0, name.find('.', at + mark.size()));
}

Tensors tensors_of(const Layer& layer) {
  auto tensors = layer.more;
  if (layer.weight) tensors.push_back(*layer.weight);
  if (layer.bias) tensors.push_back(*layer.bias);
  if (layer.adapter) tensors.insert(tensors.end(), {layer.adapter->a, layer.adapter->b});
  return tensors;
}

std::vector<Tensors> layers_of(const Graph& graph) {
  const auto mark = block_mark(graph.model.family);
  std::vector<Tensors> layers;
  std::vector<bool> owned(graph.parameters.size());
  std::string_view last;
  for (const auto& layer : graph.layers) {
    const auto name = mark.empty() ? std::string_view(layer.spec.name) : block_of(layer.spec.name, mark);
    if (name.empty()) continue;
    for (const auto tensor : tensors_of(layer)) {
      if (owned[tensor] || graph.parameters[tensor].kind != TensorKind::trained) continue;
      owned[tensor] = true;
      if (std::exchange(last, name) != name) layers.emplace_back();
      layers.back().push_back(tensor);
    }
  }
  return layers;
}

// Each turn freezes the layers that follow those of the turn before, so any run of turns treats all layers alike.
std::uint64_t turn_of(const Recipe& recipe, RoundIndex round, std::uint32_t slot) {
  if (recipe.frozen_by == FrozenBy::round) return round.value;
  if (recipe.pace == Pace::fixed) return round.value * recipe.units_per_round + slot;
  // Rounds have no set size here, and a set stride could fall in step with the crowd's and never reach some layers.
  return (Random(recipe.seed, Stream::frozen_layers, 1).at(round.value) >> 32) + slot;
}

}  // namespace

std::size_t freezable_layers(const Graph& graph) { return layers_of(graph).size(); }

std::optional<Conflict> find_freezing_conflict(const Graph& graph, const Recipe& recipe) {
  if (recipe.frozen_layers == 0) return std::nullopt;
  const auto count = freezable_layers(graph);
  if (recipe.frozen_layers < count) return std::nullopt;
  return Conflict{"training.frozen_layers",
                  format_text("this model trains {}, so freezing {} leaves none. Freeze at most {}.",
                              say_count(count, "layer"), recipe.frozen_layers, std::max<std::size_t>(count, 1) - 1)};
}

Freezing freezing_for(const Graph& graph, const Recipe& recipe, RoundIndex round, std::uint32_t slot) {
  if (recipe.frozen_layers == 0) return {};
  auto layers = layers_of(graph);
  const auto count = layers.size();
  if (count < 2) return {};
  const auto frozen = std::min<std::size_t>(recipe.frozen_layers, count - 1);
  shuffle(layers, Random(recipe.seed, Stream::frozen_layers));

  const bool apart = recipe.frozen_by == FrozenBy::unit;
  const auto first = turn_of(recipe, round, slot) % count * frozen;
  Freezing freezing;
  for (std::size_t i = 0; i < (apart ? count : frozen); ++i) {
    const auto& tensors = layers[(first + i) % count];
    auto& into = i < frozen ? freezing.tensors : freezing.boosted;
    into.insert(into.end(), tensors.begin(), tensors.end());
  }
  // Where the units are too few to cover the layers, a layer's one trainer stands for the whole round.
  const auto inverse_share = static_cast<float>(count) / static_cast<float>(count - frozen);
  if (apart) freezing.boost = std::min(inverse_share, static_cast<float>(recipe.units_per_round));
  return freezing;
}

}  // namespace potluck
