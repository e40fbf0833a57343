#include "update/exact_sum.h"

#include <algorithm>

#include "base/limits.h"

namespace potluck {
namespace {

constexpr std::string_view sum_magic = "PLEXSUM1";
constexpr std::size_t block_values = 4096;

struct SlicePlace {
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
};

std::size_t place_offset(std::size_t index) { return sum_magic.size() + index * sizeof(SlicePlace); }
SlicePlace place_in(ByteView blob, std::size_t index) {
  return ByteReader(blob.subspan(place_offset(index))).read<SlicePlace>();
}

// With the sign's bit; 0 if all are 0.
std::size_t width_of(std::span<const Fixed> block) {
  std::uint64_t any = 0;
  std::uint64_t magnitudes = 0;
  for (const auto value : block) {
    any |= static_cast<std::uint64_t>(value);
    magnitudes |= static_cast<std::uint64_t>(value < 0 ? ~value : value);
  }
  return any == 0 ? 0 : std::bit_width(magnitudes) / 8 + 1;
}

}  // namespace

std::uint64_t packed_sum_bytes(std::size_t values) { return values * sizeof(Fixed) + values / block_values + 1; }

Bytes pack_sum(std::span<const Fixed> sum) {
  Bytes packed(packed_sum_bytes(sum.size()) + sizeof(Fixed));
  std::size_t end = 0;
  for (std::size_t at = 0; at < sum.size(); at += block_values) {
    const auto block = sum.subspan(at, std::min(block_values, sum.size() - at));
    const auto width = width_of(block);
    packed[end++] = static_cast<std::uint8_t>(width);
    // The next value overwrites what this one does not need.
    for (const auto value : block) std::memcpy(&packed[std::exchange(end, end + width)], &value, sizeof value);
  }
  packed.resize(end);
  return packed;
}

bool add_packed(ByteView packed, double weight, std::span<Fixed> sum) {
  const auto bound = static_cast<Fixed>(weight * limits::value_magnitude * fixed_one);
  ByteReader reader(packed);
  Bytes padded(block_values * sizeof(Fixed) + sizeof(Fixed));
  for (std::size_t at = 0; at < sum.size(); at += block_values) {
    const auto block = sum.subspan(at, std::min(block_values, sum.size() - at));
    const std::size_t width = reader.read<std::uint8_t>();
    if (width > sizeof(Fixed)) return false;
    std::ranges::copy(reader.take(width * block.size()), padded.begin());
    if (!reader.ok()) return false;
    const auto spare_bits = 8 * (sizeof(Fixed) - width);
    for (std::size_t i = 0; width > 0 && i < block.size(); ++i) {
      Fixed value = 0;
      std::memcpy(&value, &padded[i * width], sizeof value);
      value = value << spare_bits >> spare_bits;
      if (value > bound || value < -bound) return false;
      block[i] += value;
    }
  }
  return reader.finished();
}

std::uint64_t ExactSum::most_bytes(const Slices& slices) {
  std::uint64_t bytes = place_offset(slices.size());
  for (const auto& slice : slices) bytes += packed_sum_bytes(slice.count);
  return bytes;
}

Result<ExactSum> ExactSum::open(Bulk blob, const Slices& slices, double weight) {
  bool sound = blob.size() >= place_offset(slices.size()) && text_of(blob.bytes()).starts_with(sum_magic);
  ExactSum opened(std::move(blob), weight);
  std::vector<Fixed> sum;
  for (std::size_t i = 0; sound && i < slices.size(); ++i) {
    sum.assign(slices[i].count, 0);
    sound = opened.try_add(i, sum);
  }
  if (!sound) return fail(Cause::damaged, "the peers' sum does not fit this campaign");
  return opened;
}

bool ExactSum::try_add(std::size_t index, std::span<Fixed> sum) const {
  const auto [offset, bytes] = place_in(blob_.bytes(), index);
  if (offset > blob_.size() || bytes > blob_.size() - offset) return false;
  const ByteView packed = blob_.bytes().subspan(offset, bytes);
  const bool added = add_packed(packed, weight_, sum);
  let_go(packed);
  return added;
}

void ExactSum::add_to(std::size_t index, std::span<Fixed> sum) const {
  const bool added = try_add(index, sum);
  INVARIANT(added, "slice {} of a sum has changed since it was checked", index);
}

ExactSumWriter::ExactSumWriter(Bulk room, std::size_t slices) : room_(std::move(room)), end_(place_offset(slices)) {
  std::ranges::copy(sum_magic, room_.bytes().begin());
}

void ExactSumWriter::put(std::size_t index, ByteView packed) {
  const std::scoped_lock lock(mutex_);
  INVARIANT(end_ + packed.size() <= room_.size(), "a sum outgrew its {} bytes", room_.size());
  const SlicePlace place{std::exchange(end_, end_ + packed.size()), packed.size()};
  std::memcpy(&room_.bytes()[place_offset(index)], &place, sizeof place);
  const auto into = room_.bytes().subspan(place.offset, place.bytes);
  std::ranges::copy(packed, into.begin());
  let_go(into);
}

bool ExactSumWriter::has(std::size_t index) const {
  const std::scoped_lock lock(mutex_);
  return place_in(room_.bytes(), index).offset > 0;
}

}  // namespace potluck
