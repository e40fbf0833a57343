#include "unit/cost.h"

#include "data/samples.h"
#include "engine/engine.h"
#include "update/stepper.h"

namespace potluck {
namespace {

// libtorch and the process around it, before any model.
constexpr std::uint64_t engine_bytes = 250 * limits::MiB;

// Arrays of the weights' size that a unit holds: shared weights and result, working weights, the gradient twice, two
// moments, and the products' copies.
constexpr std::uint64_t unit_arrays = 8;

// A contribution's signed record in the ledger, with its share of the database's own bytes.
constexpr std::uint64_t record_bytes = 1500;

std::uint64_t bytes_in(const std::vector<Shard>& shards, std::uint32_t vocabulary) {
  std::uint64_t bytes = 0;
  for (const auto& shard : shards) bytes += shard_bytes(shard, vocabulary);
  return bytes;
}

std::uint64_t hub_disk(const Campaign& campaign, const Cost& cost) {
  const auto& manifest = campaign.manifest;
  const auto& policy = manifest.policy;
  const auto units = manifest.training.units_per_round;
  const auto rounds = std::min(manifest.goal.rounds, std::uint64_t{policy.keep_checkpoints} * policy.checkpoint_every);
  const auto checkpoints = (rounds + policy.checkpoint_every - 1) / policy.checkpoint_every + 1;
  // In floating point, because the largest manifests overflow 64 bits here.
  const auto kept = static_cast<double>(rounds) * static_cast<double>(units * cost.contribution + cost.step);
  return static_cast<std::uint64_t>(std::min(kept, 1e18)) +
         checkpoints * (cost.weights + sizeof(float) * Stepper::state_values(campaign)) + cost.data +
         bytes_in(manifest.data.holdout, manifest.data.tokenizer.vocabulary()) +
         manifest.goal.rounds * (units + 1) * record_bytes;
}

}  // namespace

Cost cost_of(const Campaign& campaign) {
  const auto& manifest = campaign.manifest;
  const auto& graph = campaign.graph;
  Cost cost{.weights = sizeof(float) * graph.size(),
            .data = bytes_in(manifest.data.train, manifest.data.tokenizer.vocabulary()),
            .contribution = PayloadFormat::upload(graph, manifest.training).max_bytes(),
            .step = PayloadFormat::download(graph, manifest.training).max_bytes(),
            .unit_flops = flops_per_token(graph) * static_cast<double>(manifest.tokens_per_unit())};
  const auto window = sizeof(float) * activations_per_token(graph) * manifest.model.context;
  const auto activations = std::max(window, std::min(window * manifest.training.batch, activation_budget_bytes));
  const auto shards = sizeof(Token) * std::min(cost.data, shards_per_unit * limits::tokens_per_shard);
  const auto samples = 4 * sizeof(Token) * manifest.tokens_per_unit();
  cost.volunteer_memory = engine_bytes + unit_arrays * cost.weights + activations + shards + samples;
  // The cached weights, the copy that replaces them, and a checkpoint's pieces or the finished model.
  cost.volunteer_disk = cost.data + 3 * cost.weights;
  cost.hub_memory = engine_bytes + cost.weights + Stepper::memory_bytes(campaign);
  cost.hub_disk = hub_disk(campaign, cost);
  return cost;
}

}  // namespace potluck
