// The ternary codec's inner loops, twice: plain, and in Highway's vectors. Both give the same bits.
#pragma once

#include "codec/codec.h"

namespace potluck {

inline constexpr std::size_t chunk_values = 4096;
inline constexpr std::size_t chunk_words = chunk_values / 64;

// So many of `size` values at `keep` of each chunk's, rounded up.
constexpr std::size_t kept_of(std::size_t size, std::size_t keep) {
  return (size * keep + chunk_values - 1) / chunk_values;
}

using Chunk = std::span<const float, chunk_values>;

// Bit i of word w stands for value 64w + i.
using ChunkBits = std::array<std::uint64_t, chunk_words>;

// A chunk as the codec sees it: each value is 0, scale or -scale.
struct Ternary {
  ChunkBits kept{};
  ChunkBits negative{};  // only among the kept
  float scale = 0;

  bool operator==(const Ternary&) const = default;
};

// Without the sign, a float's bits order as its magnitude does, and NaN is above infinity.
constexpr std::uint32_t magnitude_bits(float value) { return std::bit_cast<std::uint32_t>(value) & 0x7FFFFFFF; }

// Smaller magnitudes count as zero and are never kept, which keeps subnormal numbers out of the arithmetic.
inline constexpr std::uint32_t least_kept_bits = std::bit_cast<std::uint32_t>(0x1p-100F);

// The scale is the mean of the kept magnitudes. They are summed as integers, since floats would depend on the width
// of a vector: each is multiplied by this power of two, which puts the largest just under 2^19, and truncated.
inline float summing_factor(std::uint32_t largest_bits) {
  return std::bit_cast<float>((127 + 18 + 127 - (largest_bits >> 23)) << 23);
}

inline float mean_magnitude(std::uint32_t sum, std::size_t count, float factor) {
  return static_cast<float>(static_cast<double>(sum) / static_cast<double>(count) / static_cast<double>(factor));
}

struct Kernels {
  std::uint32_t (*largest_magnitude_bits)(std::span<const float> values);

  // Keeps the `keep` largest magnitudes; among equals, the earliest.
  Ternary (*select)(Chunk values, std::size_t keep);

  // For each word, gathers the bits that `kept` marks into its low end, and scatters them back.
  ChunkBits (*gather)(const ChunkBits& bits, const ChunkBits& kept);
  ChunkBits (*scatter)(const ChunkBits& bits, const ChunkBits& kept);

  // The span may be shorter than a chunk.
  void (*expand)(const Ternary& chunk, std::span<float> values);
  void (*add)(const Ternary& chunk, Fixed amount, std::span<Fixed> sum);
};

const Kernels& plain_kernels();

// For the best instruction set that Highway finds on this machine.
Kernels vector_kernels();

}  // namespace potluck
