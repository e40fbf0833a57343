#include "mesh/digest.h"

#include <sodium.h>

namespace potluck {
namespace {

// OpenSSL's is faster, but keeps its state to itself.
using HashState = crypto_hash_sha256_state;
static_assert(sizeof(HashState) == 104 && offsetof(HashState, count) == 32, "its layout is part of the protocol");

Bytes bytes_from(const HashState& state) { return copy_of(bytes_of(std::span(&state, 1))); }

}  // namespace

Digest::Digest() {
  HashState state{};
  crypto_hash_sha256_init(&state);
  state_ = bytes_from(state);
}

Result<Digest> Digest::parse(std::string_view hex) {
  Digest digest;
  digest.state_ = from_hex(hex).value_or(Bytes());
  if (digest.state_.size() != sizeof(HashState)) return fail(Cause::damaged, "that is not the state of a hash");
  return digest;
}

void Digest::add(ByteView bytes) {
  auto state = ByteReader(state_).read<HashState>();
  crypto_hash_sha256_update(&state, bytes.data(), bytes.size());
  state_ = bytes_from(state);
}

BlobHash Digest::finish() const {
  auto state = ByteReader(state_).read<HashState>();
  BlobHash hash;
  crypto_hash_sha256_final(&state, hash.bytes.data());
  return hash;
}

}  // namespace potluck
