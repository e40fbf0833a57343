#include "mesh/plan_shares.h"

#include <cmath>
#include <numeric>
#include <utility>

namespace potluck {
namespace {

// Of a level, as a ratio.
constexpr double precision = 1e-12;
constexpr double lowest_level = 1e-30;

double sum_of(std::span<const double> amounts) { return std::accumulate(amounts.begin(), amounts.end(), 0.0); }

// Water-filling. Each peer starts where it is least busy. If that leaves work over, all take as much as keeps them
// under one level of seconds; if it is more than there is, all give up as much. Amounts are in `total`ths of the
// vector.
class Levelling {
 public:
  Levelling(std::span<const PeerLoad> loads, double total, bool whole) : loads_(loads), total_(total), whole_(whole) {
    for (const auto& load : loads) {
      const double best = load.lightest() * total;
      const double below = std::floor(best);
      const double above = std::ceil(best);
      const double rounded = load.at(above / total) < load.at(below / total) ? above : below;
      start_.push_back(whole ? rounded : best);
    }
    filling_ = sum_of(start_) < total;
  }

  std::vector<double> amounts() const {
    double low = lowest_level;
    double high = lowest_level;
    for (const auto& load : loads_) high = std::max({high, 2 * load.at(0), 2 * load.at(load.most)});
    while (high > low * (1 + precision)) {
      const double level = std::sqrt(low * high);
      double sum = 0;
      for (std::size_t i = 0; i < loads_.size(); ++i) sum += amount(i, level);
      const bool reached = filling_ ? sum >= total_ : sum <= total_;
      (reached ? high : low) = level;
    }
    return between(amounts_at(low), amounts_at(high));
  }

 private:
  double amount(std::size_t i, double level) const {
    const auto [least, most] = loads_[i].within(level);
    if (least > most) return start_[i];
    if (filling_) return std::max(start_[i], whole_ ? std::floor(most * total_) : most * total_);
    return std::min(start_[i], whole_ ? std::ceil(least * total_) : least * total_);
  }

  std::vector<double> amounts_at(double level) const {
    std::vector<double> amounts(loads_.size());
    for (std::size_t i = 0; i < amounts.size(); ++i) amounts[i] = amount(i, level);
    return amounts;
  }

  // The sum jumps at a level where peers tie, so those share what is missing.
  std::vector<double> between(std::vector<double> from, const std::vector<double>& to) const {
    const double missing = total_ - sum_of(from);
    const double jump = sum_of(to) - sum_of(from);
    if (jump == 0) return from;
    double offered = 0;
    double given = 0;
    for (std::size_t i = 0; i < from.size(); ++i) {
      const double step = to[i] - from[i];
      offered += step;
      const double due = std::round(offered * missing / jump);
      from[i] += whole_ ? due - std::exchange(given, due) : step * std::clamp(missing / jump, 0.0, 1.0);
    }
    return from;
  }

  std::span<const PeerLoad> loads_;
  double total_;
  bool whole_;
  std::vector<double> start_;
  bool filling_ = true;
};

// The one with which the group is done soonest, and of several the least busy.
std::size_t best_server(std::span<const PeerLoad> loads) {
  const auto idle = [](const PeerLoad& load) { return load.at(0); };
  const auto slowest = static_cast<std::size_t>(std::ranges::max_element(loads, {}, idle) - loads.begin());
  double next_slowest = 0;
  for (std::size_t i = 0; i < loads.size(); ++i) {
    if (i != slowest) next_slowest = std::max(next_slowest, idle(loads[i]));
  }
  std::size_t best = 0;
  std::pair least(HUGE_VAL, HUGE_VAL);
  for (std::size_t i = 0; i < loads.size(); ++i) {
    const double busy = loads[i].at(1);
    const std::pair seconds(std::max(busy, i == slowest ? next_slowest : idle(loads[slowest])), busy);
    if (loads[i].most > 0 && seconds < least) {
      least = seconds;
      best = i;
    }
  }
  return best;
}

std::vector<std::size_t> takers_of(std::span<const PeerLoad> loads) {
  std::vector<std::size_t> takers;
  for (std::size_t i = 0; i < loads.size(); ++i) {
    if (loads[i].most > 0) takers.push_back(i);
  }
  return takers;
}

std::vector<std::uint32_t> equal_slices(std::span<const PeerLoad> loads, std::uint32_t slices) {
  auto takers = takers_of(loads);
  const auto each = static_cast<std::uint32_t>(slices / takers.size());
  // A leftover goes first to the busiest whom it relieves, and then to those who are least busy with it.
  std::ranges::stable_sort(takers, {}, [&](std::size_t i) {
    const double without = loads[i].at(static_cast<double>(each) / slices);
    const double with = loads[i].at(static_cast<double>(each + 1) / slices);
    return with < without ? -without : with;
  });
  std::vector<std::uint32_t> counts(loads.size());
  for (std::size_t rank = 0; rank < takers.size(); ++rank) {
    counts[takers[rank]] = each + (rank < slices % takers.size() ? 1 : 0);
  }
  return counts;
}

}  // namespace

std::vector<double> share_fractions(std::span<const PeerLoad> loads, Scheme scheme) {
  if (scheme == Scheme::adaptive) return Levelling(loads, 1, false).amounts();
  const auto takers = scheme == Scheme::all_reduce ? takers_of(loads) : std::vector{best_server(loads)};
  std::vector<double> fractions(loads.size());
  for (const auto i : takers) fractions[i] = 1 / static_cast<double>(takers.size());
  return fractions;
}

std::vector<std::uint32_t> share_slices(std::span<const PeerLoad> loads, Scheme scheme, std::uint32_t slices) {
  if (scheme == Scheme::all_reduce) return equal_slices(loads, slices);
  std::vector<std::uint32_t> counts(loads.size());
  if (scheme == Scheme::parameter_server) {
    counts[best_server(loads)] = slices;
  } else {
    std::ranges::transform(Levelling(loads, slices, true).amounts(), counts.begin(),
                           [](double amount) { return static_cast<std::uint32_t>(amount); });
  }
  return counts;
}

double longest_seconds(std::span<const PeerLoad> loads, std::span<const double> fractions) {
  double seconds = 0;
  for (std::size_t i = 0; i < loads.size(); ++i) seconds = std::max(seconds, loads[i].at(fractions[i]));
  return seconds;
}

}  // namespace potluck
