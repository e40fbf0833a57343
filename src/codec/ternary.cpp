// Keeps the largest values of each chunk as signs, with their mean magnitude as the scale. docs/formats.md has the
// bytes.
#include <algorithm>
#include <optional>

#include "codec/bits.h"
#include "codec/gaps.h"
#include "codec/kernels.h"

namespace potluck {
namespace {

std::size_t ones(std::uint64_t word) { return static_cast<std::size_t>(std::popcount(word)); }

std::size_t count_ones(const ChunkBits& bits) {
  std::size_t count = 0;
  for (const auto word : bits) count += ones(word);
  return count;
}

// From one in six, gaps would save under a third of the bytes and decode many times slower.
bool uses_bitmap(std::size_t size, std::size_t count) { return 6 * count >= size; }

void write_gaps(const ChunkBits& kept, std::size_t low, BitWriter& out) {
  std::size_t next = 0;
  for (std::size_t w = 0; w < chunk_words; ++w) {
    for (auto rest = kept[w]; rest != 0; rest &= rest - 1) {
      const auto place = 64 * w + static_cast<std::size_t>(std::countr_zero(rest));
      write_gap(out, place - next, low);
      next = place + 1;
    }
  }
}

bool read_gaps(BitReader& in, std::size_t size, std::size_t count, ChunkBits& kept) {
  const auto low = gap_bits(size, count);
  for (std::size_t next = 0; count > 0; --count) {
    const auto place = read_gap(in, next, size, low);
    if (!place) return false;
    kept[*place / 64] |= 1ULL << (*place % 64);
    next = *place + 1;
  }
  return true;
}

void write_chunk(const Kernels& kernels, const Ternary& chunk, std::size_t size, Bytes& out) {
  const auto count = count_ones(chunk.kept);
  append_value(out, static_cast<std::uint16_t>(count));
  if (count == 0) return;
  append_value(out, chunk.scale);
  BitWriter bits(out);
  if (uses_bitmap(size, count)) {
    append(out, bytes_of(chunk.kept).first((size + 7) / 8));
  } else {
    write_gaps(chunk.kept, gap_bits(size, count), bits);
  }
  const auto signs = kernels.gather(chunk.negative, chunk.kept);
  for (std::size_t w = 0; w < chunk_words; ++w) bits.write(signs[w], ones(chunk.kept[w]));
  bits.finish();
}

bool read_bitmap(ByteReader& in, std::size_t size, ChunkBits& kept) {
  const auto bitmap = in.take((size + 7) / 8);
  if (!in.ok()) return false;
  std::memcpy(kept.data(), bitmap.data(), bitmap.size());
  return size % 64 == 0 || kept[size / 64] >> (size % 64) == 0;
}

std::optional<Ternary> read_chunk(const Kernels& kernels, ByteReader& in, std::size_t size) {
  Ternary chunk;
  const std::size_t count = in.read<std::uint16_t>();
  if (!in.ok() || count > size) return std::nullopt;
  if (count == 0) return chunk;
  chunk.scale = in.read<float>();
  const bool bitmap = uses_bitmap(size, count);
  if (bitmap && !read_bitmap(in, size, chunk.kept)) return std::nullopt;
  BitReader bits(in.rest());
  if (!bitmap && !read_gaps(bits, size, count, chunk.kept)) return std::nullopt;
  ChunkBits signs{};
  std::size_t found = 0;
  for (std::size_t w = 0; w < chunk_words; ++w) {
    const auto here = ones(chunk.kept[w]);
    signs[w] = bits.read(here);
    found += here;
  }
  chunk.negative = kernels.scatter(signs, chunk.kept);
  in.take(bits.bytes_used());
  if (!in.ok() || found != count) return std::nullopt;
  return chunk;
}

// Zeros can leave a chunk with fewer values than it may keep, so this bounds every count up to that.
std::size_t max_chunk_bytes(std::size_t size, std::uint32_t keep) {
  if (size == 0) return 0;
  const auto count = kept_of(size, keep);
  const auto places = uses_bitmap(size, count) ? size + 8 : count * (gap_bits(size, count) + 4);
  return 6 + (places + count + 7) / 8;
}

std::size_t ternary_max_bytes(const Cut& cut) {
  return cut.count / chunk_values * max_chunk_bytes(chunk_values, cut.spec.keep) +
         max_chunk_bytes(cut.count % chunk_values, cut.spec.keep);
}

void ternary_encode(const Cut& cut, std::span<const float> values, Bytes& out) {
  const auto keep = cut.spec.keep;
  const auto kernels = vector_kernels();
  for (; values.size() >= chunk_values; values = values.subspan(chunk_values)) {
    write_chunk(kernels, kernels.select(values.first<chunk_values>(), keep), chunk_values, out);
  }
  if (values.empty()) return;
  std::array<float, chunk_values> padded{};
  std::ranges::copy(values, padded.begin());
  write_chunk(kernels, kernels.select(padded, kept_of(values.size(), keep)), values.size(), out);
}

template <class T, class Use>
bool each_chunk(ByteView bytes, std::span<T> values, Use use) {
  const auto kernels = vector_kernels();
  ByteReader in(bytes);
  for (std::size_t at = 0; at < values.size(); at += chunk_values) {
    const auto part = values.subspan(at, std::min(chunk_values, values.size() - at));
    const auto chunk = read_chunk(kernels, in, part.size());
    if (!chunk) return false;
    use(kernels, *chunk, part);
  }
  return in.finished();
}

bool ternary_decode(const Cut& /*cut*/, ByteView bytes, std::span<float> values) {
  return each_chunk(bytes, values,
                    [](const Kernels& kernels, const Ternary& chunk, auto part) { kernels.expand(chunk, part); });
}

void ternary_accumulate(const Cut& /*cut*/, ByteView bytes, float scale, std::span<Fixed> sum) {
  each_chunk(bytes, sum, [&](const Kernels& kernels, const Ternary& chunk, auto part) {
    kernels.add(chunk, to_fixed(chunk.scale, scale), part);
  });
}

}  // namespace

const Codec ternary_codec{.max_bytes = ternary_max_bytes,
                          .encode = ternary_encode,
                          .decode = ternary_decode,
                          .accumulate = ternary_accumulate};

}  // namespace potluck
