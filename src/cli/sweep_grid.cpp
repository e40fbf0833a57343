#include "cli/sweep_grid.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <set>

#include "base/text.h"
#include "base/wording.h"
#include "spec/frozen_layers.h"

namespace potluck {
namespace {

using GridValues = std::set<std::uint32_t>;

// As for `local_steps`.
constexpr std::uint32_t most_steps = 100'000;

// The default grid lies this far from the campaign's own recipe.
constexpr std::uint64_t steps_factor = 4;
constexpr std::uint32_t keep_factor = 8;

// How far the tokens may move, to make whole rounds in every cell.
constexpr double tokens_slack = 0.1;

bool has_keep(CodecKind kind) {
  return kind == CodecKind::ternary || kind == CodecKind::subset || kind == CodecKind::dgc || kind == CodecKind::demo;
}

Result<GridValues> parse_list(const std::vector<std::string>& words, std::string_view flag, Range range) {
  const bool keeps = flag == "--keep";
  GridValues values;
  for (auto word : words) {
    std::ranges::replace(word, ' ', ',');
    for (const auto part : std::views::split(word, ',')) {
      const std::string_view item(part);
      const auto number = parse_count(item);
      if (number && range.holds(static_cast<double>(*number))) {
        values.insert(static_cast<std::uint32_t>(*number));
      } else if (keeps && item == "dense") {
        values.insert(GridCell::dense);
      } else if (!item.empty()) {
        return fail(Cause::input, "{} takes {}whole numbers from {} to {:.0f}, not `{}`.", flag,
                    keeps ? "`dense` or " : "", range.low, range.high, printable(shortened(item, 32)));
      }
    }
  }
  if (values.empty() && !words.empty()) return fail(Cause::input, "{} needs at least one value.", flag);
  if (values.size() > limits::sweep_values) {
    return fail(Cause::input, "{} has {} values, over the limit of {}. Sweep in parts.", flag, values.size(),
                limits::sweep_values);
  }
  return values;
}

std::uint64_t nearest_multiple(std::uint64_t count, std::uint64_t of) {
  return std::max<std::uint64_t>(1, (count + of / 2) / of) * of;
}

// Nearest as a ratio.
std::uint32_t nearest_divisor(std::uint64_t batches, double steps) {
  std::uint32_t best = 1;
  const auto distance = [&](std::uint32_t divisor) { return std::abs(std::log(divisor / steps)); };
  for (std::uint32_t divisor = 2; divisor <= std::min<std::uint64_t>(batches, most_steps); ++divisor) {
    if (batches % divisor == 0 && distance(divisor) < distance(best)) best = divisor;
  }
  return best;
}

bool is_near(std::uint64_t batches, std::uint64_t wanted) {
  return std::abs(static_cast<double>(batches) / static_cast<double>(wanted) - 1) <= tokens_slack;
}

struct Lengths {
  GridValues steps;
  std::uint64_t batches = 0;
};

Lengths default_lengths(std::uint64_t own_steps, std::uint64_t wanted) {
  const auto own = std::min(own_steps, wanted);
  auto batches = nearest_multiple(wanted, steps_factor * own);
  if (!is_near(batches, wanted)) batches = nearest_multiple(wanted, own);
  if (!is_near(batches, wanted)) batches = wanted;
  const auto near = [&](double factor) { return nearest_divisor(batches, factor * static_cast<double>(own)); };
  return {.steps = {near(1.0 / steps_factor), near(1), near(steps_factor)}, .batches = batches};
}

// A short last round would have another schedule and other traffic, so every cell gets whole rounds.
Result<Lengths> fit_lengths(GridValues steps, std::uint64_t wanted, std::string_view counted) {
  std::uint64_t common = 1;
  for (const auto each : steps) {
    // The second bound keeps the product within 64 bits.
    if (common <= std::min(2 * wanted, limits::rounds * most_steps)) common = std::lcm(common, std::uint64_t{each});
  }
  const auto batches = nearest_multiple(wanted, common);
  const auto divides = [&](std::uint32_t each) { return batches % each == 0; };
  if (is_near(batches, wanted) && std::ranges::all_of(steps, divides)) return Lengths{std::move(steps), batches};
  GridValues fitting;
  for (const auto each : steps) fitting.insert(nearest_divisor(wanted, each));
  std::string list;
  for (const auto each : fitting) list += format_text("{}{}", list.empty() ? "" : ",", each);
  return fail(Cause::input,
              "every cell trains the same {} in whole rounds, and these --steps do not divide about {} for each "
              "volunteer. Try --steps {}, or more --tokens.",
              format_text("{}s", counted), say_count(wanted, "step"), list);
}

GridValues default_keeps(const Recipe& recipe) {
  const auto own = has_keep(recipe.upload) ? recipe.upload_keep : Recipe().upload_keep;
  return {GridCell::dense, own, std::max(1U, own / keep_factor)};
}

// Cells that differ only in what they freeze.
Result<std::vector<GridCell>> freezings(const GridChoice& choice, const Campaign& campaign) {
  auto recipe = campaign.manifest.training;
  auto counts = TRY(parse_list(choice.frozen, "--frozen", {0, limits::layers}));
  if (counts.empty()) {
    const auto half = static_cast<std::uint32_t>(freezable_layers(campaign.graph) / 2);
    counts = {0, recipe.frozen_layers > 0 ? recipe.frozen_layers : half};
  }
  recipe.frozen_layers = *counts.rbegin();
  if (const auto conflict = find_freezing_conflict(campaign.graph, recipe)) {
    return fail(Cause::input, "--frozen: {}", conflict->message);
  }
  std::vector<GridCell> cells;
  for (const auto count : counts) {
    if (count == 0 || choice.frozen_by != "unit") cells.push_back({.frozen = count});
    if (count > 0 && choice.frozen_by != "round") cells.push_back({.frozen = count, .by = FrozenBy::unit});
  }
  return cells;
}

void set_codecs(Recipe& recipe, std::uint32_t keep, bool own_outer_rate) {
  if (keep != GridCell::dense && has_keep(recipe.upload)) {
    recipe.download_keep = std::clamp(keep * recipe.download_keep / recipe.upload_keep, 1U, GridCell::chunk);
    recipe.upload_keep = keep;
    return;
  }
  const auto preset =
      preset_recipe(recipe.rule, keep == GridCell::dense ? Traffic::full : Traffic::low, recipe.optimizer.kind);
  if (!own_outer_rate && recipe.upload != preset.upload) recipe.outer_rate = preset.outer_rate;
  recipe.upload = preset.upload;
  recipe.download = preset.download;
  recipe.upload_keep = recipe.download_keep = std::min(keep, GridCell::chunk);
}

}  // namespace

std::string GridCell::say_keep() const { return keep == dense ? "dense" : std::to_string(keep); }

std::string GridCell::say_frozen() const { return frozen == 0 ? "0" : format_text("{} by {}", frozen, name_of(by)); }

std::string GridCell::say() const {
  return format_text("{}, {}{}{}", say_count(steps, "step"), keep == dense ? "" : "keep ", say_keep(),
                     frozen == 0 ? "" : ", frozen " + say_frozen());
}

Result<Grid> make_grid(const GridChoice& choice, const Campaign& campaign) {
  const auto& manifest = campaign.manifest;
  const auto& recipe = manifest.training;
  auto steps = TRY(parse_list(choice.steps, "--steps", {1, most_steps}));
  auto keeps = TRY(parse_list(choice.keep, "--keep", {1, GridCell::chunk}));
  if (keeps.empty()) keeps = default_keeps(recipe);
  const auto frozen = TRY(freezings(choice, campaign));

  const auto step_tokens = manifest.tokens_per_round() / recipe.local_steps;
  const auto wanted =
      choice.tokens > 0 ? (choice.tokens + step_tokens - 1) / step_tokens : manifest.goal.rounds * recipe.local_steps;
  const auto lengths = steps.empty() ? default_lengths(recipe.local_steps, wanted)
                                     : TRY(fit_lengths(std::move(steps), wanted, manifest.counted()));
  if (const auto rounds = lengths.batches / *lengths.steps.begin(); rounds > limits::rounds) {
    return fail(Cause::input, "a cell would take {} rounds, over the limit of {}. Lower --tokens, or raise --steps.",
                say_count(rounds), say_count(limits::rounds));
  }
  const auto count = lengths.steps.size() * keeps.size() * frozen.size();
  if (count > limits::sweep_cells) {
    return fail(Cause::input, "the grid has {} cells, over the limit of {}. Shorten --steps, --keep or --frozen.",
                count, limits::sweep_cells);
  }
  Grid grid{.batches = lengths.batches, .tokens = lengths.batches * step_tokens};
  grid.cells.reserve(count);
  for (const auto& [length, keep, freezing] :
       std::views::cartesian_product(lengths.steps, keeps | std::views::reverse, frozen)) {
    grid.cells.push_back({.steps = length, .keep = keep, .frozen = freezing.frozen, .by = freezing.by});
  }
  return grid;
}

Manifest sweep_manifest(Manifest manifest, std::uint64_t batches) {
  auto& recipe = manifest.training;
  manifest.name = "sweep";
  manifest.goal = {.rounds = batches / recipe.local_steps};
  manifest.policy = {};
  recipe.pace = Pace::fixed;
  recipe.overlap = Overlap::automatic;
  recipe.round_seconds = 0;
  recipe.uplink = recipe.downlink = recipe.hub_traffic = 0;
  return manifest;
}

// The shards stay as they were cut for the file's `local_steps`. A unit of another length walks on across them.
Result<Campaign> cell_campaign(const Manifest& manifest, const Grid& grid, const GridCell& cell, bool own_outer_rate) {
  auto changed = manifest;
  changed.training.local_steps = cell.steps;
  changed.training.frozen_layers = cell.frozen;
  changed.training.frozen_by = cell.by;
  set_codecs(changed.training, cell.keep, own_outer_rate);
  changed = sweep_manifest(std::move(changed), grid.batches);
  if (const auto conflict = find_conflict(changed)) {
    return fail(Cause::input, "the cell of {} cannot run: {}", cell.say(), conflict->message);
  }
  return Campaign::from(changed);
}

}  // namespace potluck
