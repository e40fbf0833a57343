#include "mesh/hops.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <random>
#include <ranges>
#include <set>

#include "base/threads.h"

namespace potluck {
namespace {

constexpr unsigned most_lanes = 64;
constexpr std::size_t small_share = 16;  // of the largest

using SliceQueue = std::vector<std::pair<std::uint32_t, std::size_t>>;  // peers and slices

// TCP gives a small aggregator's connection as much of a link as a large one's, which then idles and ends last. So the
// slices of small ones are strewn among the largest's, and come at its pace.
std::vector<SliceQueue> fold_small(std::vector<SliceQueue> queues) {
  std::ranges::sort(queues, std::greater(), &SliceQueue::size);
  std::mt19937 random(std::random_device{}());
  while (!queues.empty() && queues.back().size() * small_share <= queues.front().size()) {
    auto& largest = queues.front();
    for (const auto& each : queues.back())
      largest.insert(largest.begin() + static_cast<std::ptrdiff_t>(random() % largest.size()), each);
    queues.pop_back();
  }
  return queues;
}

}  // namespace

std::uint32_t aggregator_of(const SumOrder::Group& group, std::size_t slice) {
  return std::ranges::upper_bound(group.shares, slice, {}, [](const auto& share) -> std::size_t { return share.end; })
      ->peer;
}

Hops::Hops(const SumOrder& order, std::size_t slice) : slice_(slice), fan_in_(order.fan_in), holders_(1) {
  std::set<std::uint32_t> seen;
  for (const auto& group : order.groups) {
    if (const auto peer = aggregator_of(group, slice); seen.insert(peer).second) holders_.front().push_back(peer);
  }
  while (holders_.back().size() > 1) {
    std::vector<std::uint32_t> adders;
    for (const auto run : std::views::chunk(std::span(holders_.back()), fan_in_)) adders.push_back(adder_of(run));
    holders_.push_back(std::move(adders));
  }
}

std::span<const std::uint32_t> Hops::run_of(std::uint32_t hop, std::uint32_t peer) const {
  const auto all = holders(hop);
  const auto first = static_cast<std::size_t>(std::ranges::find(all, peer) - all.begin()) / fan_in_ * fan_in_;
  return all.subspan(first, std::min(fan_in_, all.size() - first));
}

Fixed weight_of(const SumOrder& order) {
  Fixed weight = 0;
  for (const auto& group : order.groups) {
    for (const auto& term : group.terms) weight += to_fixed(1, static_cast<float>(term.scale));
  }
  return weight;
}

std::vector<SumOrder::Share> shares_of(const Plan::Group& group) {
  std::vector<SumOrder::Share> shares;
  for (const auto& share : group.shares) {
    if (share.end > share.first) shares.push_back({static_cast<std::uint32_t>(share.peer), share.end});
  }
  return shares;
}

Result<> check_order(const SumOrder& order, std::size_t slices, std::size_t tensors) {
  const auto is_factor = [](double factor) { return factor >= 0 && factor <= 1; };
  std::size_t terms = 0;
  bool sound = true;
  for (const auto& group : order.groups) {
    std::uint32_t end = 0;
    for (const auto& share : group.shares) {
      sound = sound && share.peer < order.peers.size() && share.end > end;
      end = share.end;
    }
    sound = sound && end == slices;
    terms += group.terms.size();
    for (const auto& term : group.terms) {
      sound = sound && term.holder < order.peers.size() && (term.factors.empty() || term.factors.size() == tensors) &&
              std::ranges::all_of(term.factors, is_factor);
    }
  }
  if (sound && terms <= limits::units_per_round && weight_of(order) > 0) return {};
  return fail(Cause::damaged, "the order to sum does not fit this campaign");
}

Result<> each_at_once(std::size_t count, const std::function<Result<>(std::size_t)>& visit, std::size_t lanes) {
  std::atomic<bool> failed = false;
  Result<> outcome;
  parallel_for(count, static_cast<unsigned>(std::min<std::size_t>(lanes, most_lanes)), [&](std::size_t index) {
    if (failed) return;
    if (auto visited = visit(index); !visited && !failed.exchange(true)) outcome = std::move(visited);
  });
  return outcome;
}

Result<> each_slice_by_peer(std::size_t slices, const std::function<std::optional<std::uint32_t>(std::size_t)>& source,
                            const std::function<Result<>(std::uint32_t, std::size_t)>& visit, std::size_t least_lanes) {
  std::map<std::uint32_t, SliceQueue> by_peer;
  std::size_t total = 0;
  for (std::size_t slice = 0; slice < slices; ++slice) {
    const auto peer = source(slice);
    if (peer) by_peer[*peer].emplace_back(*peer, slice);
    total += peer ? 1 : 0;
  }
  const auto queues = fold_small({std::from_range, std::views::values(by_peer)});
  // Each gets lanes by its share of the slices. A share just over a whole number is rounded down.
  std::vector<std::tuple<const SliceQueue*, std::size_t, std::size_t>> lanes;
  for (const auto& queue : queues) {
    const auto depth = std::max<std::size_t>(1, (4 * least_lanes * queue.size() + 3 * total) / (4 * total));
    for (std::size_t first = 0; first < depth; ++first) lanes.emplace_back(&queue, first, depth);
  }
  std::atomic<bool> failed = false;
  return each_at_once(lanes.size(), [&](std::size_t lane) -> Result<> {
    const auto [queue, first, depth] = lanes[lane];
    for (auto at = first; at < queue->size() && !failed; at += depth) {
      auto visited = std::apply(visit, (*queue)[at]);
      if (visited) continue;
      failed = true;
      return visited;
    }
    return {};
  });
}

}  // namespace potluck
