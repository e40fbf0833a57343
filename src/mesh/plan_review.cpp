#include "mesh/plan_review.h"

#include <chrono>

#include "mesh/plan_traffic.h"
#include "mesh/plan_tree.h"

namespace potluck {
namespace {

// Fractions within this ratio count as equal.
constexpr double near_equal = 1.05;

PlanKind kind_of(const Averaging& averaging, const Plan::Group& group, const Senders& senders) {
  if (std::ranges::count_if(group.shares, [](const auto& share) { return share.end > share.first; }) == 1) {
    return PlanKind::parameter_server;
  }
  std::vector<double> fractions;  // of the senders
  bool helped = false;
  for (const auto& share : group.shares) {
    if (senders[share.peer]) fractions.push_back(share.fraction);
    helped |= !senders[share.peer] && share.end > share.first;
  }
  if (fractions.empty()) return PlanKind::byteps;
  const auto could = std::ranges::count_if(group.senders, [&](auto i) { return averaging.peers[i].may_aggregate; });
  const auto [least, most] = std::ranges::minmax(fractions);
  if (std::ssize(fractions) < could || most > least * near_equal) return PlanKind::mixture;
  return helped ? PlanKind::byteps : PlanKind::all_reduce;
}

Computing why_not(const Averaging& averaging, const Planned& peer, double round_seconds) {
  if (peer.speed == 0) return Computing::cannot;
  return averaging.contribution_bytes / peer.up > round_seconds ? Computing::slow_uplink : Computing::no_room;
}

}  // namespace

Result<PlanReview> review_plan(const Averaging& averaging, Scheme scheme) {
  const auto began = std::chrono::steady_clock::now();
  auto plan = TRY(make_plan(averaging, scheme));
  PlanReview review{.scheme = scheme, .plan = std::move(plan)};
  review.planning_seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();

  const auto& groups = review.plan.groups;
  const auto senders = senders_of(averaging, review.plan);
  review.hops = count_hops(groups.size(), averaging.group_size);
  review.kind = kind_of(averaging, groups.front(), senders);
  review.peers.resize(averaging.peers.size());
  double speed = 0;
  for (std::size_t place = 0; place < groups.size(); ++place) {
    if (kind_of(averaging, groups[place], senders) != review.kind) review.kind = PlanKind::mixture;
    for (const auto i : groups[place].senders) {
      review.peers[i].group = place;
      speed += averaging.peers[i].speed;
    }
    for (const auto& share : groups[place].shares) {
      if (share.end > share.first) review.peers[share.peer] = {.group = place, .first = share.first, .end = share.end};
    }
  }
  review.computing_seconds = averaging.samples / speed;

  const auto traffic = plan_traffic(averaging, review.plan, Grain::slices);
  const double planned_round = std::max(review.plan.seconds, review.computing_seconds);
  for (std::size_t i = 0; i < traffic.size(); ++i) {
    auto& peer = review.peers[i];
    peer.computing = senders[i] ? Computing::yes : why_not(averaging, averaging.peers[i], planned_round);
    peer.bytes = traffic[i];
    peer.seconds = traffic[i].seconds(averaging.peers[i]);
    review.averaging_seconds = std::max(review.averaging_seconds, peer.seconds);
  }
  return review;
}

}  // namespace potluck
