#include "spec/campaign_file.h"

#include <cmath>

#include "base/text.h"
#include "base/wording.h"
#include "spec/needs.h"

namespace potluck {
namespace {

// About what a model needs to be worth its size (Hoffmann et al., 2022).
constexpr std::uint64_t default_tokens_per_parameter = 20;
constexpr double default_epochs = 10;
constexpr double default_epochs_from_a_base = 3;

constexpr std::uint64_t default_evaluations = 10;
constexpr std::uint64_t default_releases = 5;
constexpr std::uint64_t fewest_rounds_between_releases = 10;
constexpr std::uint64_t default_rounds_between_evaluations = 100;

double tokens_for(const GoalChoice& goal, const Manifest& manifest) {
  const auto corpus = static_cast<double>(manifest.data.train_tokens());
  if (goal.tokens) return static_cast<double>(*goal.tokens);
  if (goal.epochs) return *goal.epochs * corpus;
  if (manifest.base) return default_epochs_from_a_base * corpus;
  if (manifest.data.encoding.kind != DataKind::text) return default_epochs * corpus;
  return static_cast<double>(default_tokens_per_parameter * build_graph(manifest.model).size());
}

// Whole rounds, so a goal in tokens is met or just passed.
double rounds_for(const GoalChoice& goal, const Manifest& manifest) {
  if (goal.rounds) return static_cast<double>(*goal.rounds);
  return std::ceil(tokens_for(goal, manifest) / static_cast<double>(manifest.tokens_per_round()));
}

// A whole number of evaluations apart, so that each release has its loss.
std::uint32_t default_release_interval(const Manifest& manifest) {
  const std::uint64_t between = std::max(manifest.policy.evaluate_every, 1U);
  const auto rounds = std::max(manifest.goal.rounds / default_releases, fewest_rounds_between_releases);
  return static_cast<std::uint32_t>(std::min((rounds + between - 1) / between * between, limits::rounds));
}

ModelSpec sized_by(ModelSpec model, const Encoding& encoding) {
  if (encoding.tokenizer && model.vocabulary == 0) model.vocabulary = encoding.tokenizer->vocabulary;
  if (encoding.image) {
    model.image = encoding.image->side;
    model.channels = encoding.image->channels;
  }
  model.features = static_cast<std::uint32_t>(std::min<std::uint64_t>(encoding.features(), UINT32_MAX));
  model.outputs = model.task == Task::regress ? 1 : static_cast<std::uint32_t>(encoding.classes.size());
  return completed(std::move(model));
}

}  // namespace

std::unexpected<Error> CampaignFile::blame(const std::string& key, std::string_view message) const {
  auto found = settings.find(key);
  // A key left at its default has no line, but the first of its table is near.
  const auto table = key.substr(0, key.find('.') + 1);
  if (found == settings.end()) found = settings.lower_bound(table);
  if (found == settings.end() || !found->first.starts_with(table)) {
    return fail(Cause::input, "{}: {}", path.string(), message);
  }
  return fail(Cause::input, "{}:{}: {}", path.string(), found->second.line, message);
}

Result<> CampaignFile::check_model() const {
  // The least that any data could give, so that only what no data would mend is refused.
  auto least = model;
  for (auto* size : {&least.vocabulary, &least.features, &least.outputs, &least.channels}) *size = std::max(*size, 1U);
  if (!model.graph.empty() && model.graph.back().width > 0) least.vocabulary = least.outputs = model.graph.back().width;
  Result<> outcome;
  for (const std::uint32_t side : {32, 28, 8, 64, 96, 128, 224, 1024}) {
    if (model.image == 0) least.image = side;
    try {
      build_graph(least);
      return {};
    } catch (const BadModel& error) {
      // Any other mistake is better told with the images' true sizes.
      if (model.input == Input::images && !std::string_view(error.what()).contains("limit")) return {};
      if (outcome) outcome = blame(error.key, error.what());
    }
    if (model.input != Input::images || model.image > 0) break;
  }
  return outcome;
}

Result<Manifest> CampaignFile::to_manifest(DataSpec prepared) const {
  Manifest manifest{.needs = std::string(oldest_fitting_version),
                    .name = name,
                    .licence = licence,
                    .model = sized_by(model, prepared.encoding),
                    .base = base,
                    .data = std::move(prepared),
                    .training = training,
                    .goal = {.loss = goal.loss, .accuracy = goal.accuracy},
                    .policy = policy,
                    .trust = trust,
                    .privacy = privacy.policy,
                    .releases = releases};
  if (const auto conflict = find_conflict(manifest)) return blame(conflict->key, conflict->message);
  const auto rounds = rounds_for(goal, manifest);
  if (rounds > limits::rounds) {
    return blame("goal.tokens",
                 format_text("the goal takes {:.0f} rounds, over the limit of {}. Make rounds larger, or "
                             "the goal smaller.",
                             rounds, say_count(limits::rounds)));
  }
  manifest.goal.rounds = static_cast<std::uint64_t>(rounds);
  if (training.pace == Pace::elastic && training.rule == Rule::local && !goal.rounds) {
    manifest.goal.tokens = static_cast<std::uint64_t>(std::ceil(tokens_for(goal, manifest)));
  }
  // A goal of loss or accuracy is noticed only when it is looked for.
  if (!settings.contains("policy.evaluate_every") && !goal.loss && !goal.accuracy) {
    manifest.policy.evaluate_every = static_cast<std::uint32_t>(
        std::clamp<std::uint64_t>(manifest.goal.rounds / default_evaluations, 1, default_rounds_between_evaluations));
  }
  if (!settings.contains("releases.every") && !manifest.model.hosted)
    manifest.releases.every = default_release_interval(manifest);
  if (releases.is_restricted() && !settings.contains("releases.credit"))
    manifest.releases.credit = manifest.tokens_per_round();
  return manifest;
}

Result<CampaignFile> read_campaign_file(const std::filesystem::path& path) {
  std::error_code ignored;
  const auto file = std::filesystem::is_directory(path, ignored) ? path / "campaign.toml" : path;
  const auto text = TRY(read_text(file, limits::campaign_file_bytes));
  return parse_campaign_file(text, file);
}

}  // namespace potluck
