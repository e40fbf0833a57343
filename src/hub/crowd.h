// The machines that work at the elastic pace: what each holds, and how fast the hub has seen it to be.
#pragma once

#include <deque>

#include "hub/roster.h"
#include "hub/round_plan.h"

namespace potluck {

// The median of the last three, so that one cut link or busy moment does not size the next unit.
class Measure {
 public:
  void add(double value);
  bool known() const { return !values_.empty(); }
  double value() const;  // 0 until it is known

 private:
  std::deque<double> values_;
};

struct Hold {
  Unit unit;
  std::optional<Time> since;  // of its present stage; unknown after a restart
  Time lapses;                // from then on, no round waits for it
  double thinning = 1;
  bool trial = false;
  bool counted = true;
};

struct Machine {
  Measure speed;
  Measure lag;
  std::uint64_t timed_samples = 0;  // in the last unit that was timed
  double timed_seconds = 0;
  double timed_thinning = 1;
  std::optional<Hold> computing;
  std::deque<Hold> sending;                    // one goes up at a time, and one more may wait for it
  std::map<RoundIndex, std::uint64_t> leased;  // samples, in recent rounds
  Time heard;

  void each_hold(const auto& visit) {
    if (computing) visit(*computing);
    for (auto& hold : sending) visit(hold);
  }

  Gait gait() const { return {.speed = speed.value(), .lag = lag.value()}; }
};

class Crowd {
 public:
  struct Awaited {
    std::uint64_t units = 0;
    std::uint64_t samples = 0;
  };

  explicit Crowd(Duration lease) : lease_(lease) {}

  Machine& hear(const Worker& worker, Time now);

  // The machine computes nothing else.
  void hold(const Worker& worker, const Hold& hold);

  // Forgets what it computes, and yields that.
  std::optional<Unit> abandon(const Worker& worker, Time now);
  void remove(const Worker& worker);

  void handle_computed(const Worker& worker, std::uint32_t slot, Time now);
  void handle_delivered(std::uint32_t slot, Time now);

  // Stops counting on what is overdue or too old for `round`, and on those who are silent. Call it often.
  void sweep(RoundIndex round, Time now);

  // No trial outlasts this.
  void limit_trials(Time lapses);

  // Of the units that are still counted on, those for rounds from `first` to `last`.
  Awaited awaited(RoundIndex first, RoundIndex last) const;

  // Those that are heard from. One that is yet to be measured stands in as the slowest.
  std::vector<Gait> gaits(Time now) const;
  bool is_held(std::uint32_t slot) const { return holders_.contains(slot); }

  // Whether there are machines, and each still computes a unit of `round`.
  bool all_compute(RoundIndex round) const;

 private:
  void discount(Hold& hold);
  void forget(Hold& hold);
  void forget_sent(Machine& machine, std::optional<Time> ended);

  Duration lease_;
  std::map<Worker, Machine> machines_;
  std::map<std::uint32_t, Worker> holders_;  // by slot
  std::map<RoundIndex, Awaited> awaited_;
  Time swept_;
};

}  // namespace potluck
