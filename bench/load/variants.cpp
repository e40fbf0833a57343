#include "variants.h"

#include <numeric>
#include "base/keys.h"
#include "update/merge.h"

namespace potluck {
namespace {

constexpr std::size_t offsets = 1 << 16;
// Of a payload's head, as docs/formats.md has them.
constexpr std::size_t magic_bytes = 8;
constexpr std::size_t listing_bytes = 40;

}  // namespace

Variants::Variants(const Campaign& campaign, ByteView recorded)
    : format_(PayloadFormat::upload(campaign.graph, campaign.manifest.training)),
      random_(ByteReader(unpredictable<BlobHash>().bytes).read<std::uint64_t>(), Stream::faults),
      signs_(offsets + (recorded.empty() ? slice_values : format_.values())) {
  for (auto& sign : signs_) sign = random_.below(2) == 0 ? 1 : -1;
  if (!recorded.empty()) {
    values_ = decoded(format_, {}, recorded);
    return;
  }
  const auto make = [this](std::size_t, std::span<float> values) {
    const auto* signs = &signs_[random_.below(offsets)];
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = 1e-3F * signs[i];
  };
  pattern_ = format_.encode_slices({}, make, {}).value_or(BulkPayload()).bytes;
  const auto parts = format_.parts_of(pattern_.bytes());
  const ProfiledTensors tensors(campaign.graph);
  for (std::size_t index = 0; index < format_.slices().size(); ++index) {
    tensors.each_in(format_.slices()[index], [&](std::size_t, std::size_t, std::size_t count) {
      if (count == format_.slices().front().count &&
          (alike_.empty() || parts.at(index).size() == parts.at(alike_.front()).size()))
        alike_.push_back(index);
    });
  }
}

Payload Variants::shuffled() {
  std::vector<std::size_t> order(format_.slices().size());
  std::ranges::iota(order, std::size_t{0});
  for (std::size_t i = 1; i < alike_.size(); ++i) std::swap(order[alike_[i]], order[alike_[random_.below(i + 1)]]);
  const ByteView pattern = pattern_.bytes();
  Payload payload{.bytes = copy_of(pattern.first(magic_bytes))};
  payload.bytes.reserve(pattern.size());
  for (const auto index : order)
    append(payload.bytes, pattern.subspan(magic_bytes + index * listing_bytes, listing_bytes));
  const auto root = hash_of<MerkleRoot>(payload.bytes);
  const auto parts = format_.parts_of(pattern);
  for (const auto index : order) append(payload.bytes, parts.at(index));
  payload.ref = {.hash = hash_of(payload.bytes), .root = root, .bytes = payload.bytes.size()};
  return payload;
}

Payload Variants::next(RoundIndex round) {
  if (values_.empty()) return shuffled();
  const auto* signs = &signs_[random_.below(offsets)];
  for (std::size_t i = 0; i < values_.size(); ++i) values_[i] *= signs[i];
  return format_.encode(round, values_).value_or(Payload());
}

}  // namespace potluck
