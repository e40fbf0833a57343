// The definition of each kernel. The vector ones are tested against these.
#include <algorithm>
#include <cmath>

#include "codec/kernels.h"

namespace potluck {
namespace {

bool bit(const ChunkBits& bits, std::size_t i) { return ((bits[i / 64] >> (i % 64)) & 1) != 0; }

std::uint32_t plain_largest_magnitude_bits(std::span<const float> values) {
  std::uint32_t largest = 0;
  for (const auto value : values) largest = std::max(largest, magnitude_bits(value));
  return largest;
}

Ternary plain_select(Chunk values, std::size_t keep) {
  std::vector<std::size_t> order;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (magnitude_bits(values[i]) >= least_kept_bits) order.push_back(i);
  }
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return magnitude_bits(values[i]); });
  order.resize(std::min(keep, order.size()));
  Ternary chunk;
  if (order.empty()) return chunk;
  const auto factor = summing_factor(magnitude_bits(values[order[0]]));
  std::uint32_t sum = 0;
  for (const auto i : order) {
    chunk.kept[i / 64] |= 1ULL << (i % 64);
    if (values[i] < 0) chunk.negative[i / 64] |= 1ULL << (i % 64);
    sum += static_cast<std::uint32_t>(std::abs(values[i]) * factor);
  }
  chunk.scale = mean_magnitude(sum, order.size(), factor);
  return chunk;
}

ChunkBits plain_gather(const ChunkBits& bits, const ChunkBits& kept) {
  ChunkBits packed{};
  for (std::size_t w = 0; w < chunk_words; ++w) {
    int next = 0;
    for (auto rest = kept[w]; rest != 0; rest &= rest - 1)
      packed[w] |= ((bits[w] >> std::countr_zero(rest)) & 1) << next++;
  }
  return packed;
}

ChunkBits plain_scatter(const ChunkBits& bits, const ChunkBits& kept) {
  ChunkBits spread{};
  for (std::size_t w = 0; w < chunk_words; ++w) {
    int next = 0;
    for (auto rest = kept[w]; rest != 0; rest &= rest - 1)
      spread[w] |= ((bits[w] >> next++) & 1) << std::countr_zero(rest);
  }
  return spread;
}

void plain_expand(const Ternary& chunk, std::span<float> values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto value = bit(chunk.negative, i) ? -chunk.scale : chunk.scale;
    values[i] = bit(chunk.kept, i) ? value : 0;
  }
}

void plain_add(const Ternary& chunk, Fixed amount, std::span<Fixed> sum) {
  for (std::size_t i = 0; i < sum.size(); ++i) {
    if (bit(chunk.kept, i)) sum[i] += bit(chunk.negative, i) ? -amount : amount;
  }
}

}  // namespace

const Kernels& plain_kernels() {
  static constexpr Kernels kernels{.largest_magnitude_bits = plain_largest_magnitude_bits,
                                   .select = plain_select,
                                   .gather = plain_gather,
                                   .scatter = plain_scatter,
                                   .expand = plain_expand,
                                   .add = plain_add};
  return kernels;
}

}  // namespace potluck
