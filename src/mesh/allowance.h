// Bytes of memory that callers share. No key gets more than half, so that one cannot shut out the rest.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>

#include "base/clock.h"
#include "base/ids.h"

namespace potluck {

// For any thread.
class Allowance {
 public:
  explicit Allowance(std::uint64_t bytes) : bytes_(bytes) {}

  // The bytes go back with the last copy, which must not outlive this. Null if no room comes in time.
  std::shared_ptr<void> take(const VolunteerKey& key, std::uint64_t bytes, Duration patience,
                             const std::stop_token& stop);

 private:
  void give_back(const VolunteerKey& key, std::uint64_t bytes);

  std::uint64_t bytes_;
  std::mutex mutex_;
  std::condition_variable_any freed_;
  std::uint64_t taken_ = 0;
  std::map<VolunteerKey, std::uint64_t> by_key_;
};

}  // namespace potluck
