#include "update/profile.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/clones.h"

namespace potluck {
namespace {

constexpr std::size_t sketch_width = Profile::sketch_values;

auto moving_tensors(const Graph& graph) {
  return std::views::filter(graph.parameters, [](const Parameter& each) { return each.kind != TensorKind::frozen; });
}

// In lanes, so that the order of every sum is the same on any processor. Each adds up few enough values for a float.
CLONED_FOR("avx2")
double squared_norm(std::span<const float> values) {
  using Lanes [[gnu::vector_size(32)]] = float;
  constexpr std::size_t lanes = sizeof(Lanes) / sizeof(float);
  constexpr std::size_t block = 256 * lanes;
  double sum = 0;
  for (; values.size() >= block; values = values.subspan(block)) {
    Lanes a{};
    Lanes b{};
    Lanes c{};
    Lanes d{};
    const auto add_square = [&values] [[gnu::always_inline]] (Lanes & to, std::size_t at) {
      Lanes next;
      std::memcpy(&next, &values[at], sizeof next);
      to += next * next;
    };
    for (std::size_t i = 0; i < block; i += 4 * lanes) {
      add_square(a, i);
      add_square(b, i + lanes);
      add_square(c, i + 2 * lanes);
      add_square(d, i + 3 * lanes);
    }
    a = a + b + (c + d);
    for (std::size_t j = 0; j < lanes; ++j) sum += a[j];
  }
  for (const double value : values) sum += value * value;
  return sum;
}

CLONED_FOR("avx512f", "avx2")
void add_signed(std::span<const float> values, const float* signs, float* sums) {
  for (std::size_t j = 0; j < values.size(); ++j) sums[j] += signs[j] * values[j];
}

const std::vector<float>& sketch_signs() {
  static const auto signs = [] {
    std::vector<float> table(2 * sketch_width);
    Random random(0, Stream::subsets);
    for (auto& sign : table) sign = random.below(2) == 0 ? 1.0F : -1.0F;
    return table;
  }();
  return signs;
}

}  // namespace

ProfiledTensors::ProfiledTensors(const Graph& graph) {
  for (const auto& tensor : moving_tensors(graph)) {
    places_.push_back({.begin = tensor.offset, .end = tensor.offset + tensor.size(), .number = places_.size()});
  }
  std::ranges::sort(places_, {}, &Place::begin);
}

void ProfiledTensors::each_in(const Slice& slice,
                              const std::function<void(std::size_t, std::size_t, std::size_t)>& visit) const {
  const auto end = slice.begin + slice.count;
  for (auto each = std::ranges::upper_bound(places_, slice.begin, {}, &Place::end);
       each != places_.end() && each->begin < end; ++each) {
    const auto first = std::max(each->begin, slice.begin);
    visit(each->number, first - slice.begin, std::min(each->end, end) - first);
  }
}

void Profiler::add(const Slice& slice, std::span<const float> values) {
  tensors_.each_in(slice, [&](std::size_t number, std::size_t at, std::size_t count) {
    squares_[number] += pieces_.emplace_back(squared_norm(values.subspan(at, count)));
  });
  if (slice.kind != TensorKind::trained) return;
  // A count sketch. Each stretch of values gets its signs from a place of its own in one table, and its own rotation.
  for (std::size_t at = 0; at < values.size(); at += sketch_width) {
    const auto* signs = &sketch_signs()[random_.below(sketch_width)];
    add_signed(values.subspan(at, std::min(sketch_width, values.size() - at)), signs,
               &sums_[random_.below(sketch_width)]);
  }
}

void Profiler::skip(const Slice& slice) {
  for (std::size_t at = 0; slice.kind == TensorKind::trained && at < slice.count; at += sketch_width) {
    random_.next();
    random_.next();
  }
}

ProfilePart Profiler::part() const {
  ProfilePart part{.squares = pieces_, .sums = std::vector<float>(sketch_width)};
  for (std::size_t j = 0; j < sketch_width; ++j) part.sums[j] = sums_[j] + sums_[sketch_width + j];
  return part;
}

bool Profiler::join(std::span<const Slice> slices, const ProfilePart& part) {
  std::vector<std::size_t> numbers;
  for (const auto& slice : slices) {
    tensors_.each_in(slice, [&](std::size_t number, std::size_t, std::size_t) { numbers.push_back(number); });
  }
  if (part.squares.size() != numbers.size() || part.sums.size() != sketch_width ||
      !std::ranges::all_of(part.squares, [](double square) { return square >= 0 && square < 1e30; }) ||
      !std::ranges::all_of(part.sums, [](float sum) { return std::abs(sum) < 1e15F; })) {
    return false;
  }
  for (const auto [number, square] : std::views::zip(numbers, part.squares)) squares_[number] += square;
  for (std::size_t j = 0; j < sketch_width; ++j) sums_[j] += part.sums[j];
  return true;
}

Profile Profiler::finish() const {
  Profile profile{.norms = squares_, .sketch = part().sums};
  for (auto& norm : profile.norms) norm = std::sqrt(norm);
  const auto norm = std::sqrt(squared_norm(profile.sketch));
  for (auto& value : profile.sketch) value = norm > 0 ? static_cast<float>(value / norm) : 0;
  return profile;
}

std::vector<float> clip_factors(const Profile& profile, std::span<const double> usual, double multiple) {
  std::vector<float> factors(profile.norms.size(), 1);
  for (auto [factor, norm, allowed] : std::views::zip(factors, profile.norms, usual)) {
    if (norm > multiple * allowed) factor = static_cast<float>(multiple * allowed / norm);
  }
  return factors;
}

std::vector<std::uint64_t> profiled_sizes(const Graph& graph) {
  return moving_tensors(graph) | std::views::transform([](const Parameter& each) { return each.size(); }) |
         std::ranges::to<std::vector>();
}

}  // namespace potluck
