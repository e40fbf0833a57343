// The relations that must hold between a manifest's fields.
#include <algorithm>
#include <tuple>

#include "base/wording.h"
#include "spec/codec_choice.h"
#include "spec/experts.h"
#include "spec/frozen_layers.h"
#include "spec/manifest.h"
#include "spec/privacy_keys.h"

namespace potluck {
namespace {

std::optional<Conflict> find_data_conflict(const Manifest& manifest) {
  const auto& data = manifest.data;
  if (!fits(manifest.model, data.encoding)) return Conflict{"data.train", "the data does not fit the model."};
  if (data.train.empty() == data.is_at_hub() || (data.train.empty() && !data.holdout.empty())) {
    return Conflict{"data.train", "a campaign has shards if its data is shared, and otherwise none."};
  }
  const auto too_short = [&](const Shard& shard) { return shard.tokens <= manifest.model.context; };
  if (data.encoding.kind == DataKind::text &&
      (std::ranges::any_of(data.train, too_short) || std::ranges::any_of(data.holdout, too_short))) {
    return Conflict{"data.train", "a shard is shorter than the context. Add text, or lower `context`."};
  }
  if (data.holdout.empty() && data.held_share == 0 && (manifest.goal.loss || manifest.goal.accuracy)) {
    return Conflict{"data.holdout", "a goal of loss or accuracy needs held-out data. Set `holdout` above 0."};
  }
  return std::nullopt;
}

std::optional<Conflict> find_recipe_conflict(const Manifest& manifest, const Graph& graph) {
  const auto& input = graph.layers.front().shape;
  const auto values = std::uint64_t{manifest.training.batch} * input.channels * input.places();
  if (values > limits::batch_values) {
    return Conflict{"training.batch", format_text("a batch has {} numbers, over the limit of {}. Lower `batch`.",
                                                  say_count(values), say_count(limits::batch_values))};
  }
  if (manifest.tokens_per_unit() > limits::tokens_per_unit) {
    return Conflict{"training.batch",
                    format_text("a unit has {} tokens, over the limit of {}. Lower `batch` or `local_steps`.",
                                say_count(manifest.tokens_per_unit()), say_count(limits::tokens_per_unit))};
  }
  if (manifest.data.is_own() && (manifest.training.rule != Rule::local || manifest.training.batch != 1)) {
    return Conflict{"training.rule", R"(a script has its own optimizer and batches, so it needs rule = "local".)"};
  }
  if (manifest.training.batch < 2 && !manifest.data.is_own() && graph.size(TensorKind::statistic) > 0) {
    return Conflict{"training.batch", "batch norm needs a `batch` of at least 2."};
  }
  if (manifest.training.optimizer.kind == OptimizerKind::sign && manifest.training.rule != Rule::sync) {
    return Conflict{"training.optimizer", "the optimizer `sign` needs rule = \"sync\"."};
  }
  if (auto conflict = find_codec_conflict(manifest.training)) return conflict;
  if (auto conflict = find_freezing_conflict(graph, manifest.training)) return conflict;
  if (manifest.goal.accuracy && !has_accuracy(manifest.model.task)) {
    return Conflict{"goal.accuracy",
                    format_text("the task `{}` has no accuracy. Set a goal of `loss`.", name_of(manifest.model.task))};
  }
  if (manifest.policy.evaluate_every == 0 && (manifest.goal.loss || manifest.goal.accuracy)) {
    return Conflict{"policy.evaluate_every", "a goal of loss or accuracy needs `evaluate_every` above 0."};
  }
  return std::nullopt;
}

std::optional<Conflict> find_prompt_conflict(const Manifest& manifest) {
  if (manifest.model.task == Task::next_token) return std::nullopt;
  if (!manifest.policy.prompt.empty())
    return Conflict{"policy.prompt", "this model writes no text, so it takes no `prompt`."};
  if (!manifest.policy.prompts.empty())
    return Conflict{"policy.prompts", "this model writes no text, so it takes no `prompts`."};
  return std::nullopt;
}

std::optional<Conflict> find_trust_conflict(const Manifest& manifest) {
  const auto& [trust, recipe] = std::tie(manifest.trust, manifest.training);
  if (trust.is_private() && trust.admission == Admission::open) {
    return Conflict{"trust.visibility", R"(anyone could join and read it all. Set admission = "invite" or "vouched".)"};
  }
  if (!trust.probes.empty() && manifest.model.task != Task::next_token) {
    return Conflict{"trust.probes", "this model writes no text, so it takes no `probes`."};
  }
  if (trust.merge == MergeRule::mean) return std::nullopt;
  if (recipe.upload > CodecKind::dense8) {
    return Conflict{"trust.merge", format_text("the merge `{}` would erase most of what the sparse codec `{}` sends. "
                                               R"(Set upload = "dense8", "dense16" or "dense32".)",
                                               name_of(trust.merge), name_of(recipe.upload))};
  }
  if (recipe.pace != Pace::fixed || recipe.units_per_round > TrustPolicy::most_robust_units) {
    return Conflict{"trust.merge", format_text(R"(the merge `{}` needs pace = "fixed", and at most {} units a round.)",
                                               name_of(trust.merge), TrustPolicy::most_robust_units)};
  }
  return std::nullopt;
}

std::optional<Conflict> find_hosting_conflict(const Manifest& manifest, const Graph& graph) {
  const auto& model = manifest.model;
  if (!model.hosted) return std::nullopt;
  if (ExpertLayers(graph).count() == 0) return Conflict{"model.hosted", "this model has no layer of experts to host."};
  build_graph(whole(model));  // for its limits
  if (manifest.base || !model.freeze.empty() || manifest.training.frozen_layers > 0)
    return Conflict{"model.hosted", "hosted experts start from nothing and are all trained, so nothing is frozen."};
  if (manifest.trust.admission == Admission::open) {
    return Conflict{"model.hosted",
                    "every volunteer moves the experts, and nobody can audit that. Under [trust], set "
                    R"(admission = "invite" or "vouched".)"};
  }
  if (manifest.trust.is_private() || manifest.releases.is_restricted() || !manifest.data.is_at_hub()) {
    return Conflict{"model.hosted",
                    "hosts are reached by peer links, so the weights must be for everyone, and the "
                    "data at the hub."};
  }
  if (manifest.releases.every > 0)
    return Conflict{"releases.every", "the hub keeps only the newest of each hosted expert. Remove this key."};
  return std::nullopt;
}

}  // namespace

std::optional<Conflict> find_conflict(const Manifest& manifest) {
  try {
    const auto graph = build_graph(manifest.model);
    if (auto conflict = find_privacy_conflict(manifest, graph)) return conflict;
    if (auto conflict = find_hosting_conflict(manifest, graph)) return conflict;
    if (auto conflict = find_data_conflict(manifest)) return conflict;
    if (auto conflict = find_recipe_conflict(manifest, graph)) return conflict;
    if (auto conflict = find_prompt_conflict(manifest)) return conflict;
    return find_trust_conflict(manifest);
  } catch (const BadModel& error) {
    return Conflict{error.key, error.what()};
  }
}

}  // namespace potluck
