#include "mesh/plan_groups.h"

#include <queue>

#include "mesh/plan_shares.h"

namespace potluck {
namespace {

// In senders. Among groups that are as well off, it makes the smaller one grow.
constexpr double nudge = 1e-6;
// Of an equal share.
constexpr double least_strong_share = 0.25;

// Peers bring a group capacity, counted in the senders that they can serve, and use up one if they send.
class Dealer {
 public:
  Dealer(const Senders& senders, std::span<const PeerLoad> loads, std::span<const double> surplus, std::size_t count,
         std::size_t most_senders)
      : senders_(senders),
        loads_(loads),
        surplus_(surplus),
        most_senders_(most_senders),
        groups_(count),
        left_(count) {}

  void give(std::size_t peer, std::size_t group) {
    if (senders_[peer]) groups_[group].senders.push_back(peer);
    if (loads_[peer].most > 0) groups_[group].aggregators.push_back(peer);
    left_[group] += surplus_[peer];
  }

  // Each in turn to the group with room that has the least surplus (`sign` 1), or the most (-1).
  void deal(std::span<const std::size_t> peers, double sign) {
    using Entry = std::pair<double, std::size_t>;
    using Queue = std::priority_queue<Entry, std::vector<Entry>, std::greater<>>;
    Queue open;
    Queue full;
    const auto enter = [&](std::size_t group) {
      const auto size = groups_[group].senders.size();
      (size < most_senders_ ? open : full).emplace(sign * left_[group] + nudge * static_cast<double>(size), group);
    };
    for (std::size_t group = 0; group < groups_.size(); ++group) enter(group);
    for (const auto peer : peers) {
      auto& queue = !senders_[peer] && !full.empty() && (open.empty() || full.top() < open.top()) ? full : open;
      const auto group = queue.top().second;
      queue.pop();
      give(peer, group);
      enter(group);
    }
  }

  std::vector<GroupMembers> finish() {
    std::erase_if(groups_, [](const GroupMembers& group) { return group.senders.empty(); });
    for (auto& group : groups_) {
      std::ranges::sort(group.senders);
      std::ranges::sort(group.aggregators);
    }
    return std::move(groups_);
  }

 private:
  const Senders& senders_;
  std::span<const PeerLoad> loads_;
  std::span<const double> surplus_;
  std::size_t most_senders_;
  std::vector<GroupMembers> groups_;
  std::vector<double> left_;  // each group's surplus
};

}  // namespace

GroupMembers one_group(const Senders& senders, std::span<const PeerLoad> loads) {
  GroupMembers members;
  for (std::size_t i = 0; i < senders.size(); ++i) {
    if (senders[i]) members.senders.push_back(i);
    if (loads[i].most > 0) members.aggregators.push_back(i);
  }
  return members;
}

std::vector<GroupMembers> split_crowd(const Senders& senders, std::vector<PeerLoad> loads, Scheme scheme,
                                      std::size_t count, std::size_t most_senders) {
  const auto crowd = static_cast<double>(std::ranges::count(senders, true));
  // However fast it is, an aggregator serves one group.
  for (auto& load : loads) load.most = std::min(load.most, static_cast<double>(most_senders) / crowd);
  const auto fractions = share_fractions(loads, scheme);
  std::vector<double> surplus(loads.size());
  std::vector<std::size_t> order;
  for (std::size_t i = 0; i < loads.size(); ++i) {
    surplus[i] = fractions[i] * crowd - (senders[i] ? 1 : 0);
    if (senders[i] || loads[i].most > 0) order.push_back(i);
  }

  // The strongest aggregators found the groups.
  std::ranges::stable_sort(
      order, {}, [&](std::size_t i) { return std::tuple(loads[i].most == 0, -fractions[i], loads[i].at(1)); });
  Dealer dealer(senders, loads, surplus, count, most_senders);
  for (std::size_t group = 0; group < count; ++group) dealer.give(order[group], group);

  // The largest gifts and the largest needs go first, so that the small ones can even things out.
  std::vector<std::size_t> givers;
  std::vector<std::size_t> needers;
  for (const auto i : std::span(order).subspan(count)) (surplus[i] >= 0 ? givers : needers).push_back(i);
  std::ranges::stable_sort(givers, std::greater(), [&](std::size_t i) { return surplus[i]; });
  std::ranges::stable_sort(needers, {}, [&](std::size_t i) { return surplus[i]; });
  dealer.deal(givers, 1);
  dealer.deal(needers, -1);
  return dealer.finish();
}

std::size_t count_strong(std::span<const PeerLoad> loads, Scheme scheme) {
  const auto aggregators = std::ranges::count_if(loads, [](const PeerLoad& load) { return load.most > 0; });
  const double least = least_strong_share / static_cast<double>(aggregators);
  return std::ranges::count_if(share_fractions(loads, scheme), [&](double fraction) { return fraction >= least; });
}

}  // namespace potluck
