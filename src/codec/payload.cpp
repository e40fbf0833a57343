#include "codec/payload.h"

#include <atomic>

#include "base/threads.h"

namespace potluck {
namespace {

constexpr std::string_view payload_magic = "PLPAYLD1";

// Aggregators share a contribution by its slices. With whole ones of 1 MiB, the first and the last of a round leave
// most links idle for a tenth of its time or more.
constexpr std::size_t dense_upload_values = slice_values / 4;

// One row of the head.
struct SliceListing {
  std::uint32_t codec = 0;
  std::uint32_t bytes = 0;
  BlobHash hash;
};
static_assert(sizeof(SliceListing) == 40);

SliceListing listing_of(const Cut& cut, ByteView part) {
  return {.codec = std::to_underlying(cut.spec.kind),
          .bytes = static_cast<std::uint32_t>(part.size()),
          .hash = hash_of(part)};
}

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

// Embeddings count as small up to this share of what is trained.
constexpr std::uint64_t small_share = 16;

std::vector<std::vector<TensorPiece>> pieces_of(const Graph& graph, std::size_t slices, std::size_t length) {
  std::uint64_t embedded = 0;
  for (const auto& tensor : graph.parameters) {
    if (tensor.kind == TensorKind::trained && tensor.role == TensorRole::embedding) embedded += tensor.size();
  }
  const bool small_embeddings = small_share * embedded <= graph.size(TensorKind::trained);
  std::vector<std::vector<TensorPiece>> pieces(slices);
  for (std::uint32_t index = 0; index < graph.parameters.size(); ++index) {
    const auto& tensor = graph.parameters[index];
    if (tensor.kind != TensorKind::trained) continue;
    for (std::uint64_t skipped = 0; skipped < tensor.size();) {
      const auto at = tensor.offset + skipped;
      const auto count = std::min(tensor.size() - skipped, length - at % length);
      pieces[at / length].push_back(
          {.begin = at % length,
           .count = count,
           .skipped = skipped,
           .columns = tensor.columns(),
           .tensor = index,
           .small = tensor.role == TensorRole::vector || (tensor.role == TensorRole::embedding && small_embeddings)});
      skipped += count;
    }
  }
  return pieces;
}

}  // namespace

PayloadParts::PayloadParts(ByteView payload, std::size_t slices) : payload_(payload) {
  std::uint64_t offset = payload_magic.size() + slices * sizeof(SliceListing);
  INVARIANT(payload.size() >= offset, "a payload of {} bytes was used without being checked", payload.size());
  for (std::size_t i = 0; i < slices; ++i) {
    if (i % stride == 0) offsets_.push_back(offset);
    offset += listing_at(payload, i).bytes;
  }
  INVARIANT(payload.size() == offset, "a payload of {} bytes was used without being checked", payload.size());
  let_go(payload.first(payload_magic.size() + slices * sizeof(SliceListing)));
}

ByteView PayloadParts::at(std::size_t index) const {
  auto offset = offsets_.at(index / stride);
  for (auto i = index / stride * stride; i < index; ++i) offset += listing_at(payload_, i).bytes;
  const auto part = payload_.subspan(offset, listing_at(payload_, index).bytes);
  let_go(payload_.first(offsets_.front()));
  return part;
}

bool PayloadParts::matches_hash(std::size_t index) const {
  const auto listed = listing_at(payload_, index).hash;
  return hash_of(at(index)) == listed;
}

PayloadFormat::PayloadFormat(const Graph& graph, const CodecSpec& spec, unsigned threads)
    : slices_(slices_of(graph)), spec_(spec), threads_(threads) {
  std::erase_if(slices_, [](const Slice& slice) { return slice.kind == TensorKind::frozen; });
  pieces_ = pieces_of(graph, slices_.size(), slice_values);
}

PayloadFormat PayloadFormat::upload(const Graph& graph, const Recipe& recipe, unsigned threads) {
  PayloadFormat format(graph, CodecSpec::upload(recipe), threads);
  if (recipe.upload != CodecKind::dense32 && recipe.upload != CodecKind::dense16 && recipe.upload != CodecKind::dense8)
    return format;
  for (const auto& [begin, count, kind] : std::exchange(format.slices_, {})) {
    for (std::size_t at = 0; at < count; at += dense_upload_values)
      format.slices_.push_back({begin + at, std::min(dense_upload_values, count - at), kind});
  }
  format.pieces_ = pieces_of(graph, format.slices_.size(), dense_upload_values);
  return format;
}

PayloadFormat PayloadFormat::download(const Graph& graph, const Recipe& recipe, unsigned threads) {
  return {graph, CodecSpec::download(recipe), threads};
}

Cut PayloadFormat::cut_of(std::size_t index, RoundIndex round) const {
  return {.spec = takes_codec(slices_[index]) ? spec_ : CodecSpec(),
          .count = slices_[index].count,
          .pieces = pieces_[index],
          .round = round};
}

std::size_t PayloadFormat::head_bytes() const { return payload_magic.size() + slices_.size() * sizeof(SliceListing); }

std::size_t PayloadFormat::values() const { return slices_.back().begin + slices_.back().count; }

std::uint64_t PayloadFormat::max_bytes() const {
  std::uint64_t bytes = head_bytes();
  for (std::size_t i = 0; i < slices_.size(); ++i) {
    const auto cut = cut_of(i, {});
    bytes += codec_for(cut.spec.kind).max_bytes(cut);
  }
  return bytes;
}

void PayloadFormat::mask(RoundIndex round, std::span<float> values) const {
  parallel_for(slices_.size(), threads_, [&](std::size_t i) {
    const auto cut = cut_of(i, round);
    if (const auto apply = codec_for(cut.spec.kind).mask) apply(cut, slices_[i].of(values));
  });
}

Result<Payload> PayloadFormat::encode(RoundIndex round, std::span<const float> values) const {
  return encode(round, values, nullptr);
}

Result<Payload> PayloadFormat::encode(RoundIndex round, std::span<const float> values, const WriteSlice& write) const {
  std::vector<Bytes> parts(slices_.size());
  std::vector<SliceListing> listings(slices_.size());
  std::atomic<bool> in_range = true;
  parallel_for(slices_.size(), threads_, [&](std::size_t i) {
    const auto& slice = slices_[i];
    if (!within_limit(slice.of(values))) return in_range.store(false);
    const auto cut = cut_of(i, round);
    const auto& codec = codec_for(cut.spec.kind);
    parts[i].reserve(codec.max_bytes(cut));
    if (write && takes_codec(slice)) {
      write(i, slice, cut, parts[i]);
    } else {
      codec.encode(cut, slice.of(values), parts[i]);
    }
    listings[i] = listing_of(cut, parts[i]);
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

Result<BulkPayload> PayloadFormat::encode_slices(RoundIndex round, const MakeSlice& make,
                                                 const std::filesystem::path& scratch) const {
  auto bulk = TRY(Bulk::zeros(max_bytes(), scratch));
  auto head = copy_of(bytes_of(payload_magic));
  auto end = head_bytes();
  std::atomic<bool> in_range = true;
  std::vector<Bytes> parts(std::size_t{8} * threads_);
  for (std::size_t first = 0; first < slices_.size(); first += parts.size()) {
    std::vector<SliceListing> listings(std::min(parts.size(), slices_.size() - first));
    parallel_for(listings.size(), threads_, [&](std::size_t j) {
      thread_local std::vector<float> made(slice_values);
      const auto cut = cut_of(first + j, round);
      const auto values = std::span(made).first(cut.count);
      make(first + j, values);
      if (!within_limit(values)) return in_range.store(false);
      parts[j].clear();
      codec_for(cut.spec.kind).encode(cut, values, parts[j]);
      listings[j] = listing_of(cut, parts[j]);
    });
    if (!in_range) return out_of_range();
    append(head, bytes_of(listings));
    for (const auto& part : std::span(parts).first(listings.size())) {
      INVARIANT(end + part.size() <= bulk.size(), "a payload outgrew its {} bytes", bulk.size());
      const auto into = bulk.bytes().subspan(std::exchange(end, end + part.size()), part.size());
      std::ranges::copy(part, into.begin());
      let_go(into);
    }
  }
  std::ranges::copy(head, bulk.bytes().begin());
  bulk.cut_to(end);
  return BulkPayload{.ref = {.hash = hash_of(bulk.bytes()), .root = hash_of<MerkleRoot>(head), .bytes = end},
                     .bytes = std::move(bulk)};
}

bool PayloadFormat::head_fits(ByteView head, std::uint64_t payload_bytes) const {
  if (head.size() != head_bytes() || !text_of(head).starts_with(payload_magic)) return false;
  std::uint64_t size = head_bytes();
  for (std::size_t i = 0; i < slices_.size(); ++i) {
    const auto listing = listing_at(head, i);
    if (listing.codec != std::to_underlying(cut_of(i, {}).spec.kind)) return false;
    size += listing.bytes;
  }
  return size == payload_bytes;
}

Result<> PayloadFormat::check_head(const PayloadRef& ref, ByteView head) const {
  if (ref.bytes <= max_bytes() && head_fits(head, ref.bytes) && hash_of<MerkleRoot>(head) == ref.root) return {};
  return fail(Cause::damaged, "its head does not fit its root or this campaign");
}

Result<> PayloadFormat::check_slice(RoundIndex round, const PayloadParts& parts, std::size_t index,
                                    std::span<float> values) const {
  const auto part = parts.at(index);
  const auto cut = cut_of(index, round);
  const bool decodes = parts.matches_hash(index) && codec_for(cut.spec.kind).decode(cut, part, values);
  let_go(part);
  if (!decodes) return fail(Cause::damaged, "one of its slices does not decode");
  if (!within_limit(values)) return out_of_range();
  return {};
}

bool PayloadFormat::fits(RoundIndex round, ByteView bytes) const {
  const auto root = hash_of<MerkleRoot>(bytes.first(std::min(head_bytes(), bytes.size())));
  return check(round, {.hash = hash_of(bytes), .root = root, .bytes = bytes.size()}, bytes).has_value();
}

Result<> PayloadFormat::check(RoundIndex round, const PayloadRef& ref, ByteView bytes, const VisitSlice& visit) const {
  if (bytes.size() > max_bytes())
    return fail(Cause::damaged, "it is oversized: {} bytes of at most {}", bytes.size(), max_bytes());
  if (bytes.size() != ref.bytes || hash_of(bytes) != ref.hash)
    return fail(Cause::damaged, "it does not match its hash");
  TRY(check_head(ref, bytes.first(std::min(head_bytes(), bytes.size()))));
  const auto parts = parts_of(bytes);
  std::atomic<bool> wrong = false;
  Result<> outcome;
  parallel_for(slices_.size(), visit ? 1 : threads_, [&](std::size_t i) {
    if (wrong) return;
    const auto values = scratch_values(slices_[i].count);
    auto checked = check_slice(round, parts, i, values);
    if (checked && visit) visit(slices_[i], values);
    if (!checked && !wrong.exchange(true)) outcome = std::move(checked);
  });
  return outcome;
}

void PayloadFormat::decode(RoundIndex round, const PayloadParts& parts, std::size_t index,
                           std::span<float> values) const {
  const auto cut = cut_of(index, round);
  const auto part = parts.at(index);
  codec_for(cut.spec.kind).decode(cut, part, values);
  let_go(part);
}

void PayloadFormat::add_to(RoundIndex round, ByteView bytes, float sign, std::span<float> values) const {
  const auto parts = parts_of(bytes);
  parallel_for(slices_.size(), threads_, [&](std::size_t i) {
    const auto change = scratch_values(slices_[i].count);
    decode(round, parts, i, change);
    const auto into = slices_[i].of(values);
    for (std::size_t j = 0; j < into.size(); ++j) into[j] += sign * change[j];
    let_go(into);
  });
}

void PayloadFormat::accumulate(RoundIndex round, const PayloadParts& parts, std::size_t index, float scale,
                               std::span<Fixed> sum) const {
  const auto cut = cut_of(index, round);
  if (const auto add = codec_for(cut.spec.kind).accumulate) {
    const auto part = parts.at(index);
    add(cut, part, scale, sum);
    return let_go(part);
  }
  const auto values = scratch_values(cut.count);
  decode(round, parts, index, values);
  for (std::size_t j = 0; j < sum.size(); ++j) sum[j] += to_fixed(values[j], scale);
}

void PayloadFormat::accumulate(RoundIndex round, ByteView bytes, float scale, std::span<Fixed> sum) const {
  const auto parts = parts_of(bytes);
  parallel_for(slices_.size(), threads_,
               [&](std::size_t i) { accumulate(round, parts, i, scale, slices_[i].of(sum)); });
}

}  // namespace potluck
