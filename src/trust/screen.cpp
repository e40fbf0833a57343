#include "trust/screen.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <ranges>

#include "base/clones.h"

namespace potluck {
namespace {

// From one round to the next, a usual norm grows by this factor at most, so a majority cannot raise it at once.
constexpr double fastest_growth = 4;

// A contribution this much shorter than usual may be no work at all.
constexpr double least_share = 0.1;

// Cosines. Where the crowd's own work is alike, a copy cannot be told by its likeness.
constexpr double copy_likeness = 0.95;
constexpr double alike_crowd = 0.5;

// In multiples of the usual distance from the median agreement.
constexpr double suspect_distance = 6;
constexpr double withheld_distance = 12;
constexpr double least_spread = 0.02;  // a sketch's own error
constexpr std::size_t least_crowd = 4;

// The mean, over the tensors, of such multiples. For honest work it is near 1.
constexpr double suspect_shape = 4;
constexpr double least_shape_spread = 0.01;

using Weighted = std::vector<std::pair<double, double>>;  // values, each with its weight
using Sketch = std::span<const float>;

// The upper one, so that an even split errs towards leaving work alone. 0 for no values.
double median_of(Weighted values) {
  std::erase_if(values, [](const auto& each) { return each.second <= 0; });
  std::ranges::sort(values);
  const auto weights = std::views::values(values);
  auto left = std::accumulate(weights.begin(), weights.end(), 0.0) / 2;
  for (const auto& [value, weight] : values) {
    left -= weight;
    if (left < -1e-9) return value;
  }
  return 0;
}

// In lanes, as the hub answers nobody while it screens a round.
double dot(Sketch a, Sketch b) {
  std::array<double, 8> lanes{};
  static_assert(Profile::sketch_values % lanes.size() == 0);
  for (std::size_t i = 0; i < a.size(); i += lanes.size()) {
#pragma GCC unroll 8
    for (std::size_t j = 0; j < lanes.size(); ++j) lanes[j] += a[i + j] * b[i + j];
  }
  return std::ranges::fold_left(lanes, 0.0, std::plus());
}

Sketch sketch_of(const Screen::Item& item) { return item.submission->profile.sketch; }

// Near copies share most of these signs, which spares nearly every pair its product.
using Signs = std::array<std::uint64_t, 4>;
constexpr int unlike_signs = 64;

Signs signs_of(Sketch sketch) {
  Signs signs{};
  for (std::size_t i = 0; i < 64 * signs.size(); ++i) signs[i / 64] |= std::uint64_t{sketch[i] > 0} << (i % 64);
  return signs;
}

CLONED_FOR("popcnt")
bool has_copy(std::span<const std::pair<Sketch, Signs>> earlier, Sketch sketch, const Signs& signs) {
  for (const auto& [other, its_signs] : earlier) {
    int unlike = 0;
    for (std::size_t i = 0; i < signs.size(); ++i) unlike += std::popcount(signs[i] ^ its_signs[i]);
    if (unlike < unlike_signs && dot(sketch, other) > copy_likeness) return true;
  }
  return false;
}

void judge_copies(std::span<const Screen::Item> items, const Screen::Memory& memory, std::span<Screened> verdicts) {
  if (items.size() < least_crowd) return;
  Weighted likeness;
  // Of pairs that are far apart in the list, as neighbours may be one sender's.
  for (std::size_t i = 0; i < items.size(); ++i) {
    likeness.emplace_back(dot(sketch_of(items[i]), sketch_of(items[(i + items.size() / 2) % items.size()])), 1);
  }
  if (median_of(likeness) > alike_crowd) return;
  std::vector<std::size_t> order(items.size());
  std::ranges::iota(order, 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return items[i].submission->arrival; });
  std::vector<std::pair<Sketch, Signs>> earlier;
  earlier.reserve(memory.sketches.size() + items.size());
  for (const auto& sketch : memory.sketches) earlier.emplace_back(sketch, signs_of(sketch));
  for (const auto i : order) {
    const auto sketch = sketch_of(items[i]);
    const auto signs = signs_of(sketch);
    if (has_copy(earlier, sketch, signs)) {
      verdicts[i].suspicion = Suspicion::copy;
      verdicts[i].withheld = true;
    }
    earlier.emplace_back(sketch, signs);
  }
}

// Each one's cosine with the sum of the others.
Weighted agreements_of(std::span<const Screen::Item> items, std::span<const Screened> verdicts) {
  std::vector<float> sum(Profile::sketch_values);
  const auto say = [&](std::size_t i) { return verdicts[i].withheld ? 0 : items[i].say; };
  for (std::size_t i = 0; i < items.size(); ++i) {
    for (auto [total, value] : std::views::zip(sum, sketch_of(items[i]))) total += static_cast<float>(say(i)) * value;
  }
  const auto square = dot(sum, sum);
  Weighted agreements;
  for (std::size_t i = 0; i < items.size(); ++i) {
    const auto sketch = sketch_of(items[i]);
    const auto own = say(i) * dot(sketch, sketch);
    const auto product = dot(sketch, sum);
    const auto others = std::sqrt(std::max(square - say(i) * (2 * product - own), 1e-12));
    agreements.emplace_back((product - own) / others, say(i));
  }
  return agreements;
}

void judge_directions(std::span<const Screen::Item> items, Screen::Memory& memory, std::span<Screened> verdicts) {
  const auto agreements = agreements_of(items, verdicts);
  if (std::cmp_less(std::ranges::count_if(agreements, [](const auto& each) { return each.second > 0; }), least_crowd)) {
    return;
  }
  const auto middle = median_of(agreements);
  auto distances = agreements;
  for (auto& distance : std::views::keys(distances)) distance = std::abs(distance - middle);
  const auto present = std::max(median_of(distances), least_spread);
  const auto spread = std::max(present, memory.spread.value_or(0));
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (verdicts[i].withheld || distances[i].first <= suspect_distance * spread) continue;
    if (verdicts[i].suspicion == Suspicion::none) verdicts[i].suspicion = Suspicion::direction;
    verdicts[i].withheld = distances[i].first > withheld_distance * spread && agreements[i].first < 0;
  }
  memory.spread = (3 * memory.spread.value_or(present) + present) / 4;
}

