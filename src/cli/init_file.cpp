#include "cli/init_file.h"

#include "base/text.h"
#include "cli/draft.h"
#include "reader/paths.h"
#include "reader/words.h"

namespace potluck {
namespace {

// More text than this for each parameter is better spent on a larger model (Hoffmann et al., 2022).
constexpr std::uint64_t tokens_per_parameter = 20;
constexpr std::uint64_t fewest_rounds = 10;
constexpr std::uint64_t steps_worth_a_unit = 10;
constexpr std::uint64_t smallest_batch = 4;

std::uint64_t fitting_rounds(const Campaign& campaign) {
  const auto& manifest = campaign.manifest;
  auto rounds = manifest.goal.rounds;
  if (manifest.model.task == Task::next_token && !manifest.base) {
    rounds = std::min(rounds, tokens_per_parameter * campaign.graph.size() / manifest.tokens_per_round());
  }
  return std::max(fewest_rounds, rounds);
}

// Ten rounds of a template's units would pass over a small corpus so often that a trained model learnt it by heart.
bool shrink_units(Draft& draft, const Manifest& manifest) {
  const auto& training = manifest.training;
  if (!manifest.base || !manifest.goal.tokens || manifest.goal.rounds >= fewest_rounds) return false;
  if (training.rule != Rule::local) return false;
  const auto samples = std::uint64_t{training.batch} * training.local_steps * *manifest.goal.tokens /
                       (fewest_rounds * manifest.tokens_per_round());
  const auto batch = std::min<std::uint64_t>(std::max(samples / steps_worth_a_unit, smallest_batch), training.batch);
  draft.set("training", "batch", std::to_string(batch));
  draft.set("training", "local_steps", std::to_string(std::max<std::uint64_t>(samples / batch, 1)));
  return true;
}

bool sets_any(const InitChoices& choices, std::string_view prefix) {
  return std::ranges::any_of(choices.settings, [&](const auto& each) { return each.starts_with(prefix); });
}

// An absolute path that is outside the folder stays right if the folder moves.
std::string seen_from(const fs::path& folder, const std::string& file) {
  const auto relative = fs::proximate(file, folder);
  return fs::path(file).is_relative() || *relative.begin() != ".." ? relative.string() : file;
}

bool are_images(std::span<const std::string> names) {
  const auto files = expand_paths("", names).value_or(std::vector<fs::path>());
  return std::ranges::any_of(files, [](const fs::path& file) {
    return std::ranges::contains(std::to_array<std::string_view>({".png", ".jpg", ".jpeg", ".bin"}),
                                 kind_of_file(file)) ||
           file.filename().string().contains("idx3");
  });
}

std::string template_over(const ModelSpec& base) {
  if (base.input != Input::text) return base.input == Input::images ? "resnet" : "mlp";
  return base.task == Task::masked ? "albert" : "gpt2";
}

// A value is TOML, or else plain text.
Result<> apply_setting(Draft& draft, std::string_view setting) {
  const auto equals = setting.find('=');
  const auto dot = setting.substr(0, equals).find('.');
  if (equals == std::string_view::npos || dot == std::string_view::npos || equals + 1 == setting.size()) {
    return fail(Cause::input, "--set takes table.key=value, such as model.width=256, not `{}`.",
                shortened(setting, 64));
  }
  const auto value = setting.substr(equals + 1);
  const bool toml = value == "true" || value == "false" || value.find_first_of("0123456789[\"'") == 0;
  const auto key = setting.substr(dot + 1, equals - dot - 1);
  const bool length = key == "rounds" || key == "tokens";
  draft.set(setting.substr(0, dot), key, toml ? std::string(value) : toml_string(value), length ? "epochs" : "");
  return {};
}

std::string chosen_template(const InitChoices& choices, const std::optional<ModelFolder>& base) {
  if (!choices.template_name.empty()) return choices.template_name;
  if (base) return template_over(base->graph.model);
  if (!choices.label.empty() || choices.regress) return "mlp";
  return are_images(choices.data) ? "resnet" : "tiny";
}

Result<Draft> make_draft(const InitChoices& choices, const std::string& name, const std::optional<ModelFolder>& base) {
  Draft draft(chosen_template(choices, base));
  draft.set("", "name", toml_string(name.empty() ? "campaign" : name));
  draft.set("data", "train", toml_list(choices.data));
  if (!choices.licence.empty()) draft.set("", "licence", toml_string(choices.licence));
  if (choices.label.empty()) draft.remove("data", std::to_array<std::string_view>({"label"}));
  draft.remove("data", std::to_array<std::string_view>({"ignore"}));
  if (!choices.label.empty()) draft.set("data", "label", toml_string(choices.label));
  if (!choices.ignore.empty()) draft.set("data", "ignore", toml_list(choices.ignore));
  if (!choices.column.empty()) draft.set("data", "column", toml_string(choices.column));
  if (choices.regress) draft.set("model", "task", "\"regress\"");
  if (base) draft.start_from(choices.from, base->graph.model);
  // The head is new until the data shows that it has the base model's own classes.
  if (base && base->graph.model.input != Input::text && choices.template_name != "swav") {
    draft.set("model", "task",
              choices.regress || base->graph.model.task == Task::regress ? "\"regress\"" : "\"classify\"");
    draft.set("model", "new_head", "true");
  }
  for (const auto& setting : choices.settings) TRY(apply_setting(draft, setting));
  return draft;
}

}  // namespace

Result<fs::path> write_campaign_file(InitChoices choices, const std::stop_token& stop) {
  auto path = fs::path(choices.folder) / "campaign.toml";
  if (path_exists(path))
    return fail(Cause::input, "{} exists already. Edit it, or name another folder.", path.string());
  const auto folder = fs::weakly_canonical(fs::absolute(path)).parent_path();
  std::optional<ModelFolder> base;
  if (!choices.from.empty()) base = TRY(open_base({.path = "--from", .from = choices.from}, stop, choices.proxy));
  auto draft = TRY(make_draft(
      choices,
      shortened(printable(choices.name.empty() ? folder.filename().string() : choices.name), limits::name_bytes),
      base));
  auto campaign = draft.try_out(stop, choices.proxy);
  if (!campaign && campaign.error().cause == Cause::input && campaign.error().message.contains('`')) {
    campaign.error().message += " (`init` takes any key as --set table.key=value.)";
  }
  const auto manifest = TRY(auto(campaign)).manifest;
  if (base && base->graph.model.task == manifest.model.task && manifest.model.outputs == base->graph.model.outputs &&
      base->reading.encoding.classes == manifest.data.encoding.classes && choices.label.empty()) {
    draft.remove("model", std::to_array<std::string_view>({"new_head"}));
  }
  if (!sets_any(choices, "goal.")) {
    const bool sized = sets_any(choices, "training.batch=") || sets_any(choices, "training.local_steps=");
    if (!sized && shrink_units(draft, manifest)) campaign = TRY(draft.try_out(stop, choices.proxy));
    // Not in rounds, whose size follows the crowd.
    const auto tokens = fitting_rounds(*campaign) * campaign->manifest.tokens_per_round();
    draft.set("goal", "tokens", format_text("{}  # or epochs, rounds, loss, accuracy", tokens), "epochs");
  }
  for (auto& file : choices.data) file = seen_from(folder, file);
  draft.set("data", "train", toml_list(choices.data));
  if (!choices.from.empty() && path_exists(choices.from))
    draft.set("model", "from", toml_string(seen_from(folder, choices.from)));
  TRY(make_folder(folder));
  TRY(write_file(path, bytes_of(draft.toml()), {.replace = false}));
  return path;
}

}  // namespace potluck
