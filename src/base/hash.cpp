#include "base/hash.h"

#include <openssl/evp.h>

namespace potluck {

std::array<std::uint8_t, 32> sha256(ByteView bytes) {
  std::array<std::uint8_t, 32> digest{};
  const int done = EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, EVP_sha256(), nullptr);
  INVARIANT(done == 1, "OpenSSL could not hash {} bytes", bytes.size());
  return digest;
}

Result<Bytes> BlobSource::get(const BlobHash& hash, std::uint64_t max_bytes) {
  auto bytes = read(hash, max_bytes);
  if (!bytes || hash_of(*bytes) == hash) return bytes;
  handle_damaged(hash);
  return fail(Cause::damaged, "blob {} does not match its hash, so it was not used", hash.brief());
}

}  // namespace potluck
