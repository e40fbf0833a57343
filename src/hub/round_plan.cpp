#include "hub/round_plan.h"

#include <algorithm>
#include <cmath>

namespace potluck {
namespace {

// Working ahead takes about this much more compute to reach a loss, so it pays where waiting would take longer still.
constexpr double cost_of_staleness = 0.6;

// Unless the owner sets a round's length, it grows until the median machine computes this many times as long as it
// waits, but a crowd of any size leaves the campaign this many rounds, or as many as the recipe's own.
constexpr double work_per_wait = 8;
constexpr std::uint64_t fewest_rounds = 100;

// What would be left for the last round joins the one before it, up to this share of that.
constexpr double last_round_stretch = 1.3;

// Longer units drift apart, so past this many times the recipe's steps it is the batch that grows.
constexpr double step_growth = 4;

// Of two, the better: one poor machine must not slow a good one.
double median_of(std::span<const Gait> crowd, double Gait::* field) {
  std::vector<double> values(crowd.size());
  std::ranges::transform(crowd, values.begin(), field);
  const auto middle = values.begin() + (std::ssize(values) - (field == &Gait::lag ? 1 : 0)) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

double overlap_lag(const Recipe& recipe, double work_seconds, double merge_seconds) {
  constexpr auto infinity = std::numeric_limits<double>::infinity();

  // A gradient that is one step old loses more than the half of a round that overlap can save at best.
  if (recipe.overlap == Overlap::never || recipe.rule == Rule::sync) return infinity;
  if (recipe.overlap == Overlap::always) return -infinity;
  return cost_of_staleness * work_seconds - merge_seconds;
}

// What a round holds under the rule `local`, from a crowd that does `speed` samples a second in all.
double local_samples(const Manifest& manifest, std::span<const Gait> crowd, double speed, const RoundBounds& bounds) {
  const auto& recipe = manifest.training;
  const auto lag = median_of(crowd, &Gait::lag);
  const auto machines = static_cast<double>(crowd.size());
  const auto filling = [&](double seconds) {
    return speed * (lag > overlap_lag(recipe, seconds - lag, bounds.merge_seconds)
                        ? seconds
                        : std::max(seconds - lag, seconds / 2));
  };
  auto samples = filling(std::max(recipe.round_seconds, bounds.shortest_seconds));
  if (recipe.round_seconds == 0) {
    samples = std::max({samples, machines * static_cast<double>(manifest.samples_per_unit()),
                        speed * work_per_wait * (lag + bounds.merge_seconds)});
    const auto most = manifest.samples_per_round() * std::max(manifest.goal.rounds, fewest_rounds) / fewest_rounds;
    if (bounds.samples_left) samples = std::min(samples, static_cast<double>(most));
  }
  samples = std::min(samples, machines * static_cast<double>(manifest.most_samples_per_unit()));
  if (!bounds.samples_left) return samples;
  const auto left = static_cast<double>(*bounds.samples_left);
  return left < last_round_stretch * samples ? left : samples;
}

}  // namespace

RoundPlan plan_round(const Manifest& manifest, std::span<const Gait> crowd, const RoundBounds& bounds) {
  const auto& recipe = manifest.training;
  RoundPlan plan{.fastest = manifest.policy.speed_limit * median_of(crowd, &Gait::speed)};
  double speed = 0;
  for (const auto& gait : crowd) speed += std::min(gait.speed, plan.fastest);
  const auto samples = std::max(1.0, recipe.rule == Rule::sync ? static_cast<double>(manifest.samples_per_round())
                                                               : local_samples(manifest, crowd, speed, bounds));
  plan.samples = static_cast<std::uint64_t>(std::round(samples));
  plan.overlap_lag = overlap_lag(recipe, samples / speed, bounds.merge_seconds);
  // All results are to arrive together, and those who wait for the step stop computing sooner than the others.
  const auto longest_lag = std::max(samples / speed, median_of(crowd, &Gait::lag));
  double forgone = 0;
  for (const auto& gait : crowd) {
    const auto share = std::min(gait.speed, plan.fastest) / speed;
    (plan.overlaps(gait) ? plan.lead : forgone) += share * std::min(gait.lag, longest_lag);
  }
  plan.seconds = samples / speed + forgone;
  // Half of the links at least keep up.
  plan.seconds = std::max(plan.seconds, median_of(crowd, &Gait::lag));
  if (recipe.rule == Rule::sync) return plan;
  // Where a crowd shares few samples, smaller batches keep the steps that a round needs to get anywhere.
  const auto each = samples / static_cast<double>(crowd.size() * manifest.samples_per_unit());
  if (crowd.size() > recipe.units_per_round && recipe.round_seconds == 0) plan.thinning = std::clamp(each, 0.25, 1.0);
  return plan;
}

std::optional<std::uint64_t> goal_samples(const Manifest& manifest) {
  const auto each = manifest.tokens_per_sample();
  return manifest.goal.tokens.transform([each](std::uint64_t tokens) { return (tokens + each - 1) / each; });
}

double trial_samples(const Manifest& manifest) {
  const auto& recipe = manifest.training;
  if (recipe.rule == Rule::sync) return std::ceil(static_cast<double>(manifest.samples_per_unit()) / 8);
  return std::ceil(recipe.local_steps / 16.0) * recipe.batch;
}

void shape_unit(const Campaign& campaign, double samples, double thinning, Unit& unit) {
  const auto& manifest = campaign.manifest;
  const auto& recipe = manifest.training;
  const auto most = static_cast<double>(manifest.most_samples_per_unit());
  const double widest = widest_batch(campaign);
  // Batch norm needs two samples, and SwAV's codes need a real batch.
  const double narrowest = campaign.graph.size(TensorKind::statistic) > 0 ? std::max(2U, recipe.batch / 4) : 1;
  samples = std::clamp(samples, narrowest, std::max(most, narrowest));
  auto steps = std::ceil(samples / widest);
  if (recipe.rule == Rule::local) {
    const auto wanted = std::ceil(samples / std::max(thinning * recipe.batch, narrowest));
    steps = std::max(steps, std::min(wanted, step_growth * recipe.local_steps));
  }
  const auto batch = std::clamp(std::ceil(samples / steps - 1e-9), narrowest, widest);
  const auto rounded = recipe.rule == Rule::sync ? steps : std::round(samples / batch);
  unit.batch = static_cast<std::uint32_t>(batch);
  unit.steps = static_cast<std::uint32_t>(std::clamp(rounded, 1.0, std::max(1.0, std::floor(most / batch))));
}

}  // namespace potluck
