// Codecs turn one slice's values into bytes and back, to the same bits on any machine.
#pragma once

#include "base/bytes.h"
#include "spec/recipe.h"

namespace potluck {

// Sums are fixed-point integers, so neither order nor grouping changes them.
using Fixed = std::int64_t;
inline constexpr double fixed_one = 0x1p40;

// Rounds toward zero. Exact but for that, as a product of two floats fits a double.
inline Fixed to_fixed(float value, float scale) {
  return static_cast<Fixed>(static_cast<double>(value) * static_cast<double>(scale) * fixed_one);
}

// Codecs hold no state, so any thread may call them. `keep` matters only to sparse ones.
struct Codec {
  std::size_t (*max_bytes)(std::size_t count, std::uint32_t keep);

  // Appends to `out`. Every value is within limits::value_magnitude.
  void (*encode)(std::span<const float> values, std::uint32_t keep, Bytes& out);

  // Sets every value. False unless the bytes are exactly one encoding of so many values.
  bool (*decode)(ByteView bytes, std::span<float> values);

  // sum += to_fixed(decoded, scale), for bytes that decode to values within limits::value_magnitude.
  void (*accumulate)(ByteView bytes, float scale, std::span<Fixed> sum);
};

const Codec& codec_for(CodecKind kind);

extern const Codec dense32_codec;
extern const Codec dense16_codec;
extern const Codec dense8_codec;
extern const Codec ternary_codec;

// False for NaN, infinity, or anything past limits::value_magnitude.
bool within_limit(std::span<const float> values);

}  // namespace potluck
