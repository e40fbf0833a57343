#include "mesh/hops.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <ranges>
#include <set>

#include "base/threads.h"

namespace potluck {
namespace {

constexpr unsigned most_lanes = 64;
// With fewer calls under way, a link would idle between one's end and the next one's start.
constexpr std::size_t least_lanes = 4;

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
  parallel_for(count, static_cast<unsigned>(std::clamp<std::size_t>(lanes, least_lanes, most_lanes)),
               [&](std::size_t index) {
                 if (failed) return;
                 if (auto visited = visit(index); !visited && !failed.exchange(true)) outcome = std::move(visited);
               });
  return outcome;
}

Result<> each_slice_by_peer(std::size_t slices, const std::function<std::optional<std::uint32_t>(std::size_t)>& source,
                            const std::function<Result<>(std::uint32_t, std::size_t)>& visit) {
  std::map<std::uint32_t, std::vector<std::size_t>> by_peer;
  for (std::size_t slice = 0; slice < slices; ++slice) {
    if (const auto peer = source(slice)) by_peer[*peer].push_back(slice);
  }
  const std::vector queues(std::from_range, by_peer);
  const auto depth = queues.empty() ? 0 : (least_lanes + queues.size() - 1) / queues.size();
  std::atomic<bool> failed = false;
  return each_at_once(depth * queues.size(), [&](std::size_t lane) -> Result<> {
    const auto& [peer, queue] = queues[lane / depth];
    for (auto at = lane % depth; at < queue.size() && !failed; at += depth) {
      auto visited = visit(peer, queue[at]);
      if (visited) continue;
      failed = true;
      return visited;
    }
    return {};
  });
}

}  // namespace potluck
