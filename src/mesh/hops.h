// How the sums of one slice come together: each aggregator's own terms, and then runs of sums, hop after hop.
#pragma once

#include "mesh/peer_messages.h"
#include "mesh/plan.h"

namespace potluck {

// Peers are as in the order.
class Hops {
 public:
  Hops(const SumOrder& order, std::size_t slice);

  std::uint32_t last() const { return static_cast<std::uint32_t>(holders_.size() - 1); }
  // Those who have a sum after this hop. After the last, only one has.
  std::span<const std::uint32_t> holders(std::uint32_t hop) const { return holders_[hop]; }
  // Of the holders after `hop`, those whose sums are added to the peer's in the next, and who adds them.
  std::span<const std::uint32_t> run_of(std::uint32_t hop, std::uint32_t peer) const;
  std::uint32_t adder_of(std::span<const std::uint32_t> run) const { return run[slice_ % run.size()]; }

 private:
  std::size_t slice_;
  std::size_t fan_in_;
  std::vector<std::vector<std::uint32_t>> holders_;
};

std::uint32_t aggregator_of(const SumOrder::Group& group, std::size_t slice);
// Of all its terms, as Merge::divide takes it.
Fixed weight_of(const SumOrder& order);
// Those that have slices, with the plan's numbers for peers.
std::vector<SumOrder::Share> shares_of(const Plan::Group& group);

// All else takes only an order that has passed. `tensors` is the number that a profile lists.
Result<> check_order(const SumOrder& order, std::size_t slices, std::size_t tensors);

// While values flow both ways, a request queues behind them. With fewer calls under way, a link would idle between
// one's end and the next one's start.
inline constexpr std::size_t averaging_lanes = 16;

// Visits the slices that `source` names a peer for: several peers at once, and a large share in order.
Result<> each_slice_by_peer(std::size_t slices, const std::function<std::optional<std::uint32_t>(std::size_t)>& source,
                            const std::function<Result<>(std::uint32_t peer, std::size_t slice)>& visit,
                            std::size_t least_lanes = 4);

// In order, on so many threads, up to a fixed bound. Yields the first failure, after which no more begin.
Result<> each_at_once(std::size_t count, const std::function<Result<>(std::size_t)>& visit,
                      std::size_t lanes = SIZE_MAX);

}  // namespace potluck
