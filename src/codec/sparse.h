// The largest few of many values, as Rice-coded gaps and bfloat16s. docs/formats.md has the bits.
#pragma once

#include <cmath>

#include "codec/bits.h"

namespace potluck {

struct SparseValue {
  std::uint32_t place = 0;
  float value = 0;
};

// What both ends know of a list.
struct SparseList {
  std::size_t size = 0;  // the values to choose from
  std::size_t most = 0;  // from 1 to `size`
  float limit = 0;       // of a magnitude; a power of two

  std::size_t max_bits() const;

  // Writes the `most` largest magnitudes, the earliest among equals, and no zeros. Yields them in order of place, as
  // they will be read: rounded, and held to the limit.
  std::vector<SparseValue> write_largest(std::span<const float> values, BitWriter& out) const;

  // Nothing, if a count, a place or a value is out of range.
  std::optional<std::vector<SparseValue>> read(BitReader& in) const;
};

// Whether `in` has read all of `bytes`, but for zeros that pad the last one.
bool read_to_end(const BitReader& in, ByteView bytes);

// For memory that decays, which would otherwise end among the subnormal numbers, where arithmetic is slow.
inline float flushed(float value) { return std::abs(value) < 0x1p-100F ? 0 : value; }

}  // namespace potluck
