// Who computes, who aggregates, and which slices each aggregator takes, for the most rounds in a given time.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/fields.h"

namespace potluck {

struct Planned {
  std::string name;  // for people
  double speed = 0;  // in samples a second; 0 for one that cannot compute
  double up = 0;     // in bytes a second
  double down = 0;
  bool may_aggregate = true;  // it is reachable, and trusted where that is needed
  bool receives = true;       // it needs the result

  void fields(auto& field) {
    field("name", name, Range{0, 100});
    field("speed", speed, Range{0, 1e15});
    field("up", up, Range{1, 1e15});
    field("down", down, Range{1, 1e15});
    field("may_aggregate", may_aggregate);
    field("receives", receives);
  }
};

// All that a plan follows from.
struct Averaging {
  static constexpr std::size_t most_peers = 100'000;

  std::vector<Planned> peers;
  double contribution_bytes = 0;  // that each who computes sends
  double result_bytes = 0;        // of the mean, or of a sum on its way
  std::uint32_t slices = 1;
  double samples = 0;             // in a round; with 0, all who can compute do
  std::uint32_t group_size = 32;  // the most whose values one aggregator adds up in a hop

  void fields(auto& field) {
    field("peers", peers, Range{0, most_peers});
    field("contribution_bytes", contribution_bytes, Range{1, 1e15});
    field("result_bytes", result_bytes, Range{1, 1e15});
    field("slices", slices, Range{1, 1'000'000});
    field("samples", samples, Range{0, 1e18});
    field("group_size", group_size, Range{2, most_peers});
  }
};

// Peers are named by their place in the Averaging.
struct Plan {
  struct Share {
    std::size_t peer = 0;
    double fraction = 0;
    std::uint32_t first = 0;  // that fraction in whole slices, which may be none
    std::uint32_t end = 0;
  };

  // Its shares cover the slices, in order. Where there are several groups, later hops add up their sums.
  struct Group {
    std::vector<std::size_t> senders;
    std::vector<Share> shares;
  };

  std::vector<Group> groups;
  double seconds = 0;  // that averaging takes, with those fractions
};

// The others are what `adaptive` is measured against: equal shares among the senders, and all to the best one peer.
enum class Scheme { adaptive, all_reduce, parameter_server };
constexpr auto names_of(Scheme) {
  return std::to_array<std::string_view>({"adaptive", "all-reduce", "parameter-server"});
}

// Fails with Cause::input if nobody can compute, or nobody may aggregate.
Result<Plan> make_plan(const Averaging& averaging, Scheme scheme = Scheme::adaptive);

}  // namespace potluck
