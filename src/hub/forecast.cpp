#include "hub/forecast.h"

#include <algorithm>
#include <cmath>

#include "codec/payload.h"
#include "hub/round_plan.h"

namespace potluck {
namespace {

// However small the model, a round takes its messages and a write to the hub's disk.
constexpr double least_round_seconds = 0.1;

// Only the time, as a round's samples are given.
double fixed_round(const Manifest& manifest, const TrafficModel& traffic, double speed, std::size_t volunteers) {
  const auto unit = std::max(static_cast<double>(manifest.samples_per_unit()) / speed, traffic.uplink_round());
  return unit * std::ceil(traffic.units_each(volunteers));
}

std::string_view tightest_budget(const TrafficModel& traffic, std::size_t volunteers, double round_seconds) {
  const auto reaches = [&](double seconds) { return std::min(seconds, longest_round_seconds) > 0.999 * round_seconds; };
  if (reaches(traffic.uplink_round() * std::ceil(traffic.units_each(volunteers)))) return "uplink";
  if (reaches(traffic.downlink_round())) return "downlink";
  return reaches(traffic.hub_round(volunteers)) ? "hub_traffic" : "";
}

}  // namespace

Forecast forecast_of(const Campaign& campaign, std::size_t volunteers) {
  const auto& manifest = campaign.manifest;
  const TrafficModel traffic(campaign);
  const auto speed = core_flops / flops_per_sample(campaign.graph);
  const auto shortest = std::clamp(traffic.shortest_round(volunteers), least_round_seconds, longest_round_seconds);
  Forecast forecast{.rounds = static_cast<double>(manifest.goal.rounds)};
  if (manifest.training.pace == Pace::fixed) {
    forecast.round_seconds = std::max(fixed_round(manifest, traffic, speed, volunteers), shortest);
  } else {
    const auto samples_left = goal_samples(manifest);
    const std::vector<Gait> crowd(std::min<std::size_t>(volunteers, limits::units_per_round), {.speed = speed});
    const auto plan = plan_round(manifest, crowd, {.samples_left = samples_left, .shortest_seconds = shortest});
    // No machine is quicker than one sample takes it.
    forecast.round_seconds = std::max({plan.seconds, 1 / speed, shortest});
    if (samples_left) {
      forecast.rounds = std::ceil(static_cast<double>(*samples_left) / static_cast<double>(plan.samples));
    }
  }
  // A codec that was fitted to `round_seconds` nearly fills it, but it is not the budget that sets the length.
  if (forecast.round_seconds > 1.001 * manifest.training.round_seconds) {
    forecast.held_by = tightest_budget(traffic, volunteers, forecast.round_seconds);
  }
  forecast.volunteer = traffic.rates(forecast.round_seconds, traffic.units_each(volunteers));
  return forecast;
}

Joining joining_of(const Campaign& campaign, const Forecast& forecast, double bits_per_second) {
  const auto& manifest = campaign.manifest;
  const auto step_bytes = PayloadFormat::download(campaign.graph, manifest.training).max_bytes();
  Joining joining{.checkpoint_bytes = sizeof(float) * campaign.graph.size(),
                  .data_bytes = manifest.data.train_bytes() / std::max<std::size_t>(manifest.data.train.size(), 1),
                  .steps = (std::min<double>(manifest.policy.checkpoint_every, forecast.rounds) - 1) / 2};
  const auto spare = bits_per_second - forecast.volunteer.down;
  // Rounding must not turn a link that is exactly full into one with a trickle to spare.
  if (spare < bits_per_second / 1000) return joining;
  const auto bytes = static_cast<double>(joining.checkpoint_bytes + joining.data_bytes) +
                     joining.steps * static_cast<double>(step_bytes);
  const auto seconds = 8 * bytes / spare;
  joining.steps += seconds / forecast.round_seconds;
  joining.seconds = seconds;
  return joining;
}

}  // namespace potluck
