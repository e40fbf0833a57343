// What is trained: frozen tensors, and LoRA's adapters (Hu et al., 2021).
#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "spec/builder.h"

namespace potluck {
namespace {

constexpr std::size_t longest_pattern = 200;

// Matching may take a pattern's length times a name's. This much is under a second.
constexpr std::size_t most_matching = 200'000'000;

std::size_t bytes_in(const std::vector<std::string>& texts) {
  std::size_t bytes = 0;
  for (const auto& text : texts) bytes += text.size() + 4;
  return bytes;
}

// For each name: whether a pattern matches a run of its dotted parts, as "q_proj" and "h.[0-3]" do.
std::vector<bool> match_names(const std::vector<std::string>& names, const std::vector<std::string>& patterns,
                              const std::string& key) {
  if (bytes_in(names) * bytes_in(patterns) > most_matching) {
    throw BadModel("model." + key, "`" + key + "` has too many patterns for so many tensors. Use fewer, with *.");
  }
  std::vector<bool> chosen(names.size());
  for (const auto& pattern : patterns) {
    const auto around = "*." + pattern + ".*";
    bool used = false;
    for (std::size_t i = 0; i < names.size() && pattern.size() <= longest_pattern; ++i) {
      if (::fnmatch(around.c_str(), ("." + names[i] + ".").c_str(), 0) == 0) chosen[i] = used = true;
    }
    if (used) continue;
    throw BadModel("model." + key, "in `" + key + "`, \"" + pattern.substr(0, longest_pattern) +
                                       "\" matches nothing. The names are like " + names.front() + " and " +
                                       names[names.size() / 2] + "; `potluck check --tensors` lists them.");
  }
  return chosen;
}

void add_adapters(Graph& graph) {
  const auto& lora = graph.model.lora;
  std::vector<std::string> names;
  std::vector<Layer*> layers;
  // An adapter could not be merged into a matrix that another layer shares.
  std::set<std::string> tied;
  for (const auto& layer : graph.layers) tied.insert(layer.spec.tie);
  for (auto& layer : graph.layers) {
    if (layer.spec.kind != LayerKind::linear || !layer.spec.tie.empty() || tied.contains(layer.spec.name)) continue;
    if (graph.parameters[layer.weight.value_or(0)].part == TensorPart::head) continue;
    names.push_back(layer.spec.name);
    layers.push_back(&layer);
  }
  if (layers.empty())
    throw BadModel("model.lora_rank", "this model has no hidden linear layer to adapt. Use `freeze`.");
  const auto chosen =
      match_names(names, lora.targets.empty() ? std::vector<std::string>{"*"} : lora.targets, "lora_targets");
  std::map<std::string, Adapter> made;
  const auto add = [&](std::string name, std::vector<std::int64_t> shape, double deviation) {
    graph.parameters.push_back({.name = std::move(name),
                                .shape = std::move(shape),
                                .role = TensorRole::hidden_matrix,
                                .part = TensorPart::adapter,
                                .initial_deviation = static_cast<float>(deviation)});
    return graph.parameters.size() - 1;
  };
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (!chosen[i]) continue;
    const auto shape = graph.parameters[layers[i]->weight.value_or(0)].shape;
    if (!made.contains(names[i])) {
      // B starts at zero, so the model starts as its base.
      const auto spread = 1 / std::sqrt(3 * static_cast<double>(shape[1]));
      made[names[i]] = {.a = add(names[i] + ".lora_A.weight", {lora.rank, shape[1]}, spread),
                        .b = add(names[i] + ".lora_B.weight", {shape[0], lora.rank}, 0)};
    }
    layers[i]->adapter = made[names[i]];
  }
}

}  // namespace

void apply_tuning(Graph& graph) {
  const auto& model = graph.model;
  if (graph.parameters.empty()) throw BadModel("model.layer", "the model has no layer with weights.");
  if (model.new_head && std::ranges::count(graph.parameters, TensorPart::head, &Parameter::part) == 0) {
    throw BadModel("model.new_head", "this model's output layer is its embedding, so it has no head to replace.");
  }
  if (model.lora.rank > 0) add_adapters(graph);
  std::vector<std::string> names;
  names.reserve(graph.parameters.size());
  for (const auto& parameter : graph.parameters) names.push_back(parameter.name);
  const auto chosen = match_names(names, model.freeze, "freeze");
  for (std::size_t i = 0; i < names.size(); ++i) {
    auto& parameter = graph.parameters[i];
    const bool fresh = parameter.part == TensorPart::adapter || (parameter.part == TensorPart::head && model.new_head);
    if (!fresh && (chosen[i] || model.lora.rank > 0)) parameter.kind = TensorKind::frozen;
  }
  // A norm is frozen whole or keeps its statistics moving, so that it normalises in one way.
  for (const auto& layer : graph.layers) {
    if (layer.spec.kind != LayerKind::batch_norm) continue;
    const auto frozen = [&](std::size_t index) { return graph.parameters[index].kind == TensorKind::frozen; };
    if (!frozen(layer.weight.value_or(0)) && std::ranges::none_of(layer.more, frozen)) continue;
    for (const auto index : layer.more) graph.parameters[index].kind = TensorKind::frozen;
  }
  if (graph.size(TensorKind::trained) == 0) throw BadModel("model.freeze", "`freeze` leaves nothing to train.");
  if (graph.size() > limits::parameters) {
    throw BadModel("model.lora_rank",
                   "with its adapters, the model has more parameters than the limit of 4,000,000,000.");
  }
}

}  // namespace potluck
