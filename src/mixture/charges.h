// Which host holds which expert. Each has one at a time, so that it has one history. It does no I/O.
#pragma once

#include <map>

#include "mixture/expert_calls.h"

namespace potluck {

class Charges {
 public:
  // A host that is silent for `lease` leaves orphans. Until `opens`, hosts may only claim what they hold already, as
  // they do after the hub's restart.
  Charges(const ExpertLayers& layers, Duration lease, Time opens);

  // An even share, as far as capacities allow. An expert that a host is to give up stays its own until it no longer
  // holds it, so that it can save it first.
  std::vector<std::uint32_t> ask(const VolunteerKey& host, const ChargeWish& wish, Time now);

  std::optional<VolunteerKey> host_of(std::uint32_t expert) const { return owners_.at(expert); }
  // Whether any host may still have steps to save.
  bool any_held(Time now);

 private:
  struct Tenure {
    std::uint32_t capacity = 0;
    Time heard;
    std::vector<std::uint32_t> told;
  };

  void expire(Time now);
  std::size_t even_share() const;

  Duration lease_;
  Time opens_;
  std::vector<std::uint32_t> order_;  // in which experts are given out
  std::vector<std::optional<VolunteerKey>> owners_;
  std::map<VolunteerKey, Tenure> hosts_;
};

}  // namespace potluck
