#include "experts/leaves.h"

namespace potluck {
namespace {

constexpr Duration leave_time = std::chrono::seconds(10);
constexpr std::size_t most_leaves = 8192;
constexpr std::size_t most_refreshing = 1024;

}  // namespace

void Leaves::close() {
  {
    const std::scoped_lock lock(mutex_);
    closing_.request_stop();
  }
  refreshing_.reset();
}

Peer Leaves::hub(const std::stop_token& stop) {
  const auto welcoming = links_.hub(stop);
  const std::scoped_lock lock(mutex_);
  return hub_ = welcoming.value_or(hub_);
}

Result<Leave> Leaves::ask(const VolunteerKey& key, const std::stop_token& stop) {
  auto leave = ask_peer<Leave>(links_.node(), hub(stop), PeerRoute::leave, NamedKey{key}, stop);
  const std::scoped_lock lock(mutex_);
  if (!leave && leaves_.contains(key)) leave = leaves_.at(key).first;
  if (!leave) return leave;
  // Strangers' keys cost nothing, so theirs go first.
  if (leaves_.size() >= most_leaves) std::erase_if(leaves_, [](const auto& each) { return !each.second.first.hosts; });
  leaves_[key] = {*leave, clock_now() + leave_time};
  return leave;
}

Result<Leave> Leaves::of(const VolunteerKey& key, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (const auto known = leaves_.find(key); known != leaves_.end()) {
    auto& [leave, until] = known->second;
    // No call waits for a hub that may be silent.
    if (leave.calls && clock_now() >= until && refreshing_count_ < most_refreshing && !closing_.stop_requested()) {
      until = Time::max();
      ++refreshing_count_;
      refreshing_->post([this, key] {
        std::ignore = ask(key, closing_.get_token());
        --refreshing_count_;
      });
    }
    if (leave.calls || clock_now() < until) return leave;
  }
  lock.unlock();
  return ask(key, stop);
}

}  // namespace potluck
