// Splitting a large crowd into groups, each with its part of the aggregators' capacity.
#pragma once

#include "mesh/plan_load.h"

namespace potluck {

struct GroupMembers {
  std::vector<std::size_t> senders;
  std::vector<std::size_t> aggregators;  // one that sends is among this group's senders
};

// `loads` are the peers' in one group, and those with `most` > 0 aggregate.
GroupMembers one_group(const Senders& senders, std::span<const PeerLoad> loads);

// At most `count` groups of at most `most_senders`, each with a sender and an aggregator. There are at least `count`
// aggregators, and that many groups have room for all senders.
std::vector<GroupMembers> split_crowd(const Senders& senders, std::vector<PeerLoad> loads, Scheme scheme,
                                      std::size_t count, std::size_t most_senders);

// Those aggregators that carry enough of the whole to be worth a group of their own: at least one.
std::size_t count_strong(std::span<const PeerLoad> loads, Scheme scheme);

}  // namespace potluck
