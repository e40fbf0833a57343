#include "spec/manifest.h"

#include "base/hash.h"
#include "base/json.h"
#include "base/version.h"
#include "base/wording.h"
#include "spec/codec_choice.h"
#include "spec/experts.h"
#include "spec/frozen_layers.h"
#include "spec/needs.h"
#include "spec/privacy_keys.h"

namespace potluck {
namespace {

// In multiples of the recipe's unit.
constexpr std::uint64_t largest_unit = 256;

bool text_fits(const ModelSpec& model, const Encoding& encoding) {
  if (!encoding.tokenizer || encoding.tokenizer->vocabulary > model.vocabulary) return false;
  const auto& tokenizer = *encoding.tokenizer;
  if (model.task != Task::masked) return encoding.kind == DataKind::text || encoding.kind == DataKind::conversations;
  return encoding.kind == DataKind::text &&
         std::ranges::all_of(std::array{tokenizer.mask, tokenizer.first, tokenizer.separator},
                             [&](const auto& token) { return token && *token < tokenizer.vocabulary; });
}

bool images_fit(const ModelSpec& model, const Encoding& encoding) {
  if (encoding.kind != DataKind::images || !encoding.image) return false;
  const auto& image = *encoding.image;
  return image.side == model.image && image.channels == model.channels && image.channels != 2 &&
         image.mean.size() == image.channels && image.deviation.size() == image.channels &&
         std::ranges::all_of(image.deviation, [](double deviation) { return deviation > 1e-6; });
}

bool table_fits(const ModelSpec& model, const Encoding& encoding) {
  return encoding.kind == DataKind::table && encoding.features() == model.features &&
         std::ranges::count(encoding.columns, ColumnKind::label, &ColumnSpec::kind) == 1;
}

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

// This comes before all else, as a newer manifest may differ in any other way.
Result<> check_needs(const Json& manifest) {
  const auto needs = manifest.is_object() ? manifest.value("needs", Json()) : Json();
  if (needs.is_null()) return {};
  const auto version = needs.is_string() ? parse_version(needs.get<std::string>()) : std::nullopt;
  if (!version) return fail(Cause::damaged, "manifest.needs is not a version such as {}", product_version);
  if (version <= parse_version(product_version)) return {};
  const auto [major, minor, patch] = *version;
  return fail(Cause::failed, "this campaign needs Potluck {}.{}.{} or later, and this is {}. Install a newer Potluck.",
              major, minor, patch, product_version);
}

}  // namespace

std::uint64_t Manifest::most_samples_per_unit() const {
  if (training.pace == Pace::fixed) return samples_per_unit();
  const auto wanted = training.rule == Rule::sync ? samples_per_round() : largest_unit * samples_per_unit();
  return std::min(wanted, limits::tokens_per_unit / tokens_per_sample());
}

bool fits(const ModelSpec& model, const Encoding& encoding) {
  if (model.input == Input::own) return encoding.kind == DataKind::own && !encoding.tokenizer;
  if (model.input == Input::text) return text_fits(model, encoding);
  if (model.task == Task::classify && encoding.classes.size() != model.outputs) return false;
  if (model.task == Task::regress && model.outputs != 1) return false;
  return model.input == Input::images ? images_fit(model, encoding) : table_fits(model, encoding);
}

Result<Graph> checked_graph(const ModelSpec& model) {
  try {
    return build_graph(model);
  } catch (const BadModel& error) {
    return fail(Cause::input, "{}", error.what());
  }
}

std::optional<Conflict> find_conflict(const Manifest& manifest) {
  try {
    const auto graph = build_graph(manifest.model);
    if (auto conflict = find_privacy_conflict(manifest, graph)) return conflict;
    if (auto conflict = find_hosting_conflict(manifest, graph)) return conflict;
    return find_data_conflict(manifest).or_else([&] { return find_recipe_conflict(manifest, graph); }).or_else([&] {
      return find_prompt_conflict(manifest).or_else([&] { return find_trust_conflict(manifest); });
    });
  } catch (const BadModel& error) {
    return Conflict{error.key, error.what()};
  }
}

Result<Campaign> Campaign::parse(std::string manifest_text) {
  const auto json = TRY(parse_json(manifest_text, "the manifest"));
  TRY(check_needs(json));
  if (!json.is_object() || json.value("format", Json()) != Manifest::current_format) {
    return fail(Cause::failed, "the manifest is not in format {}. Install a newer Potluck.", Manifest::current_format);
  }
  auto manifest = TRY(record_of<Manifest>(json, "manifest", UnknownFields::refuse));
  if (const auto conflict = find_conflict(manifest)) {
    return fail(Cause::damaged, "the manifest is not valid: {}", conflict->message);
  }
  auto graph = build_graph(manifest.model);
  const auto id = hash_of<CampaignId>(bytes_of(manifest_text));
  return Campaign{
      .id = id, .manifest_text = std::move(manifest_text), .manifest = std::move(manifest), .graph = std::move(graph)};
}

Result<Campaign> Campaign::from(const Manifest& manifest) {
  auto text = print_record(manifest);
  if (text.size() > limits::manifest_bytes) {
    return fail(Cause::input, "the manifest takes {}, over the limit of {}. Use fewer columns, categories or classes.",
                say_bytes(text.size()), say_bytes(limits::manifest_bytes));
  }
  return parse(std::move(text));
}

}  // namespace potluck
