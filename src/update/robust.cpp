#include "update/robust.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace potluck {
namespace {

using SliceValues = std::vector<float>;

constexpr std::size_t clipping_passes = 3;

double squared_distance(const SliceValues& a, const SliceValues& b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i)
    sum += (static_cast<double>(a[i]) - b[i]) * (static_cast<double>(a[i]) - b[i]);
  return sum;
}

// Of each value, without the `trim` highest and lowest (Yin et al., 2018).
SliceValues trimmed_mean(std::span<const SliceValues> all, std::size_t trim) {
  SliceValues merged(all.front().size());
  SliceValues column(all.size());
  for (std::size_t i = 0; i < merged.size(); ++i) {
    for (std::size_t j = 0; j < all.size(); ++j) column[j] = all[j][i];
    std::ranges::sort(column);
    const auto kept = std::span(column).subspan(trim, all.size() - 2 * trim);
    merged[i] = static_cast<float>(std::ranges::fold_left(kept, 0.0, std::plus()) / static_cast<double>(kept.size()));
  }
  return merged;
}

// Karimireddy et al., 2021. It starts at the median, and each pass pulls it towards each contribution by these shares.
SliceValues centre_of(std::span<const SliceValues> all, std::span<const SliceValues> passes) {
  auto centre = trimmed_mean(all, (all.size() - 1) / 2);
  for (const auto& pulls : passes) {
    auto next = centre;
    for (std::size_t j = 0; j < all.size(); ++j) {
      for (std::size_t i = 0; i < next.size(); ++i) next[i] += pulls[j] * (all[j][i] - centre[i]);
    }
    centre = std::move(next);
  }
  return centre;
}

// Its radius is the median distance, so it needs no tuning.
std::vector<SliceValues> clipping_pulls(std::size_t slices, const ReadSlice& read) {
  std::vector<SliceValues> passes;
  while (passes.size() < clipping_passes) {
    std::vector<double> distances;
    for (std::size_t index = 0; index < slices; ++index) {
      const auto all = read(index);
      const auto centre = centre_of(all, passes);
      distances.resize(all.size());
      for (std::size_t j = 0; j < all.size(); ++j) distances[j] += squared_distance(all[j], centre);
    }
    for (auto& distance : distances) distance = std::sqrt(distance);
    auto sorted = distances;
    std::ranges::sort(sorted);
    const auto radius = sorted[(sorted.size() - 1) / 2];
    auto& pulls = passes.emplace_back();
    for (const auto distance : distances) {
      pulls.push_back(
          static_cast<float>((distance > radius ? radius / distance : 1) / static_cast<double>(sorted.size())));
    }
  }
  return passes;
}

// Multi-Krum (Blanchard et al., 2017) takes the mean of the majority that lies nearest to its neighbours.
std::vector<std::size_t> krum_majority(std::size_t slices, const ReadSlice& read) {
  std::vector<std::vector<double>> distances;
  for (std::size_t index = 0; index < slices; ++index) {
    const auto all = read(index);
    distances.resize(all.size(), std::vector<double>(all.size()));
    for (std::size_t a = 0; a < all.size(); ++a) {
      for (std::size_t b = 0; b < a; ++b) distances[a][b] = distances[b][a] += squared_distance(all[a], all[b]);
    }
  }
  std::vector<std::size_t> majority(distances.size() / 2 + 1);
  std::vector<std::pair<double, std::size_t>> scores;
  for (auto& row : distances) {
    std::ranges::sort(row);
    scores.emplace_back(std::ranges::fold_left(std::span(row).first(majority.size()), 0.0, std::plus()), scores.size());
  }
  std::ranges::sort(scores);
  for (std::size_t i = 0; i < majority.size(); ++i) majority[i] = scores[i].second;
  return majority;
}

SliceValues mean_of(std::span<const SliceValues> all, std::span<const std::size_t> chosen) {
  SliceValues merged(all.front().size());
  for (const auto j : chosen) {
    for (std::size_t i = 0; i < merged.size(); ++i) merged[i] += all[j][i] / static_cast<float>(chosen.size());
  }
  return merged;
}

}  // namespace

std::function<void(std::size_t, std::span<float>)> robust_merge(MergeRule rule, std::size_t slices,
                                                                const ReadSlice& read) {
  const auto majority = rule == MergeRule::krum ? krum_majority(slices, read) : std::vector<std::size_t>();
  const auto passes = rule == MergeRule::centred_clipping ? clipping_pulls(slices, read) : std::vector<SliceValues>();
  return [=](std::size_t index, std::span<float> values) {
    const auto all = read(index);
    if (rule == MergeRule::krum) {
      std::ranges::copy(mean_of(all, majority), values.begin());
    } else if (rule == MergeRule::trimmed_mean) {
      std::ranges::copy(trimmed_mean(all, 3 * all.size() / 8), values.begin());
    } else {
      std::ranges::copy(centre_of(all, passes), values.begin());
    }
  };
}

}  // namespace potluck