// The logarithm of each tensor's norm, less their mean, so that a unit's size does not show.
std::vector<double> shape_of(const Screen::Item& item) {
  auto shape = item.submission->profile.norms;
  for (auto& value : shape) value = std::log(std::max(value, 1e-30));
  const auto mean = std::ranges::fold_left(shape, 0.0, std::plus()) / static_cast<double>(shape.size());
  for (auto& value : shape) value -= mean;
  return shape;
}

// Honest units share their change among the tensors very much alike, and training on other data shifts the shares.
void judge_shapes(std::span<const Screen::Item> items, Screen::Memory& memory, std::span<Screened> verdicts) {
  if (std::cmp_less(std::ranges::count_if(items, [](const auto& each) { return each.say > 0; }), least_crowd)) return;
  const auto shapes = items | std::views::transform(shape_of) | std::ranges::to<std::vector>();
  const auto tensors = shapes.front().size();
  memory.shape_spreads.resize(tensors);
  std::vector<double> distances(items.size());
  for (std::size_t tensor = 0; tensor < tensors; ++tensor) {
    Weighted values;
    for (const auto& [shape, item] : std::views::zip(shapes, items)) values.emplace_back(shape[tensor], item.say);
    const auto middle = median_of(values);
    for (auto& value : std::views::keys(values)) value = std::abs(value - middle);
    const auto present = std::max(median_of(values), least_shape_spread);
    auto& spread = memory.shape_spreads[tensor];
    spread = spread == 0 ? present : (3 * spread + present) / 4;
    for (auto [sum, value] : std::views::zip(distances, values)) sum += value.first / spread;
  }
  for (auto [verdict, distance] : std::views::zip(verdicts, distances)) {
    if (verdict.suspicion == Suspicion::none && distance > suspect_shape * static_cast<double>(tensors)) {
      verdict.suspicion = Suspicion::shape;
    }
  }
}

}  // namespace

// A change grows at most with its steps, and a mean gradient's noise shrinks with the root of its samples.
double Screen::reach_of(const Unit& unit) const {
  if (campaign_.manifest.training.rule == Rule::local) return unit.steps;
  return 1 / std::sqrt(static_cast<double>(unit.samples()));
}

Usual Screen::find_usual(std::span<const Item> items, const Usual& before) const {
  Weighted values;
  for (const auto& [submission, say] : items) values.emplace_back(reach_of(submission->unit()), say);
  Usual usual{.reach = median_of(values)};
  if (usual.reach == 0) return before;
  const auto growth = fastest_growth * std::max(1.0, usual.reach / before.reach);
  for (std::size_t tensor = 0; tensor < sizes_.size(); ++tensor) {
    values.clear();
    for (const auto& [submission, say] : items) {
      const auto norm = submission->profile.norms[tensor];
      if (norm > 0) values.emplace_back(norm / std::max(1.0, reach_of(submission->unit()) / usual.reach), say);
    }
    // The norm of a few values varies far more than that of many.
    auto norm = median_of(values) * (1 + 8 / std::sqrt(static_cast<double>(sizes_[tensor])));
    if (const auto last = tensor < before.norms.size() ? before.norms[tensor] : 0; last > 0) {
      norm = norm == 0 ? last : std::clamp(norm, std::min(last / 2, fastest_growth * norm), growth * last);
    }
    usual.norms.push_back(norm);
  }
  return usual;
}

void Screen::judge_sizes(std::span<const Item> items, const Usual& usual, std::span<Screened> verdicts) const {
  for (auto [item, verdict] : std::views::zip(items, verdicts)) {
    const auto ratio = reach_of(item.submission->unit()) / usual.reach;
    const auto limit = campaign_.manifest.trust.norm_limit * std::max(1.0, ratio);
    bool idle = std::ranges::any_of(usual.norms, [](double norm) { return norm > 0; });
    for (const auto& [norm, reference] : std::views::zip(item.submission->profile.norms, usual.norms)) {
      if (reference > 0 && norm > limit * reference) verdict.clip = limit;
      idle = idle && norm <= least_share * std::min(1.0, ratio) * reference;
    }
    if (verdict.clip || idle) verdict.suspicion = Suspicion::size;
  }
}

std::vector<Screened> Screen::judge(std::span<const Item> items, Memory& memory) const {
  std::vector<Screened> verdicts(items.size());
  memory.usual = find_usual(items, memory.usual);
  judge_sizes(items, memory.usual, verdicts);
  judge_copies(items, memory, verdicts);
  judge_shapes(items, memory, verdicts);
  judge_directions(items, memory, verdicts);
  memory.sketches.clear();
  for (const auto& item : items) memory.sketches.push_back(item.submission->profile.sketch);
  return verdicts;
}

}  // namespace potluck
