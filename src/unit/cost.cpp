#include "unit/cost.h"

#include "codec/memory.h"
#include "data/samples.h"
#include "engine/engine.h"
#include "spec/experts.h"
#include "update/stepper.h"

namespace potluck {
namespace {

// libtorch and the process around it, before any model.
constexpr std::uint64_t engine_bytes = 250 * limits::MiB;

// Arrays of what moves that a unit holds: shared weights and result, working weights, the gradient, two moments, and
// the products' copies. Of what is frozen it holds only the shared weights and a copy in 16 bits.
constexpr std::uint64_t unit_arrays = 7;

// Of a batch's inputs, with their targets or second views: made ahead, sent, received and converted.
constexpr std::uint64_t batch_copies = 8;

// The hub's process with its site, and for each of a round's units its connections, profile and history.
constexpr std::uint64_t hub_bytes = 64 * limits::MiB;
constexpr std::uint64_t hub_bytes_per_unit = 160 * limits::KiB;
// A contribution's signed record in the ledger, with its share of the database's own bytes.
constexpr std::uint64_t record_bytes = 1500;

std::uint64_t releases_of(const Manifest& manifest, std::uint64_t most) {
  const auto every = manifest.releases.every;
  return std::min(most, every == 0 ? 1 : (manifest.goal.rounds + every - 1) / every);
}

std::uint64_t hub_disk(const Campaign& campaign, const Cost& cost, std::uint64_t units) {
  const auto& manifest = campaign.manifest;
  const auto& policy = manifest.policy;
  const auto rounds = std::min(manifest.goal.rounds, std::uint64_t{policy.keep_checkpoints} * policy.checkpoint_every);
  const auto checkpoints = (rounds + policy.checkpoint_every - 1) / policy.checkpoint_every + 1;
  // Each release is kept as blobs, and as an archive once somebody has asked for that.
  const auto releases = 2 * releases_of(manifest, manifest.releases.keep) * cost.weights;
  // In floating point, because the largest manifests overflow 64 bits here.
  const auto kept = static_cast<double>(rounds) * static_cast<double>(units * cost.contribution + cost.step);
  return static_cast<std::uint64_t>(std::min(kept, 1e18)) + releases + Stepper::array_bytes(campaign) +
         sizeof(float) * (checkpoints * (campaign.graph.moving_size() + Stepper::state_values(campaign)) +
                          campaign.graph.size(TensorKind::frozen)) +
         2 * (cost.data + manifest.data.holdout_bytes()) +  // as prepared, and as served
         manifest.goal.rounds * (units + 1) * record_bytes;
}

// What a unit holds whatever its micro-batch.
std::uint64_t standing_memory(const Campaign& campaign) {
  const auto& [graph, recipe] = std::tie(campaign.graph, campaign.manifest.training);
  const auto& input = graph.layers.front().shape;
  const auto batches = batch_copies * sizeof(float) * recipe.batch * input.channels * input.places();
  const auto moving = graph.moving_size();
  const bool masked = PayloadFormat::upload(graph, recipe).masks() || recipe.frozen_layers > 0;
  const bool overlaps = recipe.pace == Pace::elastic && recipe.rule == Rule::local && recipe.overlap != Overlap::never;
  // The engine's mask takes a byte for each value, and the copy for a second try a bit.
  return engine_bytes + (unit_arrays + (overlaps ? 1 : 0)) * sizeof(float) * moving +
         (masked ? moving + moving / 8 : 0) + 6 * graph.size(TensorKind::frozen) + batches +
         sampler_memory_bytes(campaign.manifest) + CodecMemory::memory_bytes(campaign);
}

}  // namespace

double flops_per_token(const Campaign& campaign) {
  return flops_per_sample(campaign.graph) / static_cast<double>(campaign.manifest.tokens_per_sample());
}

std::uint32_t usual_micro_batch(const Graph& graph) {
  const auto samples = activation_budget_bytes / (sizeof(float) * activations_per_sample(graph));
  return static_cast<std::uint32_t>(std::max<std::uint64_t>(samples, 1));
}

// Batch norm needs two samples, and an odd batch in parts of at most two leaves one alone.
std::uint32_t least_micro_batch(const Graph& graph) { return graph.size(TensorKind::statistic) > 0 ? 3 : 1; }

Cost cost_of(const Campaign& campaign, std::uint64_t volunteers) {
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
  const auto usual = std::min(usual_micro_batch(graph), manifest.training.batch);
  const auto standing = standing_memory(campaign);
  const std::uint64_t in_flight = graph.model.hosted ? manifest.training.in_flight : 1;
  cost.sample_memory = in_flight * sizeof(float) * activations_per_sample(graph);
  cost.volunteer_memory = standing + usual * cost.sample_memory;
  cost.least_volunteer_memory = standing + std::min(usual, least_micro_batch(graph)) * cost.sample_memory;
  const auto recomputed =
      std::min(cost.sample_memory, in_flight * sizeof(float) * recomputed_activations_per_sample(graph));
  cost.frugal_memory = standing + std::min(usual, least_micro_batch(graph)) * recomputed;
  // The cached weights, the copy that replaces them, a checkpoint's pieces or the finished model, and earlier releases.
  cost.volunteer_disk = cost.data + (2 + releases_of(manifest, limits::rounds)) * cost.weights;
  const auto units = volunteers > 0 && manifest.training.pace == Pace::elastic
                         ? std::min(volunteers, limits::units_per_round)
                         : manifest.training.units_per_round;
  cost.hub_memory = hub_bytes + Stepper::least_memory_bytes(campaign) + units * hub_bytes_per_unit;
  const auto hosted = graph.model.hosted ? sizeof(float) * build_graph(whole(graph.model)).size() - cost.weights : 0;
  cost.evaluator_memory = engine_bytes + 2 * cost.weights + hosted;
  cost.hub_disk = hub_disk(campaign, cost, units) + hosted;
  return cost;
}

}  // namespace potluck
