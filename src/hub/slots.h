// The open round's units: which are done, who works on the others, and which to lease next.
// No lease is ever taken back. An overdue unit goes to another volunteer as well, and the first result counts.
#pragma once

#include <functional>
#include <set>

#include "hub/roster.h"

namespace potluck {

class Slots {
 public:
  using RankOf = std::function<Rank(const VolunteerKey&)>;

  Slots(std::uint32_t count, Duration lease, RankOf rank_of)
      : lease_(lease), rank_of_(std::move(rank_of)), slots_(count), last_winners_(count) {}

  void open_round();

  // The slot that the worker holds already, else one that nobody holds, else the one longest overdue. Of those that
  // nobody holds it prefers one that it did last, as it may have that slot's shard already.
  std::optional<std::uint32_t> take(const Worker& worker, Time now);

  // The slot is not filled. This also restores a lease that was granted before a restart.
  void renew(const Worker& worker, std::uint32_t slot, Time now);

  // The worker has computed this slot, and is free for another while the result is on its way.
  void await(const Worker& worker, std::uint32_t slot, Time now);

  void stop_awaiting(const Worker& worker) { drop(sending_, worker); }

  // It gives up its slots, and its claim to those that it did last.
  void release(const Worker& worker);

  void fill(std::uint32_t slot, const VolunteerKey& volunteer, Time now);
  void empty(std::uint32_t slot) {
    slots_[slot] = {};
    --filled_;
  }

  std::size_t unfilled() const { return slots_.size() - filled_; }

 private:
  struct Holder {
    Worker worker;
    Time since;
    Time heard;
    bool lags = false;
    Rank rank = Rank::proven;
    bool first = false;  // of the slot in this round
  };

  struct Slot {
    std::vector<Holder> holders;
    bool taken = false;
    bool filled = false;
  };

  Time due(const Slot& slot, Rank asker) const;
  int reluctance(const Worker& worker, std::uint32_t slot) const;
  using Holdings = std::map<Worker, std::uint32_t>;

  void hold(Holdings& holdings, const Worker& worker, std::uint32_t slot, Time now);
  void unlist(const Worker& worker, std::uint32_t slot);
  void drop(Holdings& holdings, const Worker& worker);

  Duration lease_;
  RankOf rank_of_;
  std::vector<Slot> slots_;
  std::vector<std::optional<Worker>> last_winners_;  // for each slot
  Holdings held_;
  Holdings sending_;
  std::set<Worker> lagging_;  // another finished their last unit first, though it began later
  std::size_t filled_ = 0;
  std::optional<Duration> typical_;  // from lease to result
};

}  // namespace potluck
