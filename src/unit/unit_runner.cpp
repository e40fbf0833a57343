#include "unit/unit_runner.h"

#include <cmath>

#include "privacy/masks.h"
#include "protocol/unit_place.h"
#include "spec/frozen_layers.h"
#include "unit/noisy_gradient.h"

namespace potluck {

OptimizerSpec optimizer_for(const Recipe& recipe, const Unit& unit) {
  auto optimizer = recipe.optimizer;
  if (recipe.rule == Rule::local && optimizer.kind != OptimizerKind::sgd) {
    optimizer.learning_rate *= std::sqrt(std::clamp(static_cast<double>(recipe.batch) / unit.batch, 1.0, 4.0));
  }
  return optimizer;
}

Result<EngineProcess> engine_for(const Campaign& campaign, Device device, std::uint32_t threads,
                                 std::uint32_t micro_batch) {
  const auto precision = campaign.manifest.training.precision;
  return EngineProcess::create(
      campaign.graph, {.device = device, .precision = precision, .threads = threads, .micro_batch = micro_batch});
}

UnitRunner::UnitRunner(const Campaign& campaign, EngineProcess& engine, unsigned threads)
    : campaign_(campaign),
      engine_(engine),
      sampler_(campaign.manifest),
      format_(PayloadFormat::upload(campaign.graph, campaign.manifest.training, threads)) {}

UnitTask UnitRunner::task_for(const Unit& unit) const {
  const auto& recipe = campaign_.manifest.training;
  const auto placing =
      unit.placing.value_or(Placing{.first_step = unit.round.value * recipe.local_steps, .span = unit.steps});
  return {.rule = recipe.rule,
          .optimizer = optimizer_for(recipe, unit),
          .seed = unit.seed,
          .steps = unit.steps,
          .batch = unit.batch,
          .first_step = placing.first_step,
          .stride = static_cast<double>(placing.span) / unit.steps,
          .total_steps = campaign_.manifest.goal.rounds * recipe.local_steps,
          .masked = format_.masks() || recipe.frozen_layers > 0,
          // Freezing boosts some tensors afterwards, which changes which values are the largest.
          .keep = recipe.upload == CodecKind::ternary && recipe.frozen_layers == 0 ? recipe.upload_keep : 0,
          .in_flight = campaign_.graph.model.hosted ? recipe.in_flight : 1};
}

Result<UnitReport> UnitRunner::compute(const Unit& unit, const std::stop_token& stop) {
  const auto task = task_for(unit);
  const auto values = engine_.result();
  const auto values_of = [&](std::size_t tensor) {
    const auto& parameter = campaign_.graph.parameters[tensor];
    return values.subspan(parameter.offset, parameter.size());
  };
  const auto freezing = freezing_for(campaign_.graph, campaign_.manifest.training, unit.round, unit.slot);
  if (task.masked) {
    std::ranges::fill(values, 1.0F);
    format_.mask(unit.round, values);
    for (const auto tensor : freezing.tensors) std::ranges::fill(values_of(tensor), 0.0F);
  }
  auto report = TRY(engine_.run_unit(task, [&](std::uint32_t step) { return sampler_.batch(step); }, stop));
  for (const auto tensor : freezing.boosted) {
    for (auto& value : values_of(tensor)) value *= freezing.boost;
  }
  return report;
}

Result<UnitResult> UnitRunner::run(const Unit& unit, ByteView after, BlobSource& blobs, CodecMemory& memory,
                                   const std::stop_token& stop, std::span<const Mask> masks) {
  const auto& manifest = campaign_.manifest;
  const bool noisy = manifest.privacy.is_differential();
  if (!noisy) TRY(sampler_.begin(blobs, place_of(unit)));
  // Subtracting the payload again would not give the same bits back.
  const auto moved = engine_.weights().first(unit.after() ? format_.values() : 0);
  const std::vector<float> base(moved.begin(), moved.end());
  if (unit.after()) format_.add_to({unit.round.value - 1}, after, 1, moved);
  auto report = noisy ? find_noisy_gradient(manifest, blobs, engine_, stop) : compute(unit, stop);
  std::ranges::copy(base, moved.begin());
  if (!report) return std::unexpected(report.error());
  auto payload = manifest.has_secure_sum() ? encode_masked(format_, unit.round, engine_.result(), masks)
                                           : memory.encode(campaign_, format_, unit.round, engine_.result());
  if (!payload) return fail(Cause::not_finite, "the result is not finite, or is beyond ±{}", limits::value_magnitude);
  return UnitResult{.payload = std::move(*payload), .loss = report->loss, .arithmetic = std::move(report->arithmetic)};
}

}  // namespace potluck
