#include "unit/unit_runner.h"

namespace potluck {

Result<EngineProcess> engine_for(const Campaign& campaign, Device device, std::uint32_t threads) {
  return EngineProcess::create(
      campaign.graph, {.device = device, .precision = campaign.manifest.training.precision, .threads = threads});
}

UnitRunner::UnitRunner(const Campaign& campaign, EngineProcess& engine, unsigned threads)
    : manifest_(campaign.manifest),
      engine_(engine),
      sampler_(manifest_),
      format_(PayloadFormat::upload(campaign.graph, manifest_.training, threads)) {}

Result<UnitResult> UnitRunner::run(const Unit& unit, BlobSource& blobs, const std::stop_token& stop) {
  const auto& recipe = manifest_.training;
  const UnitTask task{.rule = recipe.rule,
                      .optimizer = recipe.optimizer,
                      .seed = unit.seed,
                      .steps = unit.steps,
                      .batch = unit.batch,
                      .first_step = unit.round.value * recipe.local_steps,
                      .total_steps = manifest_.goal.rounds * recipe.local_steps};
  TRY(sampler_.begin(
      blobs, {.round = unit.round, .slot = unit.slot, .seed = unit.seed, .steps = unit.steps, .batch = unit.batch}));
  auto report = TRY(engine_.run_unit(task, [&](std::uint32_t step) { return sampler_.batch(step); }, stop));
  auto payload = format_.encode(engine_.result());
  if (!payload) return fail(Cause::not_finite, "the result is not finite, or is beyond ±{}", limits::value_magnitude);
  return UnitResult{.payload = std::move(*payload), .loss = report.loss, .arithmetic = std::move(report.arithmetic)};
}

}  // namespace potluck
