// What a plan amounts to, for people.
#pragma once

#include <optional>

#include "mesh/plan_load.h"

namespace potluck {

enum class PlanKind { parameter_server, all_reduce, byteps, mixture };
constexpr auto names_of(PlanKind) {
  return std::to_array<std::string_view>({"parameter-server", "all-reduce", "byteps", "mixture"});
}

// Whether a peer computes, or why not: it has no speed, its own upload is too slow, or the aggregators have no room.
enum class Computing { yes, cannot, slow_uplink, no_room };
constexpr auto names_of(Computing) {
  return std::to_array<std::string_view>({"yes", "cannot", "slow-uplink", "no-room"});
}

// Traffic and times are with whole slices.
struct PlanReview {
  struct Peer {
    Computing computing = Computing::cannot;
    std::optional<std::size_t> group;
    std::uint32_t first = 0;  // of the slices that it aggregates
    std::uint32_t end = 0;
    LinkBytes bytes;
    double seconds = 0;
  };

  Scheme scheme = Scheme::adaptive;
  Plan plan;
  PlanKind kind = PlanKind::mixture;
  std::uint32_t hops = 1;
  std::vector<Peer> peers;
  double averaging_seconds = 0;
  double computing_seconds = 0;  // 0 where a round has no set number of samples
  double planning_seconds = 0;

  double round_seconds() const { return std::max(averaging_seconds, computing_seconds); }
};

// Makes the plan, and fails as that does.
Result<PlanReview> review_plan(const Averaging& averaging, Scheme scheme);

}  // namespace potluck
