#include "spec/training_keys.h"

#include <algorithm>

#include "spec/codec_choice.h"
#include "spec/privacy_keys.h"

namespace potluck {
namespace {

constexpr std::uint32_t whole_keep = 4096;
constexpr std::uint32_t large_crowd = 16;

bool sets(const CampaignFile& file, std::string_view key) {
  return file.settings.contains(format_text("training.{}", key));
}

// The rate that trains a model from nothing would wipe out what a base model knows.
double gentleness(const ModelSpec& model) {
  if (model.lora.rank > 0) return 1.0 / 3;
  return model.new_head && !model.freeze.empty() ? 1 : 1.0 / 30;
}

// The mean of many long units is little better than that of a few. Short ones under more outer momentum use them all.
// These go together, so a file that chooses a unit's length gets none of them.
void suit_to_crowd(const CampaignFile& file, Recipe& recipe) {
  const auto& written = file.training;
  if (file.model.family == Family::own) return;
  if (written.units_per_round < large_crowd || sets(file, "round_seconds") || sets(file, "local_steps")) return;
  if (recipe.rule != Rule::local || recipe.traffic != Traffic::low || recipe.optimizer.kind != OptimizerKind::muon)
    return;
  recipe.local_steps = 5;
  recipe.optimizer.learning_rate = 0.008;
  recipe.outer_rate = 1;
  recipe.outer_momentum = 0.75;
}

// Experts learn to suit the weights that volunteers hold, so a step must not carry those further. Gradients come late.
void suit_to_hosts(std::uint32_t in_flight, Recipe& recipe) {
  recipe.outer_rate = 1;
  recipe.outer_momentum = 0;
  recipe.optimizer.momentum = 0.5;
  recipe.optimizer.learning_rate = std::min(recipe.optimizer.learning_rate, 5e-3 / in_flight);
}

void copy_set_keys(const CampaignFile& file, Recipe& recipe) {
  auto written = file.training;
  std::map<std::string_view, const void*> values;
  const auto note = [&](const char* key, const auto& value, Range = {}) { values[key] = &value; };
  written.fields(note);
  const auto copy = [&]<class T>(const char* key, T& into, Range = {}) {
    if (sets(file, key)) into = *static_cast<const T*>(values.at(key));
  };
  recipe.fields(copy);
}

bool takes_keep(CodecKind kind) { return kind >= CodecKind::ternary && kind < CodecKind::powersgd; }

}  // namespace

Recipe recipe_with(const CampaignFile& file, Traffic traffic, bool from_a_base) {
  const auto& written = file.training;
  const bool remembers = sets(file, "upload") && has_memory(written.upload);
  const auto rule = remembers && !sets(file, "rule") ? Rule::sync : written.rule;
  // Muon moves as far in every direction, and so fits the noise in a table's few, correlated columns.
  const bool noisy = file.model.input == Input::table || file.privacy.policy.is_differential();
  const auto usual = noisy || file.model.hosted ? OptimizerKind::adamw : OptimizerSpec().kind;
  if (file.model.hosted && !sets(file, "traffic")) traffic = Traffic::full;  // activations dwarf it
  const auto preset = preset_recipe(rule, traffic, sets(file, "optimizer") ? written.optimizer.kind : usual);
  auto recipe = sets(file, "upload") ? with_codec_defaults(preset, written.upload) : preset;
  if (sets(file, "optimizer") && recipe.optimizer.kind != preset.optimizer.kind) recipe.optimizer = preset.optimizer;
  suit_to_crowd(file, recipe);
  suit_to_data_elsewhere(file, recipe);
  if (file.model.hosted) suit_to_hosts(written.in_flight, recipe);
  if (from_a_base) recipe.optimizer.learning_rate *= gentleness(file.model);
  copy_set_keys(file, recipe);
  if (recipe.upload == CodecKind::subset && sets(file, "upload_keep") && !sets(file, "download_keep")) {
    recipe.download_keep = std::min(2 * recipe.upload_keep, whole_keep);
  }
  // Steps of one bit have no room for momentum, which lies outside the round's subset.
  if (recipe.upload == CodecKind::subset && recipe.download == CodecKind::subset && recipe.download_bits == 1) {
    if (!sets(file, "download_keep")) recipe.download_keep = recipe.upload_keep;
    if (!sets(file, "outer_momentum")) recipe.outer_momentum = 0;
  }
  if (recipe.upload == CodecKind::dgc && recipe.download == CodecKind::dgc && !sets(file, "download_keep")) {
    recipe.download_keep = std::min(recipe.units_per_round * recipe.upload_keep, whole_keep);
  }
  return recipe;
}

Policy policy_with(const CampaignFile& file, Traffic traffic) {
  auto policy = file.policy;
  if (traffic == Traffic::minimal && !file.settings.contains("policy.lease_seconds")) {
    policy.lease_seconds = frugal_lease_seconds;
  }
  return policy;
}

Result<> check_training_keys(const CampaignFile& file) {
  struct Idle {
    const char* key;
    bool applies;
    std::string_view beside;
    std::string_view remedy;
  };
  const auto& recipe = file.training;
  const bool sync = recipe.rule == Rule::sync;
  const bool fixed = recipe.pace == Pace::fixed;
  constexpr std::string_view under_sync = R"(under rule = "sync")";
  constexpr std::string_view at_fixed = R"(at pace = "fixed")";
  constexpr std::string_view size_a_round = ", and size a round with `units_per_round`, `local_steps` and `batch`";
  const auto upload = format_text(R"(with upload = "{}")", name_of(recipe.upload));
  const auto download = format_text(R"(with download = "{}")", name_of(recipe.download));
  const auto either = [&](CodecKind kind) { return recipe.upload == kind || recipe.download == kind; };
  const auto idle_keys = std::to_array<Idle>({
      {"training.outer_rate", sync, under_sync, ", and set `learning_rate`"},
      {"training.outer_momentum", sync, under_sync, ", and set `learning_rate`"},
      {"training.round_seconds", fixed, at_fixed, size_a_round},
      {"training.round_seconds", sync, under_sync, size_a_round},
      {"training.overlap", fixed, at_fixed},
      {"training.overlap", sync, under_sync},
      {"policy.speed_limit", fixed, at_fixed},
      {"training.upload_keep", !takes_keep(recipe.upload), upload},
      {"training.download_keep", !takes_keep(recipe.download), download},
      {"training.upload_bits", recipe.upload != CodecKind::subset, upload, R"(, or choose "subset")"},
      {"training.download_bits", recipe.download != CodecKind::subset, download, R"(, or choose "subset")"},
      {"training.rank", !either(CodecKind::powersgd), upload, R"(, or choose "powersgd")"},
      {"training.codec_warmup", !either(CodecKind::dgc), upload, R"(, or choose "dgc")"},
      {"training.memory_decay", recipe.upload != CodecKind::demo, upload, R"(, or choose "demo")"},
      {"training.in_flight", !file.model.hosted, "without hosted experts"},
      {"training.expert_seconds", !file.model.hosted, "without hosted experts"},
      {"training.frozen_by", recipe.frozen_layers == 0, "without `frozen_layers`"},
  });
  for (const auto& [key, applies, beside, remedy] : idle_keys) {
    if (!applies || !file.settings.contains(key)) continue;
    return file.blame(key, format_text("this key has no effect {}. Remove it{}.", beside, remedy));
  }
  return {};
}

}  // namespace potluck
