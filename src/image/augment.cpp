#include "image/augment.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace potluck {
namespace {

double between(Random& random, double low, double high) { return low + (high - low) * random.fraction(); }

// What the view shows along one axis.
struct Window {
  double start = 0;  // this and `length` are shares of the side
  double length = 1;
  int shift = 0;
  bool mirrored = false;
};

struct Frame {
  Window across;
  Window down;
};

// A small image has too few pixels to spare as much as a large one.
double least_area(std::uint32_t side, bool strong) {
  if (side <= 64) return strong ? 0.25 : 0.6;
  return strong ? 0.14 : 0.35;
}

Frame draw_frame(std::uint32_t side, const Distortions& distortions, Random& random) {
  Frame frame;
  if (distortions.crop) {
    const double area = between(random, least_area(side, distortions.strong), 1);
    const double longer = std::min(1.0, std::sqrt(area * between(random, 1, 4.0 / 3)));
    frame.across.length = longer;
    frame.down.length = area / longer;
    if (random.below(2) == 1) std::swap(frame.across, frame.down);
    for (auto* window : {&frame.across, &frame.down}) window->start = between(random, 0, 1 - window->length);
  }
  if (distortions.shift) {
    const int most = std::max(1, static_cast<int>(side + 6) / 12);
    for (auto* window : {&frame.across, &frame.down})
      window->shift = static_cast<int>(random.below(2 * most + 1)) - most;
  }
  frame.across.mirrored = distortions.flip && random.below(2) == 1;
  return frame;
}

// A place between two pixels. A crop only enlarges, so two are enough.
struct Blend {
  int before = 0;
  int after = 0;
  float share = 0;  // of `after`
};

std::vector<Blend> blends_along(const Window& window, int side) {
  std::vector<Blend> blends(side);
  for (int i = 0; i < side; ++i) {
    const int moved = (window.mirrored ? side - 1 - i : i) + window.shift;
    const double place = std::clamp(window.start * side + (moved + 0.5) * window.length - 0.5, 0.0, side - 1.0);
    const int before = static_cast<int>(place);
    blends[i] = {before, std::min(before + 1, side - 1), static_cast<float>(place - before)};
  }
  return blends;
}

float mix(float before, float after, float share) { return before + (after - before) * share; }

void resample(ByteView pixels, const Square& square, const Frame& frame, std::span<float> view) {
  const std::size_t side = square.side;
  const auto columns = blends_along(frame.across, static_cast<int>(side));
  const auto rows = blends_along(frame.down, static_cast<int>(side));
  std::vector<float> line(side);
  auto* out = view.data();
  for (std::size_t c = 0; c < square.channels; ++c) {
    for (const auto row : rows) {
      const auto* upper = &pixels[c * square.plane() + row.before * side];
      const auto* lower = &pixels[c * square.plane() + row.after * side];
      for (std::size_t x = 0; x < side; ++x) line[x] = mix(upper[x], lower[x], row.share);
      for (const auto column : columns) *out++ = mix(line[column.before], line[column.after], column.share);
    }
  }
}

struct Tint {
  double brightness = 1;
  double contrast = 1;
  double saturation = 1;
  double hue = 0;  // the tangent of half the angle, from which sine and cosine follow by division
};

// The strong settings are those usual for contrastive learning on small images.
Tint draw_tint(bool strong, Random& random) {
  Tint tint;
  if (random.fraction() < 0.8) {
    const double reach = strong ? 0.4 : 0.2;
    for (auto* factor : {&tint.brightness, &tint.contrast, &tint.saturation}) *factor += between(random, -reach, reach);
    const double turn = strong ? 0.325 : 0.08;  // 36 and 9 degrees
    tint.hue = between(random, -turn, turn);
  }
  if (random.fraction() < (strong ? 0.2 : 0.05)) tint.saturation = 0;
  return tint;
}

constexpr std::array luma{0.299, 0.587, 0.114};

// Row c gives the new channel c. A pixel keeps its luma, while the rest of it turns about the grey axis and is scaled.
std::array<std::array<float, 3>, 3> colour_matrix(const Tint& tint) {
  const double squared = tint.hue * tint.hue;
  const double cosine = (1 - squared) / (1 + squared);
  const double sine = 2 * tint.hue / (1 + squared) * std::numbers::inv_sqrt3;
  const std::array turn{cosine, -sine, sine};
  std::array<std::array<float, 3>, 3> matrix{};
  for (std::size_t from = 0; from < 3; ++from) {
    const auto turned = [&](std::size_t to) { return turn[(from + 3 - to) % 3]; };
    const double grey = luma[0] * turned(0) + luma[1] * turned(1) + luma[2] * turned(2);
    for (std::size_t to = 0; to < 3; ++to) {
      const double weight = luma[from] + tint.saturation * (turned(to) - grey);
      matrix[to][from] = static_cast<float>(tint.brightness * tint.contrast * weight);
    }
  }
  return matrix;
}

double mean_luma(std::span<const float> view, const Square& square) {
  double mean = 0;
  for (std::size_t c = 0; c < square.channels; ++c) {
    // Whole numbers add up the same in any order, which lets the compiler use vectors.
    std::int32_t sum = 0;
    for (const float value : view.subspan(c * square.plane(), square.plane())) sum += static_cast<std::int32_t>(value);
    mean += (square.channels == 1 ? 1 : luma[c]) * sum / static_cast<double>(square.plane());
  }
  return mean;
}

float to_range(float value) { return std::min(std::max(value, 0.0F), 255.0F); }

void apply_tint(const Tint& tint, const Square& square, std::span<float> view) {
  const auto offset = static_cast<float>((1 - tint.contrast) * tint.brightness * mean_luma(view, square));
  if (square.channels == 1) {
    const auto gain = static_cast<float>(tint.brightness * tint.contrast);
    for (float& value : view) value = to_range(gain * value + offset);
    return;
  }
  const auto matrix = colour_matrix(tint);
  const auto plane = square.plane();
  for (std::size_t i = 0; i < plane; ++i) {
    const std::array old{view[i], view[plane + i], view[2 * plane + i]};
    for (std::size_t c = 0; c < 3; ++c) {
      view[c * plane + i] = to_range(matrix[c][0] * old[0] + matrix[c][1] * old[1] + matrix[c][2] * old[2] + offset);
    }
  }
}

}  // namespace

void draw_view(ByteView pixels, const Square& square, const Distortions& distortions, Random& random,
               std::span<float> view) {
  if (distortions.crop || distortions.shift || distortions.flip) {
    resample(pixels, square, draw_frame(square.side, distortions, random), view);
  } else {
    std::ranges::copy(pixels, view.begin());
  }
  if (distortions.color) apply_tint(draw_tint(distortions.strong, random), square, view);
}

}  // namespace potluck
