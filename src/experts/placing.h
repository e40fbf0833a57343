// Which blocks each host takes. All apply the same rules to the cards that they see, so nobody is in charge.
#pragma once

#include <map>

#include "experts/block_calls.h"

namespace potluck {

using HostCards = std::map<VolunteerKey, HostCard>;

// The first block that no host has.
std::optional<std::uint32_t> first_gap(const HostCards& cards, std::uint32_t blocks);

// For a newcomer: the blocks in a row whose scarcest have the fewest hosts.
BlockSpan scarcest_span(const HostCards& others, std::uint32_t blocks, std::uint32_t capacity);

struct HostMove {
  VolunteerKey host;
  BlockSpan span;
};

// A move costs a download, so there is one only while a block has no host and the hosts could hold them all. One move
// after another then closes every gap.
std::optional<HostMove> next_move(const HostCards& cards, std::uint32_t blocks);

}  // namespace potluck
