#include "codec/payload.h"

#include <atomic>

#include "base/threads.h"

namespace potluck {
namespace {

constexpr std::string_view payload_magic = "PLPAYLD1";

// One row of the head.
struct SliceListing {
  std::uint32_t codec = 0;
  std::uint32_t bytes = 0;
  BlobHash hash;
};
static_assert(sizeof(SliceListing) == 40);

SliceListing listing_at(ByteView payload, std::size_t index) {
  return ByteReader(payload.subspan(payload_magic.size() + index * sizeof(SliceListing))).read<SliceListing>();
}

std::span<float> scratch_values(std::size_t count) {
  thread_local std::vector<float> scratch(slice_values);
  return std::span(scratch).first(count);
}

std::unexpected<Error> out_of_range() {
  return fail(Cause::not_finite, "it holds values that are not finite, or are beyond ±{}", limits::value_magnitude);
}

}  // namespace

PayloadFormat::PayloadFormat(const Graph& graph, CodecKind codec, std::uint32_t keep, unsigned threads)
    : slices_(slices_of(graph)), codec_(codec), keep_(keep), threads_(threads) {
  std::erase_if(slices_, [](const Slice& slice) { return slice.kind == TensorKind::frozen; });
}

PayloadFormat PayloadFormat::upload(const Graph& graph, const Recipe& recipe, unsigned threads) {
  return {graph, recipe.upload, recipe.upload_keep, threads};
}

PayloadFormat PayloadFormat::download(const Graph& graph, const Recipe& recipe, unsigned threads) {
  return {graph, recipe.download, recipe.download_keep, threads};
}

CodecKind PayloadFormat::codec_of(const Slice& slice) const {
  return slice.kind == TensorKind::statistic ? CodecKind::dense32 : codec_;
}

std::size_t PayloadFormat::head_bytes() const { return payload_magic.size() + slices_.size() * sizeof(SliceListing); }

std::size_t PayloadFormat::values() const { return slices_.back().begin + slices_.back().count; }

std::uint64_t PayloadFormat::max_bytes() const {
  std::uint64_t bytes = head_bytes();
  for (const auto& slice : slices_) bytes += codec_for(codec_of(slice)).max_bytes(slice.count, keep_);
  return bytes;
}

Result<Payload> PayloadFormat::encode(std::span<const float> values) const {
  std::vector<Bytes> parts(slices_.size());
  std::vector<SliceListing> listings(slices_.size());
  std::atomic<bool> in_range = true;
  parallel_for(slices_.size(), threads_, [&](std::size_t i) {
    const auto& slice = slices_[i];
    if (!within_limit(slice.of(values))) return in_range.store(false);
    const auto& codec = codec_for(codec_of(slice));
    parts[i].reserve(codec.max_bytes(slice.count, keep_));
    codec.encode(slice.of(values), keep_, parts[i]);
    listings[i] = {.codec = std::to_underlying(codec_of(slice)),
                   .bytes = static_cast<std::uint32_t>(parts[i].size()),
                   .hash = hash_of(parts[i])};
  });
  if (!in_range) return out_of_range();
  Payload payload;
  payload.bytes.reserve(max_bytes());
  append(payload.bytes, bytes_of(payload_magic));
  append(payload.bytes, bytes_of(listings));
  const auto root = hash_of<MerkleRoot>(payload.bytes);
  for (auto& part : parts) append(payload.bytes, std::exchange(part, {}));
  payload.ref = {.hash = hash_of(payload.bytes), .root = root, .bytes = payload.bytes.size()};
  return payload;
}

std::optional<std::vector<ByteView>> PayloadFormat::split(ByteView bytes) const {
  ByteReader reader(bytes);
  if (!text_of(reader.take(head_bytes())).starts_with(payload_magic)) return std::nullopt;
  std::vector<ByteView> parts;
  for (std::size_t i = 0; i < slices_.size(); ++i) {
    const auto listing = listing_at(bytes, i);
    if (listing.codec != std::to_underlying(codec_of(slices_[i]))) return std::nullopt;
    parts.push_back(reader.take(listing.bytes));
  }
  if (!reader.finished()) return std::nullopt;
  return parts;
}

std::vector<ByteView> PayloadFormat::split_checked(ByteView bytes) const {
  auto parts = split(bytes);
  if (!parts) stop_on_bug(std::format("a payload of {} bytes was used without being checked", bytes.size()));
  return std::move(*parts);
}

Result<> PayloadFormat::check(const PayloadRef& ref, ByteView bytes) const {
  if (bytes.size() > max_bytes())
    return fail(Cause::damaged, "it is oversized: {} bytes of at most {}", bytes.size(), max_bytes());
  if (bytes.size() != ref.bytes || hash_of(bytes) != ref.hash)
    return fail(Cause::damaged, "it does not match its hash");
  const auto parts = split(bytes);
  if (!parts || hash_of<MerkleRoot>(bytes.first(head_bytes())) != ref.root) {
    return fail(Cause::damaged, "its head does not fit its root or this campaign");
  }
  std::atomic<bool> decodes = true;
  std::atomic<bool> in_range = true;
  parallel_for(slices_.size(), threads_, [&](std::size_t i) {
    const auto values = scratch_values(slices_[i].count);
    const auto part = (*parts)[i];
    if (hash_of(part) != listing_at(bytes, i).hash || !codec_for(codec_of(slices_[i])).decode(part, values)) {
      decodes = false;
    } else if (!within_limit(values)) {
      in_range = false;
    }
  });
  if (!decodes) return fail(Cause::damaged, "one of its slices does not decode");
  if (!in_range) return out_of_range();
  return {};
}

void PayloadFormat::add_to(ByteView bytes, float sign, std::span<float> values) const {
  const auto parts = split_checked(bytes);
  parallel_for(slices_.size(), threads_, [&](std::size_t i) {
    const auto change = scratch_values(slices_[i].count);
    codec_for(codec_of(slices_[i])).decode(parts[i], change);
    const auto into = slices_[i].of(values);
    for (std::size_t j = 0; j < into.size(); ++j) into[j] += sign * change[j];
  });
}

void PayloadFormat::accumulate(ByteView bytes, float scale, std::span<Fixed> sum) const {
  const auto parts = split_checked(bytes);
  parallel_for(slices_.size(), threads_,
               [&](std::size_t i) { codec_for(codec_of(slices_[i])).accumulate(parts[i], scale, slices_[i].of(sum)); });
}

}  // namespace potluck
