#include "mesh/allowance.h"

namespace potluck {

std::shared_ptr<void> Allowance::take(const VolunteerKey& key, std::uint64_t bytes, Duration patience,
                                      const std::stop_token& stop) {
  const auto fits = [&] {
    const auto own = by_key_.find(key);
    return taken_ + bytes <= bytes_ && (own == by_key_.end() ? 0 : own->second) + bytes <= bytes_ / 2;
  };
  {
    std::unique_lock lock(mutex_);
    if (!freed_.wait_for(lock, stop, patience, fits)) return nullptr;
    taken_ += bytes;
    by_key_[key] += bytes;
  }
  return {this, [this, key, bytes](void*) { give_back(key, bytes); }};
}

void Allowance::give_back(const VolunteerKey& key, std::uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  taken_ -= bytes;
  by_key_[key] -= bytes;
  if (by_key_[key] == 0) by_key_.erase(key);
  freed_.notify_all();
}

}  // namespace potluck
