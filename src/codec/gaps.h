// Rising places as Rice codes of the gaps between them: a gap's high part as zeros ended by a one, then its low bits.
#pragma once

#include <bit>
#include <optional>

#include "codec/bits.h"

namespace potluck {

// How many bits are low, for `count` places among `size`.
constexpr std::size_t gap_bits(std::size_t size, std::size_t count) {
  return std::bit_width((size * 3 / (4 * count)) | 1) - 1;
}

inline void write_gap(BitWriter& out, std::size_t gap, std::size_t low) {
  auto zeros = gap >> low;
  for (; zeros >= 32; zeros -= 32) out.write(0, 32);
  out.write((low_bits(gap, low) << 1 | 1) << zeros, zeros + 1 + low);
}

// The place that lies the next gap beyond `place`. Nothing unless that is below `size`.
inline std::optional<std::size_t> read_gap(BitReader& in, std::size_t place, std::size_t size, std::size_t low) {
  for (; in.peek() == 0 && place < size; in.read(64)) place += std::size_t{64} << low;
  if (place >= size) return std::nullopt;
  const auto zeros = static_cast<std::size_t>(std::countr_zero(in.peek()));
  in.read(zeros + 1);
  place += (zeros << low) + in.read(low);
  return place < size ? std::optional(place) : std::nullopt;
}

}  // namespace potluck
