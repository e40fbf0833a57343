// Decides who gets which unit, and when a round has enough. Each pace has one.
// No lease is ever taken back: a pacer only stops counting on it.
#pragma once

#include <functional>
#include <memory>

#include "hub/roster.h"
#include "ledger/chain.h"

namespace potluck {

class Pacer {
 public:
  virtual ~Pacer() = default;

  // The chain has a new round, which the budget holds open for about `shortest`.
  virtual void open_round(Duration shortest, Time now) = 0;

  // The round takes no new work, as its step is being made.
  virtual void close_round(Time now) = 0;
  virtual bool can_close(Time now) = 0;

  // The worker is there. It has `computed` a result, if any, which may still be on its way.
  virtual void hear(const Worker& worker, const std::optional<Computed>& computed, Time now) = 0;

  // The worker computes nothing at present.
  virtual std::optional<Unit> lease(const Worker& worker, const std::optional<Computed>& computed, Time now) = 0;

  // Whether one worker that gets no unit means that none of its rank would.
  virtual bool treats_all_alike() const = 0;

  // The unit may still count. This also restores a lease that was granted before a restart.
  virtual void renew(const Worker& worker, const Unit& unit, Time now) = 0;
  virtual void release(const Worker& worker) = 0;
  // The worker makes the steps, so it must be free when a round ends.
  virtual void keep_from_overlap(const std::optional<Worker>& /*worker*/) {}

  // The open round has this unit's result.
  virtual void fill(const Unit& unit, const VolunteerKey& volunteer, Time now) = 0;
  // That result is lost after all, and the round takes work again.
  virtual void reopen(const Unit& /*unit*/) {}

  // As in "other volunteers to finish …". Empty if the round waits for nobody.
  virtual std::string unfinished() const = 0;
};

// The campaign and the chain must outlive it. `seed` is new at each start.
std::unique_ptr<Pacer> make_fixed_pacer(const Campaign& campaign, const Chain& chain,
                                        std::function<Rank(const VolunteerKey&)> rank_of);
std::unique_ptr<Pacer> make_elastic_pacer(const Campaign& campaign, const Chain& chain, std::uint64_t seed);

}  // namespace potluck
