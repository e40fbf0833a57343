#include "spec/campaign_file.h"

#include <cmath>

#include "base/text.h"
#include "base/wording.h"

namespace potluck {
namespace {

// About what a model needs to be worth its size (Hoffmann et al., 2022).
constexpr std::uint64_t default_tokens_per_parameter = 20;

constexpr std::uint64_t default_evaluations = 10;
constexpr std::uint64_t default_rounds_between_evaluations = 100;

// Whole rounds, so a goal in tokens is met or just passed.
double rounds_for(const GoalChoice& goal, const Manifest& manifest) {
  if (goal.rounds) return static_cast<double>(*goal.rounds);
  std::uint64_t corpus = 0;
  for (const auto& shard : manifest.data.train) corpus += shard.tokens;
  const auto parameters = build_graph(manifest.model, manifest.data.tokenizer.vocabulary()).size();
  const auto tokens = goal.epochs
                          ? *goal.epochs * static_cast<double>(corpus)
                          : static_cast<double>(goal.tokens.value_or(default_tokens_per_parameter * parameters));
  return std::ceil(tokens / static_cast<double>(manifest.tokens_per_round()));
}

}  // namespace

std::vector<std::filesystem::path> CampaignFile::data_paths() const {
  std::vector<std::filesystem::path> paths;
  paths.reserve(data.train.size());
  for (const auto& file : data.train) paths.push_back(path.parent_path() / file);
  return paths;
}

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

Result<Manifest> CampaignFile::to_manifest(DataSpec prepared) const {
  Manifest manifest{.name = name,
                    .model = model,
                    .data = std::move(prepared),
                    .training = training,
                    .goal = {.loss = goal.loss, .accuracy = goal.accuracy},
                    .policy = policy};
  if (const auto conflict = find_conflict(manifest)) return blame(conflict->key, conflict->message);
  const auto rounds = rounds_for(goal, manifest);
  if (rounds > limits::rounds) {
    return blame("goal.tokens",
                 std::format("the goal takes {:.0f} rounds, over the limit of {}. Make rounds larger, or "
                             "the goal smaller.",
                             rounds, say_count(limits::rounds)));
  }
  manifest.goal.rounds = static_cast<std::uint64_t>(rounds);
  // A goal of loss or accuracy is noticed only when it is looked for.
  if (!settings.contains("policy.evaluate_every") && !goal.loss && !goal.accuracy) {
    manifest.policy.evaluate_every = static_cast<std::uint32_t>(
        std::clamp<std::uint64_t>(manifest.goal.rounds / default_evaluations, 1, default_rounds_between_evaluations));
  }
  return manifest;
}

Result<CampaignFile> read_campaign_file(const std::filesystem::path& path) {
  std::error_code ignored;
  const auto file = std::filesystem::is_directory(path, ignored) ? path / "campaign.toml" : path;
  const auto text = TRY(read_text(file, limits::campaign_file_bytes));
  return parse_campaign_file(text, file);
}

}  // namespace potluck
