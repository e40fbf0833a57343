#include "protocol/traffic.h"

#include <algorithm>
#include <limits>

#include "codec/payload.h"
#include "protocol/unit.h"

namespace potluck {
namespace {

// For each unit: the request, the lease, the signed record, their replies, the round's entry, and HTTP's headers.
constexpr double message_bytes_up = 2500;
constexpr double message_bytes_down = 3000;

constexpr double renewal_bytes = 1000;

// A volunteer that waits for work asks again this often.
constexpr double asking_seconds = 20;

double renewal_seconds(const Recipe& recipe, const Policy& policy) {
  const auto seconds = seconds_of(lease_time(policy)) / renewals_per_lease;
  const bool waits = recipe.pace == Pace::fixed || recipe.rule == Rule::sync;
  return waits ? std::min(seconds, asking_seconds) : seconds;
}

// Both rates are in bytes a second.
double seconds_for(double bytes, double budget, double taken) {
  if (budget == 0) return 0;
  return budget > taken ? bytes / (budget - taken) : std::numeric_limits<double>::infinity();
}

double in_bytes(std::uint64_t bits) { return static_cast<double>(bits) / 8; }

}  // namespace

TrafficModel::TrafficModel(const Graph& graph, const Recipe& recipe, const Policy& policy)
    : recipe_(recipe),
      contribution_bytes_(static_cast<double>(PayloadFormat::upload(graph, recipe).max_bytes())),
      step_bytes_(static_cast<double>(PayloadFormat::download(graph, recipe).max_bytes())),
      renewal_rate_(renewal_bytes / renewal_seconds(recipe, policy)) {}

Rates TrafficModel::rates(double seconds, double units) const {
  return {.up = 8 * (units * (contribution_bytes_ + message_bytes_up) / seconds + renewal_rate_),
          .down = 8 * ((step_bytes_ + std::max(units, 1.0) * message_bytes_down) / seconds + renewal_rate_)};
}

double TrafficModel::units_each(std::size_t volunteers) const {
  if (recipe_.pace == Pace::elastic) return 1;
  return recipe_.units_per_round / static_cast<double>(std::max<std::size_t>(volunteers, 1));
}

double TrafficModel::round_bytes(double units) const {
  return units * (contribution_bytes_ + message_bytes_up) + step_bytes_ + std::max(units, 1.0) * message_bytes_down;
}

double TrafficModel::hub_bytes_a_month(double seconds, std::size_t volunteers) const {
  const auto each = round_bytes(units_each(volunteers)) / seconds + 2 * renewal_rate_;
  return static_cast<double>(volunteers) * each * month_seconds;
}

double TrafficModel::hub_rate_each(std::size_t volunteers) const {
  return hub_share::rounds * static_cast<double>(recipe_.hub_traffic) / month_seconds /
         static_cast<double>(std::max<std::size_t>(volunteers, 1));
}

double TrafficModel::uplink_round() const {
  return seconds_for(contribution_bytes_ + message_bytes_up, in_bytes(recipe_.uplink), renewal_rate_);
}

double TrafficModel::downlink_round() const {
  return seconds_for(step_bytes_ + message_bytes_down, in_bytes(recipe_.downlink), renewal_rate_);
}

double TrafficModel::hub_round(std::size_t volunteers) const {
  return seconds_for(round_bytes(units_each(volunteers)), hub_rate_each(volunteers), 2 * renewal_rate_);
}

double TrafficModel::shortest_round(std::size_t volunteers) const {
  return std::max({uplink_round(), downlink_round(), hub_round(volunteers)});
}

double TrafficModel::renewals_share(std::size_t volunteers) const {
  const auto share = [&](double budget) { return budget == 0 ? 0 : renewal_rate_ / budget; };
  return std::max(
      {share(in_bytes(recipe_.uplink)), share(in_bytes(recipe_.downlink)), 2 * share(hub_rate_each(volunteers))});
}

}  // namespace potluck
