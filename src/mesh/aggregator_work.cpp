#include "mesh/aggregator_work.h"

#include <ranges>

#include "update/exact_sum.h"
#include "update/merge.h"

namespace potluck {
namespace {

// A lone aggregator gets as many lanes as so many would have together.
constexpr std::size_t least_sharers = 4;

}  // namespace

Aggregator::Work::Work(Aggregator& aggregator, SumOrder order)
    : aggregator_(aggregator),
      order_(std::move(order)),
      self_(static_cast<std::uint32_t>(std::ranges::find(order_.peers, aggregator.self_, &Peer::key) -
                                       order_.peers.begin())),
      weight_(weight_of(order_)),
      lacking_(aggregator.format_.slices().size()) {
  for (const auto& group : order_.groups) {
    if (!std::ranges::contains(group.shares, self_, &SumOrder::Share::peer)) continue;
    for (const auto& term : group.terms) inputs_.push_back({&term, &group});
    for (std::size_t slice = 0; slice < lacking_.size(); ++slice)
      lacking_[slice] += aggregator_of(group, slice) == self_ ? group.terms.size() : 0;
  }
  // So that aggregators with few lanes do not all call the same holder at once.
  if (!inputs_.empty()) std::ranges::rotate(inputs_, inputs_.begin() + self_ % std::ssize(inputs_));
  fetcher_ = std::jthread([this](const std::stop_token& stop) { fetch(stop); });
}

// TCP shares a holder's link by calls, so those go by each aggregator's part. A small one would otherwise take the link
// first, and leave a large one idle.
std::size_t Aggregator::Work::count_lanes() const {
  if (inputs_.empty()) return 1;
  const auto& group = *inputs_.front().group;
  const auto slices = lacking_.size();
  const auto own = static_cast<std::size_t>(std::ranges::count(
      std::views::iota(0UZ, slices), self_, [&](std::size_t slice) { return aggregator_of(group, slice); }));
  const auto in_group = std::max(inputs_.size(), averaging_lanes) * std::max(group.shares.size(), least_sharers);
  return std::max<std::size_t>(1, (in_group * own + slices / 2) / slices);
}

// One slice after another, so that the first sums are on their way while later slices still come. The terms share
// their lanes, so none runs ahead, and a holder that lags gets more calls at once.
Result<> Aggregator::Work::fetch_terms(const std::stop_token& stop) {
  TRY(each_at_once(inputs_.size(), [&](std::size_t i) -> Result<> {
    const auto& term = *inputs_[i].term;
    inputs_[i].held = TRY(aggregator_.hold(term.parcel, order_.peers[term.holder], stop));
    return {};
  }));
  const auto pull = [&](std::size_t at) -> Result<> {
    const auto slice = at / inputs_.size();
    const auto& [term, group, held] = inputs_[at % inputs_.size()];
    if (aggregator_of(*group, slice) != self_) return {};
    TRY(aggregator_.pull(*held, term->parcel, order_.peers[term->holder], slice, stop));
    const std::scoped_lock lock(mutex_);
    if (--lacking_[slice] == 0) changed_.notify_all();
    return {};
  };
  return each_at_once(lacking_.size() * inputs_.size(), pull, count_lanes());
}

void Aggregator::Work::fetch(const std::stop_token& stop) {
  auto fetched = fetch_terms(stop);
  const std::scoped_lock lock(mutex_);
  trouble_ = std::move(fetched);
  changed_.notify_all();
}

Result<> Aggregator::Work::add_own(std::size_t slice, std::span<Fixed> sum, const std::stop_token& stop) {
  {
    std::unique_lock lock(mutex_);
    if (!changed_.wait(lock, stop, [&] { return lacking_[slice] == 0 || !trouble_; }))
      return fail(Cause::cancelled, "cancelled");
    if (lacking_[slice] > 0) return trouble_;
  }
  Merge merge(aggregator_.graph_, aggregator_.format_);
  for (const auto& input : inputs_) {
    if (aggregator_of(*input.group, slice) != self_) continue;
    const auto& term = *input.term;
    const auto factors = std::views::transform(term.factors, [](double each) { return static_cast<float>(each); });
    merge.add(term.parcel.round, input.held->bytes(), static_cast<float>(term.scale), false,
              {std::from_range, factors});
  }
  merge.add_terms(slice, sum);
  return {};
}

Result<Hops> Aggregator::Work::hops_for(const SumCall& call) const {
  if (call.slice >= lacking_.size()) return fail(Cause::missing, "there is no slice {}", call.slice);
  Hops hops(order_, call.slice);
  if (call.hop <= hops.last() && std::ranges::contains(hops.holders(call.hop), self_)) return hops;
  return fail(Cause::missing, "slice {} is not this aggregator's", call.slice);
}

Result<std::vector<Fixed>> Aggregator::Work::sum(const Hops& hops, const SumCall& call, const std::stop_token& stop) {
  // It has added up a run in each hop so far, or it would hold no sum in this one.
  std::vector<std::pair<std::uint32_t, std::uint32_t>> below;
  for (std::uint32_t hop = 0; hop < call.hop; ++hop) {
    for (const auto peer : hops.run_of(hop, self_)) {
      if (peer != self_) below.emplace_back(peer, hop);
    }
  }
  std::vector<Fixed> total(aggregator_.format_.slices()[call.slice].count);
  std::mutex adding;
  TRY(each_at_once(below.size(), [&](std::size_t i) -> Result<> {
    const auto& [peer, hop] = below[i];
    const auto request = request_for(PeerRoute::sum, SumCall{call.order, call.slice, hop});
    const auto packed = TRY(aggregator_.call(order_.peers[peer], request, packed_sum_bytes(total.size()), stop));
    const std::scoped_lock lock(adding);
    if (add_packed(packed, static_cast<double>(weight_) / fixed_one, total)) return {};
    return fail(Cause::damaged, "aggregator {} gave a sum that is not valid", order_.peers[peer].key.brief());
  }));
  TRY(add_own(call.slice, total, stop));
  return total;
}

Result<Bytes> Aggregator::Work::packed_sum(const SumCall& call, const std::stop_token& stop) {
  const auto hops = TRY(hops_for(call));
  return sum(hops, call, stop).transform([](const auto& total) { return pack_sum(total); });
}

// NOLINTBEGIN(misc-no-recursion): a mean is asked only of another peer
Result<Bytes> Aggregator::Work::make_mean(const Hops& hops, SumCall call, const std::stop_token& stop) {
  const auto count = aggregator_.format_.slices()[call.slice].count;
  while (call.hop < hops.last()) {
    const auto adder = hops.adder_of(hops.run_of(call.hop++, self_));
    if (adder != self_)
      return aggregator_.call(order_.peers[adder], request_for(PeerRoute::mean, call), count * sizeof(float), stop);
  }
  const auto total = TRY(sum(hops, call, stop));
  std::vector<float> values(count);
  Merge::divide(total, weight_, values);
  return copy_of(bytes_of(values));
}

// Many ask for each, and it is made once.
Result<Bytes> Aggregator::Work::mean(const SumCall& call, const std::stop_token& stop) {
  const auto hops = TRY(hops_for(call));
  std::promise<Result<Bytes>> promise;
  std::unique_lock lock(mutex_);
  const auto [place, first] = means_.try_emplace(call.slice, promise.get_future().share());
  const auto made = place->second;
  lock.unlock();
  if (first) promise.set_value(make_mean(hops, call, stop));
  return made.get();
}
// NOLINTEND(misc-no-recursion)

}  // namespace potluck
