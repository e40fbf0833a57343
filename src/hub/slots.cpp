#include "hub/slots.h"

#include <algorithm>

namespace potluck {
namespace {

constexpr std::size_t holders_per_slot = 8;

// A slow holder that renews keeps its unit to itself, but one that never delivers must not stall the round. It has this
// many times a lease's time or a unit's typical time, whichever is longer. Until that is known, it has many more
// leases.
constexpr int patience_times = 8;
constexpr int first_patience_times = 40;

}  // namespace

void Slots::open_round() {
  std::ranges::fill(slots_, Slot{});
  held_.clear();
  filled_ = 0;
}

Time Slots::due(const Slot& slot) const {
  if (slot.filled) return Time::max();
  const auto allowed = typical_ ? patience_times * std::max(lease_, *typical_) : first_patience_times * lease_;
  auto latest = Time::min();
  for (const auto& holder : slot.holders) {
    // One that has held up a round does not get to hold up each of the next.
    const auto overdue = holder.since + (holder.lags ? typical_.value_or(allowed) : allowed);
    latest = std::max(latest, std::min(holder.heard + lease_, overdue));
  }
  return latest;
}

std::optional<std::uint32_t> Slots::take(const Worker& worker, Time now) {
  auto slot = slots_.begin();
  if (const auto held = held_.find(worker); held != held_.end()) {
    slot += held->second;
  } else {
    slot = std::ranges::min_element(slots_, {}, [&](const Slot& each) { return due(each); });
    if (due(*slot) > now) return std::nullopt;
  }
  const auto index = static_cast<std::uint32_t>(slot - slots_.begin());
  renew(worker, index, now);
  return index;
}

void Slots::renew(const Worker& worker, std::uint32_t slot, Time now) {
  auto& holders = slots_.at(slot).holders;
  if (const auto found = std::ranges::find(holders, worker, &Holder::worker); found != holders.end()) {
    found->heard = now;
    return;
  }
  release(worker);
  // One that is forgotten may still deliver, since its lease is signed.
  if (holders.size() == holders_per_slot) release(Worker(holders.front().worker));
  holders.push_back({.worker = worker, .since = now, .heard = now, .lags = lagging_.contains(worker)});
  held_[worker] = slot;
}

void Slots::release(const Worker& worker) {
  const auto held = held_.extract(worker);
  if (!held) return;
  std::erase_if(slots_[held.mapped()].holders, [&](const Holder& holder) { return holder.worker == worker; });
}

void Slots::fill(std::uint32_t slot, const VolunteerKey& volunteer, Time now) {
  const auto before = std::exchange(slots_.at(slot), {.filled = true});
  INVARIANT(!before.filled, "slot {} is filled twice", slot);
  ++filled_;
  for (const auto& holder : before.holders) held_.erase(holder.worker);
  const auto winner =
      std::ranges::find(before.holders, volunteer, [](const Holder& holder) { return holder.worker.key; });
  if (winner == before.holders.end()) return;
  const auto taken = now - winner->since;
  typical_ = (3 * typical_.value_or(taken) + taken) / 4;
  lagging_.erase(winner->worker);
  if (lagging_.size() >= Roster::max_workers) lagging_.clear();
  for (const auto& holder : std::span(before.holders.begin(), winner)) {
    if (now - holder.heard <= lease_) lagging_.insert(holder.worker);  // a silent one was away, not slow
  }
}

}  // namespace potluck
