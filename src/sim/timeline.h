// Simulated time, and the one source of chance.
#pragma once

#include <functional>
#include <map>

#include "base/clock.h"
#include "base/random.h"

namespace potluck {

class Timeline {
 public:
  explicit Timeline(std::uint64_t seed) : random_(seed, Stream::faults) {}

  Time now() const { return now_; }

  // Events of one moment happen in the order in which they were added.
  void after(Duration delay, std::function<void()> event) { events_.emplace(now_ + delay, std::move(event)); }

  // False if there is none.
  bool run_next() {
    if (events_.empty()) return false;
    const auto next = events_.extract(events_.begin());
    now_ = next.key();
    next.mapped()();
    return true;
  }

  bool chance(double probability) { return random_.fraction() < probability; }
  std::uint64_t below(std::uint64_t bound) { return random_.below(bound); }
  Duration up_to(Duration longest) { return Duration(below(longest.count() + 1)); }

 private:
  Time now_;
  Random random_;
  std::multimap<Time, std::function<void()>> events_;
};

}  // namespace potluck
