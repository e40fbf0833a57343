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

// One direction's payloads in one campaign. Arrays cover the trained tensors and the statistics, in the store's order.
class PayloadFormat {
 public:
  PayloadFormat(const Graph& graph, CodecKind codec, std::uint32_t keep, unsigned threads = 1);
  static PayloadFormat upload(const Graph& graph, const Recipe& recipe, unsigned threads = 1);
  static PayloadFormat download(const Graph& graph, const Recipe& recipe, unsigned threads = 1);

  std::size_t values() const;
  std::uint64_t max_bytes() const;

  // Fails with Cause::not_finite unless every value is within limits::value_magnitude.
  Result<Payload> encode(std::span<const float> values) const;

  // The whole of what makes bytes from outside a payload: size, hashes, format and range. Fails with Cause::damaged or
  // Cause::not_finite.
  Result<> check(const PayloadRef& ref, ByteView bytes) const;

  // These take only bytes that `encode` made or `check` passed.
  void add_to(ByteView bytes, float sign, std::span<float> values) const;
  void accumulate(ByteView bytes, float scale, std::span<Fixed> sum) const;

 private:
  CodecKind codec_of(const Slice& slice) const;
  std::size_t head_bytes() const;
  std::optional<std::vector<ByteView>> split(ByteView bytes) const;
  std::vector<ByteView> split_checked(ByteView bytes) const;

  Slices slices_;
  CodecKind codec_;
  std::uint32_t keep_;
  unsigned threads_;
};

}  // namespace potluck
