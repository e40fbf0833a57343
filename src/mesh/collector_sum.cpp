// How a hub gathers a round's sum, around the aggregators that fail.
#include "base/alarm.h"
#include "mesh/collector.h"

namespace potluck {
namespace {

// After these, all that is scattered is done again.
constexpr int most_attempts = 8;
constexpr Duration spare_time = std::chrono::seconds(60);

std::vector<std::uint32_t> aggregators_in(const SumOrder& order) {
  std::set<std::uint32_t> unique;
  for (const auto& group : order.groups) {
    for (const auto& share : group.shares) unique.insert(share.peer);
  }
  return {std::from_range, unique};
}

}  // namespace

SumOrder Collector::order_for(std::span<const Addend> addends, std::span<const Scattered> all, bool flat) {
  SumOrder order{.number = ++orders_,
                 .fan_in = flat ? static_cast<std::uint32_t>(limits::units_per_round) : Averaging().group_size};
  std::map<VolunteerKey, std::uint32_t> numbers;
  const auto number_of = [&](const VolunteerKey& key) {
    const auto [place, added] = numbers.try_emplace(key, static_cast<std::uint32_t>(numbers.size()));
    if (added) order.peers.push_back(peer_of(key));
    return place->second;
  };
  std::map<Placement, SumOrder::Group> groups;
  for (std::size_t i = 0; i < all.size(); ++i) {
    groups[all[i].placement].terms.push_back({.parcel = all[i].parcel,
                                              .holder = number_of(all[i].holder.key),
                                              .scale = addends[i].scale,
                                              .factors = {std::from_range, addends[i].factors}});
  }
  for (auto& [placement, group] : groups) {
    for (const auto& [key, end] : placement) group.shares.push_back({number_of(key), end});
    order.groups.push_back(std::move(group));
  }
  return order;
}

// Where it is `flat`, the hub adds up the aggregators' own sums, and so sees which of them fails.
Result<> Collector::gather(const SumOrder& order, bool flat, ExactSumWriter& writer, std::set<VolunteerKey>& failed,
                           const std::stop_token& stop) {
  std::mutex mutex;
  const auto blame = [&](std::uint32_t peer, const Error& error) {
    const std::scoped_lock lock(mutex);
    if (failed.insert(order.peers[peer].key).second) give_up_on(order.peers[peer].key, error);
    return std::unexpected(error);
  };
  const auto aggregators = aggregators_in(order);
  const auto request = request_for(PeerRoute::order, order);
  std::ignore = each_at_once(aggregators.size(), [&](std::size_t i) -> Result<> {
    if (const auto told = own_.call(order.peers[aggregators[i]], request, 0, stop); !told)
      std::ignore = blame(aggregators[i], told.error());
    return {};
  });
  if (!failed.empty()) return fail(Cause::unreachable, "an aggregator has gone");

  const auto weight = static_cast<double>(weight_of(order)) / fixed_one;
  const auto source = [&](std::size_t slice) {
    const Hops hops(order, slice);
    return writer.has(slice) ? std::nullopt : std::optional(hops.holders(hops.last()).front());
  };
  return each_slice_by_peer(format_.slices().size(), source, [&](std::uint32_t, std::size_t slice) -> Result<> {
    const Hops hops(order, slice);
    const SumCall call{order.number, static_cast<std::uint32_t>(slice), flat ? 0 : hops.last()};
    std::vector<Fixed> sum(format_.slices()[slice].count);
    for (const auto peer : hops.holders(call.hop)) {
      auto packed = own_.call(order.peers[peer], request_for(PeerRoute::sum, call), packed_sum_bytes(sum.size()), stop);
      if (packed && !add_packed(*packed, weight, sum)) packed = fail(Cause::damaged, "its sum is not valid");
      if (!packed) return call.hop == 0 ? blame(peer, packed.error()) : std::unexpected(packed.error());
    }
    const auto packed = pack_sum(sum);
    // Or the round would never close.
    if (std::vector<Fixed> again(sum.size()); !add_packed(packed, weight, again))
      return fail(Cause::damaged, "the aggregators' sums are too large together");
    writer.put(slice, packed);
    return {};
  });
}

Result<std::vector<std::uint32_t>> Collector::sum(std::span<const Addend> addends, ExactSumWriter& writer,
                                                  const std::stop_token& stop) {
  std::vector<Scattered> all;
  std::vector<std::uint32_t> lost;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& addend : addends) {
      all.push_back(scattered_[claim_of(*addend.submission)]);
      if (all.back().placement.empty()) lost.push_back(addend.submission->unit().slot);
    }
  }
  bool flat = false;
  for (int attempt = 0; attempt < most_attempts && lost.empty(); ++attempt) {
    std::set<VolunteerKey> failed;
    if (gather(order_for(addends, all, flat), flat, writer, failed, stop)) return lost;
    if (stop.stop_requested()) return fail(Cause::cancelled, "cancelled");
    flat = flat || failed.empty();
    std::ignore = each_at_once(all.size(), [&](std::size_t i) -> Result<> {
      // The whole round waits, so a holder gets little more time than it took before.
      const Alarm alarm(2 * all[i].took + spare_time, stop);
      const bool settled = settle(all[i], &failed, alarm.token()).has_value();
      const std::scoped_lock lock(mutex_);
      const auto& submission = *addends[i].submission;
      scattered_[claim_of(submission)].placement = settled ? all[i].placement : Placement();
      if (!settled) lost.push_back(submission.unit().slot);
      return {};
    });
  }
  if (stop.stop_requested()) return fail(Cause::cancelled, "cancelled");
  if (!lost.empty()) return lost;
  for (const auto& addend : addends) lost.push_back(addend.submission->unit().slot);
  return lost;
}

}  // namespace potluck
