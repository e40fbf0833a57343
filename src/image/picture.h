// An image in memory, and the square that a model sees of it.
#pragma once

#include "base/bytes.h"

namespace potluck {

struct ImageShape {
  std::uint32_t width = 0;
  std::uint32_t height = 0;
  std::uint32_t channels = 0;  // 1 or 3

  std::uint64_t pixels() const { return std::uint64_t{width} * height; }
  std::uint64_t bytes() const { return pixels() * channels; }
};

struct Picture {
  ImageShape shape;     // as stored, before it is turned
  Bytes pixels;         // (height, width, channels)
  int orientation = 1;  // how to turn it upright, from 1 to 8 as EXIF counts
};

struct Square {
  std::uint32_t side = 0;
  std::uint32_t channels = 0;
  double crop = 1;  // the share of the shorter side that it keeps

  std::size_t plane() const { return std::size_t{side} * side; }
  std::size_t values() const { return plane() * channels; }
};

// Turns the picture upright, scales its shorter side to side / crop, and yields the centre as (channels, side, side).
// The filter and its rounding are those of Pillow's bicubic, which published models were trained behind.
Bytes fit_to_square(Picture picture, const Square& square);

}  // namespace potluck
