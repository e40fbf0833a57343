// Highway compiles this file once for each instruction set, and picks one at run time.
#include <algorithm>
#include <cmath>
#include <utility>

#include "codec/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codec/kernels_vector.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace potluck::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Capped, so that a whole number of vectors covers each 64-bit word of a bitmap.
using Floats = hn::CappedTag<float, 16>;
using Ints = hn::RebindToSigned<Floats>;
using Shorts = hn::CappedTag<std::int16_t, 32>;
using Sums = hn::CappedTag<Fixed, 8>;

// The top 15 bits of each magnitude. Twice as many fit a vector, and they settle all but a few values.
using HighHalves = std::array<std::int16_t, chunk_values>;

template <class D>
std::uint64_t bits_from(D d, hn::Mask<D> mask) {
  std::uint64_t bits = 0;
  hn::StoreMaskBits(d, mask, reinterpret_cast<std::uint8_t*>(&bits));
  return bits;
}

template <class D>
hn::Mask<D> mask_from(D d, std::uint64_t bits) {
  return hn::LoadMaskBits(d, reinterpret_cast<const std::uint8_t*>(&bits));
}

hn::Vec<Ints> load_magnitude_bits(const float* values) {
  return hn::BitCast(Ints(), hn::Abs(hn::LoadU(Floats(), values)));
}

std::uint32_t largest_magnitude_bits(std::span<const float> values) {
  const Ints d;
  const auto lanes = hn::Lanes(d);
  auto largest = hn::Zero(d);
  std::size_t i = 0;
  for (; i + lanes <= values.size(); i += lanes) largest = hn::Max(largest, load_magnitude_bits(&values[i]));
  return std::max(static_cast<std::uint32_t>(hn::ReduceMax(d, largest)),
                  plain_kernels().largest_magnitude_bits(values.subspan(i)));
}

std::size_t count_above(const HighHalves& high, int level) {
  const Shorts d;
  const auto lanes = hn::Lanes(d);
  const auto bar = hn::Set(d, static_cast<std::int16_t>(level));
  auto even = hn::Zero(d);
  auto odd = hn::Zero(d);
  for (std::size_t i = 0; i < chunk_values; i += 2 * lanes) {
    even = hn::MaskedAddOr(even, hn::Gt(hn::Load(d, &high[i]), bar), even, hn::Set(d, 1));
    odd = hn::MaskedAddOr(odd, hn::Gt(hn::Load(d, &high[i + lanes]), bar), odd, hn::Set(d, 1));
  }
  return static_cast<std::size_t>(hn::ReduceSum(d, hn::Add(even, odd)));
}

