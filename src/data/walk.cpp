#include "data/walk.h"

#include <numeric>

#include "base/shuffle.h"
#include "data/shards.h"

namespace potluck {
namespace {

// Each shard is a file on the hub, and about 110 bytes in the manifest that every volunteer fetches.
constexpr std::uint64_t most_shards = 32'768;
constexpr std::uint64_t smallest_bytes = 4 * limits::KiB;
// So every shard has two samples at least, as one of text must have more tokens than the context.
constexpr std::uint64_t shortest_visit = 3;
static_assert(most_shards <= limits::shards);

// A shard that is short of a visit repeats a few samples, under one in as many as there are shards.
constexpr std::uint64_t fewest_shards = 64;
constexpr std::uint64_t largest_bytes = 4 * limits::MiB;

std::uint64_t divided_up(std::uint64_t count, std::uint64_t by) { return (count + by - 1) / by; }

std::vector<std::uint32_t> shuffled_indexes(std::uint64_t count, std::uint64_t seed) {
  std::vector<std::uint32_t> order(count);
  std::ranges::iota(order, 0U);
  shuffle(order, Random(seed, Stream::shuffles));
  return order;
}

// Where in the walk a unit starts.
std::uint64_t start_of(const Manifest& manifest, const UnitPlace& unit) {
  if (unit.start) return *unit.start;
  const auto appetite = manifest.samples_per_unit();
  const auto visit = manifest.data.visit;
  const auto stay = visit > 0 && visit % appetite == 0 ? visit / appetite : 1;
  const auto round = unit.round.value;
  return ((round / stay * manifest.training.units_per_round + unit.slot) * stay + round % stay) * appetite;
}

}  // namespace

std::uint64_t choose_visit(std::uint64_t samples, std::uint64_t bytes, std::uint64_t appetite) {
  const auto sample_bytes = divided_up(bytes, samples);
  const auto least =
      std::max({divided_up(samples, most_shards), divided_up(smallest_bytes, sample_bytes), shortest_visit});
  if (appetite <= least) return divided_up(least, appetite) * appetite;
  const auto most = std::max(least, std::min(samples / fewest_shards, largest_bytes / sample_bytes));
  if (appetite <= most) return appetite;
  for (auto visit = most; visit >= std::max(least, most / 4); --visit) {
    if (appetite % visit == 0) return visit;
  }
  for (auto visit = most; visit <= 2 * most; ++visit) {
    if (appetite % visit == 0) return visit;
  }
  // No part of a unit will do, so a unit shares its first and last shards with its neighbours.
  return std::max(least, most / 4);
}

Result<std::vector<Pick>> walk(const Manifest& manifest, const UnitPlace& unit) {
  const auto& shards = manifest.data.train;
  const auto size_of = [&](const Shard& shard) { return shard.tokens / manifest.tokens_per_sample(); };
  const auto visit = manifest.data.visit > 0 ? manifest.data.visit : size_of(shards.front());
  const auto wanted = std::uint64_t{unit.steps} * unit.batch;
  std::vector<Pick> picks;
  picks.reserve(wanted);
  std::vector<std::uint32_t> order;
  for (auto at = start_of(manifest, unit); picks.size() < wanted;) {
    const auto number = at / visit;
    if (order.empty() || number % shards.size() == 0) {
      order =
          shuffled_indexes(shards.size(), Random(manifest.training.seed, Stream::shards).at(number / shards.size()));
    }
    const auto index = order[number % shards.size()];
    const auto size = size_of(shards[index]);
    if (size == 0 || size > visit || size > shards[index].bytes) return misfit(shards[index]);
    const auto samples = shuffled_indexes(size, Random(manifest.training.seed, Stream::shards, 1).at(number));
    const auto count = std::min(wanted - picks.size(), visit - at % visit);
    for (const auto end = at + count; at != end; ++at) picks.push_back({index, samples[at % visit % size]});
  }
  return picks;
}

std::uint64_t shards_per_unit(const Manifest& manifest) {
  const auto visit = manifest.data.visit;
  const auto appetite = manifest.samples_per_unit();
  const std::uint64_t shards = manifest.data.train.size();
  if (visit == 0) return shards;
  const bool aligned = manifest.training.pace == Pace::fixed && (visit % appetite == 0 || appetite % visit == 0);
  return std::min(shards, divided_up(appetite, visit) + (aligned ? 0 : 1));
}

}  // namespace potluck
