// The peers that have lately greeted their hub, and the plan for them.
#pragma once

#include <map>
#include <mutex>

#include "mesh/peer_messages.h"
#include "mesh/plan.h"

namespace potluck {

// For any thread. It does no I/O.
class Directory {
 public:
  // An aggregator's slices begin where those of the one before it end.
  struct Share {
    VolunteerKey key;
    std::uint32_t end = 0;

    auto operator<=>(const Share&) const = default;
  };
  using Placement = std::vector<Share>;

  // The campaign must outlive it.
  explicit Directory(const Campaign& campaign);

  // All but its rounds.
  Welcome greet(const VolunteerKey& key, const Hello& hello, bool may_aggregate, Time now);
  std::optional<Peer> find(const VolunteerKey& key, Time now);
  std::vector<Peer> aggregators(Time now);  // all that may hold slices

  // It has failed as an aggregator, and is left out for a while.
  void rest(const VolunteerKey& key, Time now);
  // Where the plan has this peer send its slices. Fails with the reason if there is no plan.
  Result<Placement> place(const VolunteerKey& sender, Time now);
  // Those that could stand in for an aggregator, the best link first.
  std::vector<VolunteerKey> spares(Time now);
  // What the plan follows from, or why there is none.
  Result<Averaging> averaging(Time now);

 private:
  struct Listing {
    Hello hello;
    bool may_aggregate = false;
    Time until;
    Time rests_until = Time::min();

    bool aggregates(Time now) const { return may_aggregate && hello.reachable && now >= rests_until; }
  };

  static Planned planned(const VolunteerKey& key, const Listing& listing, Time now);
  Result<> check_worth() const;
  void replan(Time now);

  const Campaign& campaign_;
  std::mutex mutex_;
  std::map<VolunteerKey, Listing> peers_;
  std::vector<Peer> backbones_;
  Averaging averaging_;
  std::vector<VolunteerKey> keys_;  // of its peers, but for the last, which is the hub
  Result<Plan> plan_;
  std::map<VolunteerKey, std::optional<std::size_t>> groups_;  // none for one that does not compute
  Time planned_at_;
  Time replan_at_ = Time::min();
};

}  // namespace potluck
