#include "mesh/plan_load.h"

namespace potluck {
namespace {

// A sum that is smaller than a contribution by only a header is no reason to load the slowest uplink.
constexpr double negligible_relief = 1e-3;

PeerLoad::Line line_through(double idle_bytes, double full_bytes, double rate) {
  const bool flat = full_bytes < idle_bytes && full_bytes > idle_bytes * (1 - negligible_relief);
  return {.base = idle_bytes / rate, .slope = flat ? 0 : (full_bytes - idle_bytes) / rate};
}

}  // namespace

LinkBytes link_bytes(const Averaging& averaging, const Planned& peer, bool sends, const Audience& audience,
                     const HeldPart& holding) {
  const double c = sends ? 1 : 0;
  const double member = sends && peer.receives ? 1 : 0;
  const double outsider = !sends && peer.receives ? 1 : 0;
  const double returns = audience.returns ? 1 : 0;
  const auto [held, added, top] = holding;
  const double passed_up = held - top;

  const double contributions_up = c * (1 - held);
  const double contributions_down = held * (audience.senders - c);
  const double sums_up =
      held * (audience.receivers - member) + top * (audience.outsiders - outsider) + passed_up + returns * added;
  const double sums_down = member * (1 - held) + outsider * (1 - top) + added + returns * passed_up;
  return {.up = contributions_up * averaging.contribution_bytes + sums_up * averaging.result_bytes,
          .down = contributions_down * averaging.contribution_bytes + sums_down * averaging.result_bytes};
}

PeerLoad::Fractions PeerLoad::within(double seconds) const {
  Fractions fractions{.most = most};
  for (const auto& line : {up, down}) {
    const double room = seconds - line.base;
    if (line.slope > 0) {
      fractions.most = std::min(fractions.most, room / line.slope);
    } else if (room < 0) {
      if (line.slope == 0) return {.least = 1, .most = 0};
      fractions.least = std::max(fractions.least, room / line.slope);
    }
  }
  return fractions;
}

double PeerLoad::lightest() const {
  const bool up_leads = up.base > down.base || (up.base == down.base && up.slope > down.slope);
  const auto& first = up_leads ? up : down;
  const auto& second = up_leads ? down : up;
  if (first.slope >= 0) return 0;
  if (second.slope < 0) return most;
  return std::min(most, (first.base - second.base) / (second.slope - first.slope));
}

PeerLoad load_of(const Averaging& averaging, const Planned& peer, bool sends, const Audience& audience,
                 const HeldPart& whole) {
  const auto idle = link_bytes(averaging, peer, sends, audience, {});
  const auto full = link_bytes(averaging, peer, sends, audience, whole);
  return {.up = line_through(idle.up, full.up, peer.up),
          .down = line_through(idle.down, full.down, peer.down),
          .most = peer.may_aggregate ? 1.0 : 0.0};
}

Audience audience_of(const Averaging& averaging, const Senders& senders) {
  Audience audience;
  for (std::size_t i = 0; i < senders.size(); ++i) {
    if (senders[i]) ++audience.senders;
    if (averaging.peers[i].receives) ++(senders[i] ? audience.receivers : audience.outsiders);
  }
  audience.returns = audience.receivers > 0;
  return audience;
}

std::vector<PeerLoad> loads_in_one_group(const Averaging& averaging, const Senders& senders) {
  const auto audience = audience_of(averaging, senders);
  std::vector<PeerLoad> loads;
  loads.reserve(senders.size());
  for (std::size_t i = 0; i < senders.size(); ++i) {
    loads.push_back(load_of(averaging, averaging.peers[i], senders[i], audience));
  }
  return loads;
}

Audience audience_of(const Averaging& averaging, std::span<const std::size_t> group, const Audience& crowd) {
  auto audience = crowd;
  audience.senders = static_cast<double>(group.size());
  audience.receivers =
      static_cast<double>(std::ranges::count_if(group, [&](std::size_t i) { return averaging.peers[i].receives; }));
  return audience;
}

}  // namespace potluck
