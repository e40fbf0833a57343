#include "experts/placing.h"

#include <algorithm>
#include <ranges>

namespace potluck {
namespace {

std::vector<std::uint32_t> count_hosts(const HostCards& cards, std::uint32_t blocks) {
  std::vector<std::uint32_t> counts(blocks);
  for (const auto& card : std::views::values(cards)) {
    for (auto block = card.span.first; block < card.span.end; ++block) ++counts[block];
  }
  return counts;
}

BlockSpan span_from(std::uint32_t first, std::uint32_t capacity, std::uint32_t blocks) {
  const auto end = std::min(first + capacity, blocks);
  return {end - capacity, end};
}

// Of a host that can take every block that would have none without it.
std::optional<HostMove> closing_move(const HostCards& cards, std::uint32_t blocks) {
  const auto counts = count_hosts(cards, blocks);
  for (const auto& [key, card] : cards) {
    std::vector<std::uint32_t> bare;
    for (std::uint32_t block = 0; block < blocks; ++block) {
      if (counts[block] == 0 || (counts[block] == 1 && card.span.holds(block))) bare.push_back(block);
    }
    const auto span = span_from(bare.front(), card.span.count(), blocks);
    if (span.holds(bare.back())) return HostMove{key, span};
  }
  return std::nullopt;
}

// Lays the hosts end to end, and yields the first that is not yet in its place.
std::optional<HostMove> packing_move(HostCards cards, std::uint32_t blocks) {
  for (std::uint32_t reached = 0; reached < blocks && !cards.empty();) {
    const auto wanted = [&](const HostCard& card) { return span_from(reached, card.span.count(), blocks); };
    const auto next = std::ranges::min_element(cards, {}, [&](const auto& each) {
      return std::tuple(each.second.span != wanted(each.second), each.second.span.first);
    });
    if (next->second.span != wanted(next->second)) return HostMove{next->first, wanted(next->second)};
    reached = next->second.span.end;
    cards.erase(next);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::uint32_t> first_gap(const HostCards& cards, std::uint32_t blocks) {
  const auto counts = count_hosts(cards, blocks);
  const auto gap = std::ranges::find(counts, 0);
  return gap == counts.end() ? std::nullopt : std::optional(static_cast<std::uint32_t>(gap - counts.begin()));
}

BlockSpan scarcest_span(const HostCards& others, std::uint32_t blocks, std::uint32_t capacity) {
  const auto counts = count_hosts(others, blocks);
  const auto scarcity = [&](std::uint32_t first) {
    std::vector within(std::from_range, std::span(counts).subspan(first, capacity));
    std::ranges::sort(within);
    return within;
  };
  return span_from(std::ranges::min(std::views::iota(0U, blocks - capacity + 1), {}, scarcity), capacity, blocks);
}

std::optional<HostMove> next_move(const HostCards& cards, std::uint32_t blocks) {
  std::uint64_t capacity = 0;
  for (const auto& card : std::views::values(cards)) capacity += card.span.count();
  if (capacity < blocks || !first_gap(cards, blocks)) return std::nullopt;
  return closing_move(cards, blocks).or_else([&] { return packing_move(cards, blocks); });
}

}  // namespace potluck
