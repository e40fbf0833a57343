// A payload is a contribution's or a step's values: a head that lists each slice's size and hash, then the slices.
// Whoever has the head can fetch, check and decode any one slice alone.
#pragma once

#include "base/hash.h"
#include "codec/codec.h"
#include "weights/flat.h"

namespace potluck {

struct PayloadRef {
  BlobHash hash;    // of the whole, as a blob
  MerkleRoot root;  // of the head
  std::uint64_t bytes = 0;

  void fields(auto& field) {
    field("hash", hash);
    field("root", root);
    field("bytes", bytes);
  }
  bool operator==(const PayloadRef&) const = default;
};

struct Payload {
  PayloadRef ref;
  Bytes bytes;
};

// One that may be too large for memory.
struct BulkPayload {
  PayloadRef ref;
  Bulk bytes;
};

// Finds any slice's encoding in a payload whose head holds, in next to no memory of its own.
class PayloadParts {
 public:
  PayloadParts(ByteView payload, std::size_t slices);

  ByteView at(std::size_t index) const;
  bool matches_hash(std::size_t index) const;

 private:
  static constexpr std::size_t stride = 64;

  ByteView payload_;
  std::vector<std::uint64_t> offsets_;  // of one slice in each stride
};

// One direction's payloads in one campaign. Arrays cover the trained tensors and the statistics, in the store's order.
// `round` is as in Cut.
class PayloadFormat {
 public:
  PayloadFormat(const Graph& graph, const CodecSpec& spec, unsigned threads = 1);
  static PayloadFormat upload(const Graph& graph, const Recipe& recipe, unsigned threads = 1);
  static PayloadFormat download(const Graph& graph, const Recipe& recipe, unsigned threads = 1);

  std::size_t values() const;
  std::uint64_t max_bytes() const;
  const Slices& slices() const { return slices_; }

  // Fails with Cause::not_finite unless every value is within limits::value_magnitude.
  Result<Payload> encode(RoundIndex round, std::span<const float> values) const;

  // For a codec with memory or masks: `write` appends the encoding of each of its slices, on several threads at once.
  using WriteSlice = std::function<void(std::size_t index, const Slice& slice, const Cut& cut, Bytes& out)>;
  Result<Payload> encode(RoundIndex round, std::span<const float> values, const WriteSlice& write) const;

  // The same as the first, slice by slice. `make` fills a slice's values, on several threads at once. `scratch` is as
  // for a Bulk.
  using MakeSlice = std::function<void(std::size_t index, std::span<float> values)>;
  Result<BulkPayload> encode_slices(RoundIndex round, const MakeSlice& make,
                                    const std::filesystem::path& scratch) const;

  // As Codec::mask does.
  bool masks() const { return codec_for(spec_.kind).mask != nullptr; }
  void mask(RoundIndex round, std::span<float> values) const;

  // The whole of what makes bytes from outside a payload: size, hashes, format and range. Fails with Cause::damaged or
  // Cause::not_finite.
  // Any `visit` sees each slice's values, in order, until one is found wrong.
  using VisitSlice = std::function<void(const Slice& slice, std::span<const float> values)>;
  Result<> check(RoundIndex round, const PayloadRef& ref, ByteView bytes, const VisitSlice& visit = {}) const;

  // The same for one who holds only some slices: first the head alone, then each slice, whose `values` it fills.
  std::size_t head_bytes() const;
  Result<> check_head(const PayloadRef& ref, ByteView head) const;
  Result<> check_slice(RoundIndex round, const PayloadParts& parts, std::size_t index, std::span<float> values) const;

  // For bytes that are known only by their hash.
  bool fits(RoundIndex round, ByteView bytes) const;

  // These take only bytes that `encode` made or `check` passed.
  void add_to(RoundIndex round, ByteView bytes, float sign, std::span<float> values) const;
  void accumulate(RoundIndex round, ByteView bytes, float scale, std::span<Fixed> sum) const;
  // For one slice, of which the span is.
  PayloadParts parts_of(ByteView bytes) const { return {bytes, slices_.size()}; }
  void decode(RoundIndex round, const PayloadParts& parts, std::size_t index, std::span<float> values) const;
  void accumulate(RoundIndex round, const PayloadParts& parts, std::size_t index, float scale,
                  std::span<Fixed> sum) const;

 private:
  // Statistics travel as they are, but in a secure sum.
  bool takes_codec(const Slice& slice) const {
    return slice.kind == TensorKind::trained || spec_.kind == CodecKind::masked;
  }
  Cut cut_of(std::size_t index, RoundIndex round) const;
  bool head_fits(ByteView head, std::uint64_t payload_bytes) const;

  Slices slices_;
  std::vector<std::vector<TensorPiece>> pieces_;  // for each slice
  CodecSpec spec_;
  unsigned threads_;
};

}  // namespace potluck
