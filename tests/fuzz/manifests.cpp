// Manifests, and what a volunteer works out from one before it takes any memory for weights.
#include <cmath>

#include "campaigns.h"
#include "codec/payload.h"
#include "parser.h"

namespace potluck::fuzz {
namespace {

// A format lists every slice, which for the largest models is slow.
constexpr std::uint64_t most_formatted_values = 1 << 22;

void check_graph(const Graph& graph) {
  require(graph.size() <= limits::parameters, "a model is within the limit");
  for (const auto& tensor : graph.parameters) {
    require(std::ranges::all_of(tensor.shape, [](std::int64_t side) { return side > 0; }), "a tensor has values");
    require(tensor.offset + tensor.size() <= graph.size(), "a tensor lies within the store");
  }
  for (std::size_t index = 0; const auto& layer : graph.layers) {
    require(std::ranges::all_of(layer.inputs, [&](std::size_t input) { return input < index; }),
            "a layer reads only earlier ones");
    require(layer.shape.channels > 0 && layer.shape.places() > 0, "a layer has outputs");
    ++index;
  }
  require(std::isfinite(flops_per_sample(graph)), "a sample's work is finite");
  require(activations_per_sample(graph) > 0 && recomputed_activations_per_sample(graph) > 0, "a sample takes memory");
}

Result<> read_manifest(ByteView bytes) {
  const auto campaign = TRY(Campaign::parse(std::string(text_of(bytes))));
  const auto again = required(Campaign::from(campaign.manifest), "what is written back parses");
  require(required(Campaign::from(again.manifest), "it parses again").id == again.id, "it parses to the same");
  require(again.graph.size() == campaign.graph.size(), "it has the same model");
  check_graph(campaign.graph);
  require(campaign.manifest.most_samples_per_unit() > 0, "a unit has samples");
  if (campaign.graph.size() > most_formatted_values) return {};
  for (const auto format_of : {PayloadFormat::upload, PayloadFormat::download}) {
    const auto format = format_of(campaign.graph, campaign.manifest.training, 1);
    require(format.values() == campaign.graph.moving_size(), "a payload covers all that moves");
    require(format.max_bytes() > format.head_bytes(), "a payload has room for values");
  }
  return {};
}

Seeds manifest_seeds() {
  auto manifests = example_manifests();
  auto own = manifests.front();
  own.model = completed(default_model(Family::own));
  own.model.tensors = {{.name = "weight", .shape = {3, 2}}, {.name = "bias", .shape = {3}}};
  own.data = {.encoding = {.kind = DataKind::own}};
  own.training.batch = 1;
  own.policy = {};
  manifests.push_back(own);
  Seeds seeds;
  for (const auto& manifest : manifests)
    seeds.push_back(copy_of(bytes_of(required(Campaign::from(manifest), "each seed is valid").manifest_text)));
  return seeds;
}

}  // namespace

const Parser manifest_parser{"manifests", read_manifest, manifest_seeds};

}  // namespace potluck::fuzz
