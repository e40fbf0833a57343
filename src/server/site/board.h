// A campaign's volunteers in order of credit.
#pragma once

#include "server/tenant.h"

namespace potluck {

struct Board {
  static constexpr std::uint64_t recent_days = 7;

  // It holds no names, so that one that is withdrawn is gone at once.
  struct Place {
    VolunteerKey key;
    std::uint64_t tokens = 0;
    std::uint64_t recent = 0;
    std::uint64_t rank = 0;  // by `tokens`, from 1
  };

  // Sorts again if the ledger has moved on, but a large crowd at most every few seconds.
  Result<> refresh(Tenant& tenant, std::uint64_t today, Time now);

  std::vector<Place> by_total;
  std::vector<Place> by_recent;
  std::array<std::uint64_t, 3> stamp{};  // the ledger's length, the chronicle's, and the day
  Time good_until = Time::min();
};

}  // namespace potluck
