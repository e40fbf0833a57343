#include "experts/tuner.h"

#include <cmath>

#include "protocol/unit_place.h"
#include "update/optimizers.h"
#include "weights/merged.h"

namespace potluck {
namespace {

// Others' machines do the work, and this many tell whether it helped.
constexpr std::uint64_t scored_tokens = 4096;

}  // namespace

// Each step is the one unit of a round, so that samples are drawn as in a campaign.
Result<std::unique_ptr<Tuner>> Tuner::prepare(const Manifest& campaign, const Tokenizer& tokenizer,
                                              const DataFiles& files, const TuneRecipe& recipe,
                                              const PrepareOptions& options) {
  Manifest manifest{.model = untuned(campaign.model),
                    .training = {.rule = Rule::sync,
                                 .pace = Pace::fixed,
                                 .units_per_round = 1,
                                 .batch = recipe.batch,
                                 .local_steps = 1,
                                 .seed = recipe.seed,
                                 .optimizer = recipe.optimizer},
                    .goal = {.rounds = recipe.steps}};
  manifest.model.context = recipe.context;
  const Reading reading{.tokenizer = tokenizer};
  const CampaignFile file{.path = "your data", .model = manifest.model, .data = files, .training = manifest.training};
  auto prepared = TRY(prepare_data(file, &reading, options));
  manifest.data = std::move(prepared.spec);
  return std::make_unique<Tuner>(std::move(manifest), std::move(prepared.blobs));
}

Tuner::Tuner(Manifest manifest, std::unique_ptr<BlobSource> blobs)
    : manifest_(std::move(manifest)), blobs_(std::move(blobs)), sampler_(manifest_) {}

Result<std::optional<double>> Tuner::held_out_loss(SplitModel& model, const std::stop_token& stop) const {
  Score score;
  TRY(each_held_out_batch(manifest_, *blobs_, [&](const Batch& batch, auto) -> Result<> {
    if (score.tokens < scored_tokens) score += TRY(model.score(batch, {}, stop));
    return {};
  }));
  return score.tokens > 0 ? std::optional(score.loss()) : std::nullopt;
}

Result<double> Tuner::step(SplitModel& model, Tuning& tuning, const std::stop_token& stop) {
  const auto& recipe = manifest_.training;
  TRY(sampler_.begin(*blobs_, place_of(unit_for(recipe, {}, {done_}, 0))));
  std::vector<float> change(tuning.values.size());
  auto score = TRY(model.score(TRY(sampler_.batch(0)), change, stop));
  score.tokens = std::max<std::uint64_t>(score.tokens, 1);
  if (!std::isfinite(score.total_loss) || !all_finite(bytes_of(change)))
    return fail(Cause::not_finite, "the loss is not finite");
  for (auto& value : change) value /= static_cast<float>(score.tokens);
  first_.resize(change.size());
  second_.resize(change.size());
  apply_optimizer(recipe.optimizer, tuning.graph, {change, tuning.values, first_, second_}, done_++,
                  manifest_.goal.rounds, 1);
  std::ranges::transform(tuning.values, change, tuning.values.begin(), std::plus());
  return score.loss();
}

}  // namespace potluck
