#include "tree/tree_model.h"

#include <cmath>
#include <cstring>

#include "base/headed.h"
#include "data/prepare.h"
#include "weights/flat.h"
#include "weights/merged.h"

namespace potluck {
namespace {

struct ExpertHead {
  std::uint32_t format = 1;
  Lora lora;

  void fields(auto& field) {
    field("format", format, Range{1, 1});
    lora.fields(field);
  }
};

std::span<const float> part_of(const Graph& graph, std::size_t tensor, std::span<const float> weights) {
  return weights.subspan(graph.parameters[tensor].offset, graph.parameters[tensor].size());
}

}  // namespace

Result<> allows_tree(const Manifest& manifest) {
  if (manifest.model.family == Family::gpt2 || manifest.model.family == Family::llama) return {};
  return fail(Cause::input, "a tree stands on a model of the family `gpt2` or `llama`, and this is of `{}`.",
              name_of(manifest.model.family));
}

Bytes TreeExpert::encode(const Lora& lora, std::span<const float> values) {
  auto bytes = head_of(ExpertHead{.lora = lora});
  append(bytes, bytes_of(values));
  return bytes;
}

Result<TreeExpert> TreeExpert::parse(const ModelSpec& base, ByteView bytes) {
  ByteReader reader(bytes);
  auto model = untuned(base);
  model.lora = TRY(read_head<ExpertHead>(reader, "the expert")).lora;
  TreeExpert expert{.graph = TRY(checked_graph(model))};
  const auto values = reader.rest();
  if (model.lora.rank == 0 || values.size() != sizeof(float) * expert.graph.size(TensorKind::trained))
    return fail(Cause::input, "the expert's adapters do not fit the base.");
  expert.values.resize(values.size() / sizeof(float));
  std::memcpy(expert.values.data(), values.data(), values.size());
  if (std::ranges::all_of(expert.values, [](float value) { return std::isfinite(value); })) return expert;
  return fail(Cause::input, "the expert has values that are not finite.");
}

Result<TreeModel> TreeModel::load(const Campaign& campaign, const BlobHash& weights, BlobSource& blobs,
                                  const EngineOptions& options) {
  const auto& own = campaign.graph;
  auto graph = TRY(checked_graph(untuned(own.model)));
  auto tokenizer = TRY(load_tokenizer(blobs, campaign.manifest.data.encoding.tokenizer.value_or(TokenizerSpec())));
  auto engine = TRY(EngineProcess::create(graph, options));
  TreeModel self(std::move(graph), std::move(tokenizer), std::move(engine));
  std::vector<float> values(own.size());
  TRY(load_array(blobs, weights, slices_of(own), values));
  // Adapters are the last parameters, so the two graphs number the others alike.
  for (std::size_t tensor = 0; tensor < self.graph_.parameters.size(); ++tensor)
    std::ranges::copy(part_of(own, tensor, values), self.weights_of(tensor).begin());
  for (const auto& [tensor, pair] : adapters_of(own))
    add_adapter(own.model.lora, part_of(own, pair.a, values), part_of(own, pair.b, values), self.weights_of(tensor));
  return self;
}

std::span<float> TreeModel::weights_of(std::size_t tensor) const {
  return engine_.weights().subspan(graph_.parameters[tensor].offset, graph_.parameters[tensor].size());
}

Result<> TreeModel::wear(ByteView expert) {
  const auto [graph, values] = expert.empty() ? TreeExpert() : TRY(TreeExpert::parse(graph_.model, expert));
  for (const auto& [tensor, own] : std::exchange(covered_, {})) std::ranges::copy(own, weights_of(tensor).begin());
  for (const auto& [tensor, pair] : adapters_of(graph)) {
    covered_[tensor].assign_range(weights_of(tensor));
    add_adapter(graph.model.lora, part_of(graph, pair.a, values), part_of(graph, pair.b, values), weights_of(tensor));
  }
  engine_.reload();
  return {};
}

Result<double> TreeModel::loss_on(std::string_view text, const std::stop_token& stop) {
  const auto tokens = TRY(tokenizer_.encode(text, "the held-out text"));
  if (tokens.size() < 2) return fail(Cause::input, "the held-out text has too few tokens.");
  Score score;
  for (std::span rest(tokens); rest.size() > 1;) {
    const auto count = std::min<std::size_t>(graph_.model.context, rest.size() - 1);
    score += TRY(engine_.evaluate({.samples = 1,
                                   .tokens = {std::from_range, rest.first(count)},
                                   .targets = {std::from_range, rest.subspan(1, count)}},
                                  stop));
    rest = rest.subspan(count);
  }
  return score.loss();
}

}  // namespace potluck
