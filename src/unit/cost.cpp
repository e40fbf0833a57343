#include "unit/cost.h"

#include "data/samples.h"
#include "engine/engine.h"
#include "update/stepper.h"

namespace potluck {
namespace {

// libtorch and the process around it, before any model.
constexpr std::uint64_t engine_bytes = 250 * limits::MiB;

// Arrays of what moves that a unit holds: shared weights and result, working weights, the gradient twice, two moments,
// and the products' copies. Of what is frozen it holds only the shared weights and a copy in 16 bits.
constexpr std::uint64_t unit_arrays = 8;

// Of a batch's inputs, with their targets or second views: made ahead, sent, received and converted.
constexpr std::uint64_t batch_copies = 8;

// A contribution's signed record in the ledger, with its share of the database's own bytes.
constexpr std::uint64_t record_bytes = 1500;

std::uint64_t hub_disk(const Campaign& campaign, const Cost& cost) {
  const auto& manifest = campaign.manifest;
  const auto& policy = manifest.policy;
  const auto units = manifest.training.units_per_round;
  const auto rounds = std::min(manifest.goal.rounds, std::uint64_t{policy.keep_checkpoints} * policy.checkpoint_every);
  const auto checkpoints = (rounds + policy.checkpoint_every - 1) / policy.checkpoint_every + 1;
  // In floating point, because the largest manifests overflow 64 bits here.
  const auto kept = static_cast<double>(rounds) * static_cast<double>(units * cost.contribution + cost.step);
  return static_cast<std::uint64_t>(std::min(kept, 1e18)) +
         sizeof(float) * (checkpoints * (campaign.graph.moving_size() + Stepper::state_values(campaign)) +
                          campaign.graph.size(TensorKind::frozen)) +
         2 * (cost.data + manifest.data.holdout_bytes()) +  // as prepared, and as served
         manifest.goal.rounds * (units + 1) * record_bytes;
}

}  // namespace

Cost cost_of(const Campaign& campaign) {
  const auto& manifest = campaign.manifest;
  const auto& graph = campaign.graph;
  Cost cost{.weights = sizeof(float) * graph.size(),
            .data = manifest.data.train_bytes(),
            .contribution = PayloadFormat::upload(graph, manifest.training).max_bytes(),
            .step = PayloadFormat::download(graph, manifest.training).max_bytes(),
            .unit_flops = flops_per_sample(graph) * static_cast<double>(manifest.samples_per_unit())};
  // The forward pass is about a third of the work.
  cost.evaluation_flops = flops_per_sample(graph) / 3 * static_cast<double>(manifest.data.holdout_tokens()) /
                          static_cast<double>(manifest.tokens_per_sample());
  const auto sample = sizeof(float) * activations_per_sample(graph);
  const auto activations = std::max(
      sample, std::min(std::min(sample, activation_budget_bytes) * manifest.training.batch, activation_budget_bytes));
  const auto& input = graph.layers.front().shape;
  const auto batches = batch_copies * sizeof(float) * manifest.training.batch * input.channels * input.places();
  cost.volunteer_memory = engine_bytes + unit_arrays * sizeof(float) * graph.moving_size() +
                          6 * graph.size(TensorKind::frozen) + activations + batches + sampler_memory_bytes(manifest);
  // The cached weights, the copy that replaces them, and a checkpoint's pieces or the finished model.
  cost.volunteer_disk = cost.data + 3 * cost.weights;
  cost.hub_memory = engine_bytes + cost.weights + Stepper::memory_bytes(campaign);
  cost.hub_disk = hub_disk(campaign, cost);
  return cost;
}

}  // namespace potluck
