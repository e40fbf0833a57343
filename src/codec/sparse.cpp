#include "codec/sparse.h"

#include <algorithm>

#include "codec/bfloat16.h"
#include "codec/gaps.h"
#include "codec/kernels.h"

namespace potluck {
namespace {

constexpr std::size_t value_width = 16;

// Magnitudes are counted in bins of a quarter of an octave, so that only a few need comparing.
constexpr std::uint32_t bin_shift = 21;

// The floor of the bin that holds the last of the `most` largest.
std::uint32_t lowest_rival(std::span<const float> values, std::size_t most) {
  std::array<std::uint32_t, (1U << (31 - bin_shift))> counts{};
  for (const auto value : values) ++counts[magnitude_bits(value) >> bin_shift];
  auto bin = static_cast<std::uint32_t>(counts.size());
  for (std::size_t found = 0; found < most && bin > least_kept_bits >> bin_shift;) found += counts[--bin];
  return bin << bin_shift;
}

std::vector<SparseValue> largest_of(std::span<const float> values, std::size_t most) {
  const auto floor = lowest_rival(values, most);
  std::vector<SparseValue> rivals;
  for (std::uint32_t i = 0; i < values.size(); ++i) {
    if (magnitude_bits(values[i]) >= floor) rivals.push_back({.place = i, .value = values[i]});
  }
  if (rivals.size() <= most) return rivals;
  const auto rank_of = [](SparseValue rival) {
    return std::uint64_t{~magnitude_bits(rival.value)} << 32 | rival.place;
  };
  std::vector<std::uint64_t> ranks(rivals.size());
  std::ranges::transform(rivals, ranks.begin(), rank_of);
  std::nth_element(ranks.data(), &ranks[most], ranks.data() + ranks.size());
  std::erase_if(rivals, [&](SparseValue rival) { return rank_of(rival) >= ranks[most]; });
  return rivals;
}

std::size_t count_bits(const SparseList& list) { return std::bit_width(list.most); }

}  // namespace

std::size_t SparseList::max_bits() const {
  const auto low = gap_bits(size, most);
  return count_bits(*this) + most * (1 + low + value_width) + ((size - most) >> low);
}

std::vector<SparseValue> SparseList::write_largest(std::span<const float> values, BitWriter& out) const {
  auto kept = largest_of(values, most);
  const auto low = gap_bits(size, most);
  out.write(kept.size(), count_bits(*this));
  std::size_t next = 0;
  for (auto& [place, value] : kept) {
    write_gap(out, place - next, low);
    const auto rounded = to_bfloat16(std::clamp(value, -limit, limit));
    out.write(rounded, value_width);
    value = from_bfloat16(rounded);
    next = place + 1;
  }
  return kept;
}

std::optional<std::vector<SparseValue>> SparseList::read(BitReader& in) const {
  const auto count = in.read(count_bits(*this));
  if (count > most) return std::nullopt;
  const auto low = gap_bits(size, most);
  std::vector<SparseValue> kept(count);
  std::size_t next = 0;
  for (auto& entry : kept) {
    const auto place = read_gap(in, next, size, low);
    entry.value = from_bfloat16(static_cast<std::uint16_t>(in.read(value_width)));
    if (!place || magnitude_bits(entry.value) > magnitude_bits(limit)) return std::nullopt;
    entry.place = static_cast<std::uint32_t>(*place);
    next = *place + 1;
  }
  return kept;
}

bool read_to_end(const BitReader& in, ByteView bytes) { return in.bytes_used() == bytes.size() && in.peek() == 0; }

}  // namespace potluck