// The lowest level that at most `keep` values exceed, by bisection. Counting needs no sorting and no branches.
int find_level(const HighHalves& high, std::size_t keep, std::uint32_t largest_bits) {
  int low = static_cast<int>(least_kept_bits >> 16) - 1;
  int top = static_cast<int>(largest_bits >> 16);
  while (low < top) {
    const int middle = (low + top) / 2;
    if (count_above(high, middle) <= keep) {
      top = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

// All values above the level are kept. Those on it compete for the places left.
ChunkBits mark_kept(Chunk values, const HighHalves& high, int level, std::size_t keep) {
  const Shorts d;
  const auto lanes = hn::Lanes(d);
  const auto bar = hn::Set(d, static_cast<std::int16_t>(level));
  ChunkBits kept{};
  std::array<std::uint32_t, chunk_values> rivals;  // the inverted low half, then the place: smaller is better
  std::size_t rival_count = 0;
  for (std::size_t w = 0; w < chunk_words; ++w) {
    std::uint64_t level_bits = 0;
    for (std::size_t i = 0; i < 64; i += lanes) {
      const auto halves = hn::Load(d, &high[64 * w + i]);
      kept[w] |= bits_from(d, hn::Gt(halves, bar)) << i;
      level_bits |= bits_from(d, hn::Eq(halves, bar)) << i;
    }
    keep -= static_cast<std::size_t>(std::popcount(kept[w]));
    for (; level_bits != 0; level_bits &= level_bits - 1) {
      const auto place = static_cast<std::uint32_t>(64 * w) + static_cast<std::uint32_t>(std::countr_zero(level_bits));
      rivals[rival_count++] = ~std::bit_cast<std::uint32_t>(values[place]) << 16 | place;
    }
  }
  if (std::cmp_less(level, least_kept_bits >> 16)) return kept;
  const auto winners = std::span(rivals).first(std::min(keep, rival_count));
  std::nth_element(rivals.data(), rivals.data() + winners.size(), rivals.data() + rival_count);
  for (const auto rival : winners) kept[(rival & 0xFFFF) / 64] |= 1ULL << (rival % 64);
  return kept;
}

Ternary select(Chunk values, std::size_t keep) {
  const Floats d;
  const Ints ints;
  const hn::Rebind<std::int16_t, Ints> halves;
  const auto lanes = hn::Lanes(d);
  HWY_ALIGN HighHalves high;
  auto largest = hn::Zero(ints);
  for (std::size_t i = 0; i < chunk_values; i += lanes) {
    const auto bits = load_magnitude_bits(&values[i]);
    largest = hn::Max(largest, bits);
    hn::Store(hn::DemoteTo(halves, hn::ShiftRight<16>(bits)), halves, &high[i]);
  }
  const auto largest_bits = static_cast<std::uint32_t>(hn::ReduceMax(ints, largest));
  if (largest_bits < least_kept_bits || keep == 0) return {};

  Ternary chunk{.kept = mark_kept(values, high, find_level(high, keep, largest_bits), keep)};
  const auto factor = summing_factor(largest_bits);
  auto sum = hn::Zero(ints);
  std::size_t count = 0;
  for (std::size_t w = 0; w < chunk_words; ++w) {
    std::uint64_t negative = 0;
    for (std::size_t i = 0; i < 64; i += lanes) {
      const auto kept = hn::IfThenElseZero(mask_from(d, chunk.kept[w] >> i), hn::LoadU(d, &values[64 * w + i]));
      negative |= bits_from(d, hn::Lt(kept, hn::Zero(d))) << i;
      sum = hn::Add(sum, hn::ConvertInRangeTo(ints, hn::Mul(hn::Abs(kept), hn::Set(d, factor))));
    }
    chunk.negative[w] = negative;
    count += static_cast<std::size_t>(std::popcount(chunk.kept[w]));
  }
  chunk.scale = mean_magnitude(static_cast<std::uint32_t>(hn::ReduceSum(ints, sum)), count, factor);
  return chunk;
}

// Highway's x86 targets from AVX2 up include BMI2, which does each of these in one instruction a word.
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2
ChunkBits gather(const ChunkBits& bits, const ChunkBits& kept) {
  ChunkBits packed;
  for (std::size_t w = 0; w < chunk_words; ++w) packed[w] = _pext_u64(bits[w], kept[w]);
  return packed;
}

ChunkBits scatter(const ChunkBits& bits, const ChunkBits& kept) {
  ChunkBits spread;
  for (std::size_t w = 0; w < chunk_words; ++w) spread[w] = _pdep_u64(bits[w], kept[w]);
  return spread;
}
#else
ChunkBits gather(const ChunkBits& bits, const ChunkBits& kept) { return plain_kernels().gather(bits, kept); }
ChunkBits scatter(const ChunkBits& bits, const ChunkBits& kept) { return plain_kernels().scatter(bits, kept); }
#endif

void expand(const Ternary& chunk, std::span<float> values) {
  if (values.size() < chunk_values) return plain_kernels().expand(chunk, values);
  const Floats d;
  const auto up = hn::Set(d, chunk.scale);
  const auto down = hn::Neg(up);
  for (std::size_t w = 0; w < chunk_words; ++w) {
    const auto kept = chunk.kept[w];
    const auto negative = chunk.negative[w];
    for (std::size_t i = 0; i < 64; i += hn::Lanes(d)) {
      const auto value = hn::IfThenElse(mask_from(d, negative >> i), down, up);
      hn::StoreU(hn::IfThenElseZero(mask_from(d, kept >> i), value), d, &values[64 * w + i]);
    }
  }
}

void add(const Ternary& chunk, Fixed amount, std::span<Fixed> sum) {
  if (sum.size() < chunk_values) return plain_kernels().add(chunk, amount, sum);
  const Sums d;
  const auto up = hn::Set(d, amount);
  const auto down = hn::Neg(up);
  for (std::size_t w = 0; w < chunk_words; ++w) {
    const auto kept = chunk.kept[w];
    const auto negative = chunk.negative[w];
    HWY_UNROLL(8)
    for (std::size_t i = 0; i < 64; i += hn::Lanes(d)) {
      const auto before = hn::LoadU(d, &sum[64 * w + i]);
      const auto change = hn::IfThenElse(mask_from(d, negative >> i), down, up);
      hn::StoreU(hn::MaskedAddOr(before, mask_from(d, kept >> i), before, change), d, &sum[64 * w + i]);
    }
  }
}

Kernels kernels() {
  return {.largest_magnitude_bits = largest_magnitude_bits,
          .select = select,
          .gather = gather,
          .scatter = scatter,
          .expand = expand,
          .add = add};
}

}  // namespace
}  // namespace potluck::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace potluck {

HWY_EXPORT(kernels);

Kernels vector_kernels() { return HWY_DYNAMIC_DISPATCH(kernels)(); }

}  // namespace potluck
#endif
