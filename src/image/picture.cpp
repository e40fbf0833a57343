#include "image/picture.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"

namespace potluck {
namespace {

// Leaves room in 32 bits for a byte, a sign, and the filter's overshoot.
constexpr int weight_bits = 22;
constexpr std::int32_t half_level = 1 << (weight_bits - 1);

std::uint8_t to_level(std::int32_t sum) { return static_cast<std::uint8_t>(std::clamp(sum >> weight_bits, 0, 255)); }

// Keys' kernel, with a = -1/2.
double bicubic(double distance) {
  const double x = std::abs(distance);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

// One output pixel along one axis, as a weighted sum of neighbouring input pixels.
struct Taps {
  std::int64_t first = 0;
  std::vector<std::int32_t> weights;

  std::int64_t end() const { return first + std::ssize(weights); }
};

std::int64_t nearest_pixel(double place) { return static_cast<std::int64_t>(std::floor(place + 0.5)); }

Taps taps_around(double centre, double spread, std::int64_t length) {
  Taps taps{.first = std::max<std::int64_t>(0, nearest_pixel(centre - 2 * spread))};
  const auto end = std::min(length, nearest_pixel(centre + 2 * spread));
  const auto weight = [&](std::int64_t i) { return bicubic((static_cast<double>(i) - centre + 0.5) * (1 / spread)); };
  double total = 0;
  for (auto i = taps.first; i < end; ++i) total += weight(i);
  for (auto i = taps.first; i < end; ++i) {
    const double scaled = weight(i) / total * (1 << weight_bits);
    taps.weights.push_back(static_cast<std::int32_t>(scaled + (scaled < 0 ? -0.5 : 0.5)));
  }
  return taps;
}

// For the middle `kept` pixels only, so that a long thin image costs no more than its centre.
std::vector<Taps> taps_along(std::int64_t length, std::int64_t resized, std::int64_t kept) {
  const double scale = static_cast<double>(length) / static_cast<double>(resized);
  const auto start = (resized - kept) / 2;
  std::vector<Taps> all;
  all.reserve(kept);
  for (auto i = start; i < start + kept; ++i) {
    if (length == resized) {
      all.push_back({i, {1 << weight_bits}});
    } else {
      all.push_back(taps_around((static_cast<double>(i) + 0.5) * scale, std::max(scale, 1.0), length));
    }
  }
  return all;
}

// Steps through a stored picture in its upright order, which saves a turned copy.
struct Axis {
  std::int64_t length = 0;
  std::int64_t step = 0;
};

struct Upright {
  const std::uint8_t* corner = nullptr;
  Axis across;
  Axis down;

  void reverse(Axis& axis) {
    corner += (axis.length - 1) * axis.step;
    axis.step = -axis.step;
  }
};

Upright upright(const Picture& picture) {
  const auto [width, height, channels] = picture.shape;
  const int turn = picture.orientation;
  Upright view{picture.pixels.data(), {width, channels}, {height, std::int64_t{width} * channels}};
  if (turn >= 5) std::swap(view.across, view.down);
  if (turn == 2 || turn == 3 || turn == 6 || turn == 7) view.reverse(view.across);
  if (turn == 3 || turn == 4 || turn == 7 || turn == 8) view.reverse(view.down);
  return view;
}

// The weights of ITU-R BT.601.
void make_grey(Picture& picture) {
  auto& bytes = picture.pixels;
  for (std::size_t i = 0; i < picture.shape.pixels(); ++i) {
    const int sum = 19'595 * bytes[3 * i] + 38'470 * bytes[3 * i + 1] + 7471 * bytes[3 * i + 2];
    bytes[i] = static_cast<std::uint8_t>((sum + 0x8000) >> 16);
  }
  picture.shape.channels = 1;
  bytes.resize(picture.shape.bytes());
}

// Yields (rows, channels, side) for the rows from `top` up to `bottom`.
template <std::size_t Channels>
Bytes resize_across(const Upright& view, std::span<const Taps> columns, std::int64_t top, std::int64_t bottom) {
  Bytes narrow((bottom - top) * Channels * columns.size());
  for (auto y = top; y < bottom; ++y) {
    auto* const row = &narrow[(y - top) * Channels * columns.size()];
    for (std::size_t x = 0; x < columns.size(); ++x) {
      std::array<std::int32_t, Channels> sums{};
      auto at = y * view.down.step + columns[x].first * view.across.step;
      for (const auto weight : columns[x].weights) {
        for (std::size_t c = 0; c < Channels; ++c) sums[c] += weight * (view.corner + at)[c];
        at += view.across.step;
      }
      for (std::size_t c = 0; c < Channels; ++c) row[c * columns.size() + x] = to_level(sums[c] + half_level);
    }
  }
  return narrow;
}

// A grey picture's one channel fills each of the square's.
Bytes resize_down(ByteView narrow, std::size_t channels, std::span<const Taps> rows, const Square& square) {
  Bytes planes(square.values());
  std::vector<std::int32_t> sums(channels * square.side);
  for (std::size_t y = 0; y < square.side; ++y) {
    std::ranges::fill(sums, half_level);
    const auto* row = &narrow[(rows[y].first - rows.front().first) * sums.size()];
    for (const auto weight : rows[y].weights) {
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += weight * row[i];
      row += sums.size();
    }
    for (std::size_t c = 0; c < square.channels; ++c) {
      const auto channel = std::span(sums).subspan(c % channels * square.side, square.side);
      std::ranges::transform(channel, &planes[c * square.plane() + y * square.side], to_level);
    }
  }
  return planes;
}

}  // namespace

Bytes fit_to_square(Picture picture, const Square& square) {
  INVARIANT(!picture.pixels.empty() && picture.pixels.size() == picture.shape.bytes(), "{}", picture.pixels.size());
  if (square.channels < picture.shape.channels) make_grey(picture);
  const auto view = upright(picture);
  // Both lengths round down, as in transformers.
  const auto shorter = std::min(view.across.length, view.down.length);
  const auto wanted = std::max<std::int64_t>(square.side, static_cast<std::int64_t>(square.side / square.crop));
  const auto columns = taps_along(view.across.length, wanted * view.across.length / shorter, square.side);
  const auto rows = taps_along(view.down.length, wanted * view.down.length / shorter, square.side);
  const auto across = picture.shape.channels == 1 ? resize_across<1> : resize_across<3>;
  return resize_down(across(view, columns, rows.front().first, rows.back().end()), picture.shape.channels, rows,
                     square);
}

}  // namespace potluck
