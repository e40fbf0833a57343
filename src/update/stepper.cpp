#include "update/stepper.h"

#include "base/threads.h"
#include "update/optimizers.h"

namespace potluck {
namespace {

// Slices in hand, and payloads that are too small to be worth a file.
constexpr std::uint64_t working_bytes = 64 * limits::MiB;
// Of its largest matrix: in the mean and the moment, and Newton-Schulz's copies.
constexpr std::uint64_t muon_copies = 7;

std::array<std::uint64_t, 4> array_sizes(const Campaign& campaign) {
  const auto& [graph, manifest] = std::tie(campaign.graph, campaign.manifest);
  const auto sum = manifest.policy.stepper == Stepping::summed ? graph.moving_size() : 0;
  return {sizeof(float) * graph.size(), sizeof(float) * Stepper::state_values(campaign),
          manifest.training.rule == Rule::sync ? sizeof(float) * graph.moving_size() : 0,
          PayloadFormat::download(graph, manifest.training).max_bytes() + sum};
}

}  // namespace

Stepper::Stepper(const Campaign& campaign, unsigned threads, std::filesystem::path scratch, Bulk weights, Bulk state)
    : campaign_(campaign),
      threads_(threads),
      scratch_(std::move(scratch)),
      slices_(slices_of(campaign.graph)),
      uploads_(PayloadFormat::upload(campaign.graph, campaign.manifest.training, threads)),
      sums_(campaign.graph, {.kind = CodecKind::dense8}, threads),
      downloads_(PayloadFormat::download(campaign.graph, campaign.manifest.training, threads)),
      weights_(std::move(weights)),
      state_(std::move(state)) {}

Stepper::Stepper(const Campaign& campaign, unsigned threads)
    : Stepper(campaign, threads, {}, Bytes(sizeof(float) * campaign.graph.size()),
              Bytes(sizeof(float) * state_values(campaign))) {}

Result<Stepper> Stepper::create(const Campaign& campaign, unsigned threads, const std::filesystem::path& scratch) {
  auto weights = TRY(Bulk::zeros(sizeof(float) * campaign.graph.size(), scratch));
  auto state = TRY(Bulk::zeros(sizeof(float) * state_values(campaign), scratch));
  return Stepper(campaign, threads, scratch, std::move(weights), std::move(state));
}

std::size_t Stepper::state_values(const Campaign& campaign) {
  const auto trained = campaign.graph.size(TensorKind::trained);
  return campaign.graph.moving_size() + trained * (needs_second_moment(campaign.manifest.training) ? 2 : 1);
}

std::uint64_t Stepper::array_bytes(const Campaign& campaign) {
  return std::ranges::fold_left(array_sizes(campaign), std::uint64_t{0}, std::plus());
}

std::uint64_t Stepper::least_memory_bytes(const Campaign& campaign) {
  const auto& [graph, manifest] = std::tie(campaign.graph, campaign.manifest);
  auto bytes = std::min(working_bytes, 2 * array_bytes(campaign));
  for (const auto size : array_sizes(campaign)) bytes += size <= Bulk::small_bytes ? size : 0;
  if (manifest.trust.merge != MergeRule::mean) {
    bytes += sizeof(float) * std::min<std::uint64_t>(slice_values, graph.size()) * manifest.training.units_per_round;
  }
  if (manifest.training.rule != Rule::sync || manifest.training.optimizer.kind != OptimizerKind::muon) return bytes;
  std::uint64_t largest = 0;
  for (const auto& tensor : graph.parameters) {
    if (tensor.kind == TensorKind::trained && tensor.role == TensorRole::hidden_matrix)
      largest = std::max(largest, tensor.size());
  }
  return bytes + muon_copies * sizeof(float) * largest;
}

Result<Step> Stepper::step(RoundIndex round, const Merge& merge) {
  const auto mean = merge.mean();
  if (campaign_.manifest.policy.stepper != Stepping::summed) return step_from(round, mean);
  const auto summed = TRY(sum(mean));
  return step_from_sum(round, summed.bytes.bytes(), mean.fresh_share);
}

Result<Step> Stepper::step_from_sum(RoundIndex round, ByteView sum, double fresh_share) {
  const auto parts = sums_.parts_of(sum);
  return step_from(round, {[&](std::size_t index, std::span<float> values) { sums_.decode({}, parts, index, values); },
                           fresh_share});
}

// Under `sync` the optimizer needs the whole gradient's norm, and whole tensors, before any slice can be encoded.
Result<Bulk> Stepper::wanted_change(RoundIndex round, const Mean& gradient) {
  const auto trained = campaign_.graph.size(TensorKind::trained);
  auto wanted = TRY(Bulk::zeros(sizeof(float) * uploads_.values(), scratch_));
  parallel_for(downloads_.slices().size(), threads_, [&](std::size_t index) {
    const auto values = slices_[index].of(wanted.values());
    gradient.fill(index, values);
    let_go(values);
  });
  const auto moments = state().subspan(uploads_.values());
  const OptimizerArrays arrays{.mean = wanted.values().first(trained),
                               .weights = weights_.values().first(trained),
                               .first = moments.first(trained),
                               .second = moments.subspan(trained)};
  apply_optimizer(stepper_optimizer(campaign_.manifest.training), campaign_.graph, arrays, round.value,
                  campaign_.manifest.goal.rounds, threads_);
  return wanted;
}

Result<Step> Stepper::step_from(RoundIndex round, const Mean& mean) {
  const auto& recipe = campaign_.manifest.training;
  const auto errors = state().first(uploads_.values());
  const auto moments = state().subspan(errors.size());
  const auto wanted = recipe.rule == Rule::sync ? TRY(wanted_change(round, mean)) : Bulk();
  const auto make = [&](std::size_t index, std::span<float> values) {
    const auto& slice = slices_[index];
    if (recipe.rule == Rule::sync) {
      std::ranges::copy(slice.of(wanted.values()), values.begin());
      let_go(slice.of(wanted.values()));
    } else {
      mean.fill(index, values);
    }
    // The mean change of statistics passes as it is.
    if (recipe.rule == Rule::local && slice.kind == TensorKind::trained) {
      // Stale work goes on in the old direction by itself, and momentum on top of that overshoots.
      apply_nesterov(recipe.outer_rate, recipe.outer_momentum * mean.fresh_share,
                     {.mean = values, .first = slice.of(moments)});
      let_go(slice.of(moments));
    }
    // What the codec drops from this step stays in the error buffer, and goes out with a later one.
    const auto error = slice.of(errors);
    for (std::size_t i = 0; i < error.size(); ++i) values[i] = error[i] += values[i];
    if (CodecSpec::download(recipe).unbiased) std::ranges::fill(error, 0.0F);
    let_go(error);
  };
  auto payload = downloads_.encode_slices(round, make, scratch_);
  if (!payload && payload.error().cause == Cause::not_finite) {
    return fail(Cause::not_finite,
                "training diverged in round {}: the step is not finite, or is too large. Start "
                "again with a lower `learning_rate`.",
                round.value + 1);
  }
  Step step{.payload = TRY(std::move(payload))};
  if (!CodecSpec::download(recipe).unbiased) downloads_.add_to(round, step.payload.bytes.bytes(), -1, errors);
  downloads_.add_to(round, step.payload.bytes.bytes(), 1, weights_.values());
  step.weights = hash_array(slices_, weights_.values(), threads_, &frozen_);
  return step;
}

Result<BlobHash> Stepper::follow(RoundIndex round, const PayloadRef& ref, ByteView step) {
  TRY(downloads_.check(round, ref, step));
  downloads_.add_to(round, step, 1, weights_.values());
  return hash_array(slices_, weights_.values(), threads_, &frozen_);
}

}  // namespace potluck
