#include "unit/unit_runner.h"

namespace potluck {

Result<EngineProcess> engine_for(const Manifest& manifest, Device device, std::uint32_t threads) {
  return EngineProcess::create(manifest.model, manifest.data.tokenizer.vocabulary(),
                               {.device = device, .precision = manifest.training.precision, .threads = threads});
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
                      .batch = unit.batch,
                      .first_step = unit.round.value * recipe.local_steps,
                      .total_steps = manifest_.goal.rounds * recipe.local_steps};
  auto windows = TRY(sampler_.draw(blobs, unit.seed, unit.samples()));
  auto report = TRY(engine_.run_unit(task, std::move(windows), stop));
  auto payload = format_.encode(engine_.result().first(format_.values()));
  if (!payload) return fail(Cause::not_finite, "the result is not finite, or is beyond ±{}", limits::value_magnitude);
  return UnitResult{.payload = std::move(*payload), .loss = report.loss, .arithmetic = std::move(report.arithmetic)};
}

}  // namespace potluck
