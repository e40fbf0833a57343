#include "tree/niche_key.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace potluck {
namespace {

constexpr std::size_t run_bytes = 3;
constexpr std::uint32_t golden_ratio = 0x9E37'79B1;
constexpr double sixteenths = 16;
// No run is impossible: this share of the chance is spread over all.
constexpr double unseen_share = 0.01;
constexpr double least_spread = 1;

// In deviations: how far a text may lie above the usual cost, and how far it must lie below its cost at the parent.
constexpr double widest_stray = 4;
constexpr double least_lead = 2;

struct Moments {
  double count = 0;
  double sum = 0;
  double squares = 0;

  void add(double value) {
    ++count;
    sum += value;
    squares += value * value;
  }
  double mean() const { return sum / count; }
  double deviation() const { return std::sqrt(std::max(0.0, squares - sum * mean()) / (count - 1)); }
};

}  // namespace

Runs runs_in(std::string_view text) {
  static_assert(key_bytes == 1 << 12);
  Runs runs;
  runs.reserve(text.size());
  std::uint32_t run = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    run = (run << 8 | static_cast<std::uint8_t>(text[i])) & 0xFF'FFFF;
    if (i + 1 >= run_bytes) runs.push_back(static_cast<std::uint16_t>(run * golden_ratio >> 20));
  }
  return runs;
}

std::vector<Runs> passages_in(std::string_view text) {
  std::vector<Runs> passages;
  for (; text.size() >= passage_bytes; text.remove_prefix(passage_bytes))
    passages.push_back(runs_in(text.substr(0, passage_bytes)));
  return passages;
}

NicheKey NicheKey::of(const RunCounts& counts, std::span<const Runs> own) {
  NicheKey key;
  const auto total = std::max(std::accumulate(counts.begin(), counts.end(), 0.0), 1.0);
  for (std::size_t i = 0; i < key_bytes; ++i) {
    const auto share = (1 - unseen_share) * static_cast<double>(counts[i]) / total + unseen_share / key_bytes;
    key.costs[i] = static_cast<std::uint8_t>(std::lround(-sixteenths * std::log(share)));
  }
  if (own.size() < 2) return key;
  Moments means;
  for (const auto& runs : own) means.add(static_cast<double>(key.cost(runs)) / static_cast<double>(runs.size()));
  key.usual = means.mean();
  key.spread = std::max(means.deviation(), least_spread);
  return key;
}

std::uint64_t NicheKey::cost(const Runs& runs) const {
  std::uint64_t sum = 0;
  for (const auto run : runs) sum += costs[run];
  return sum;
}

bool NicheKey::claims(const Runs& runs, std::uint64_t cost, const NicheKey& parent) const {
  if (runs.size() < 2) return false;
  const auto count = static_cast<double>(runs.size());
  // A short text strays further by chance.
  const auto room = widest_stray * spread * std::sqrt(std::max(1.0, passage_bytes / count));
  if (static_cast<double>(cost) / count > usual + room) return false;
  Moments leads;
  for (const auto run : runs) leads.add(parent.costs[run] - costs[run]);
  return leads.mean() > least_lead * leads.deviation() / std::sqrt(count);
}

}  // namespace potluck
