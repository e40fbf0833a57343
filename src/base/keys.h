// Ed25519 keys.
#pragma once

#include <filesystem>

#include "base/error.h"
#include "base/ids.h"

namespace potluck {

using KeySeed = FixedBytes<struct KeySeedTag, 32>;

class SecretKey {
 public:
  explicit SecretKey(const KeySeed& seed);

  static Result<SecretKey> load(const std::filesystem::path& file);

  // Processes that race to create the file all end up with the same key.
  static Result<SecretKey> load_or_create(const std::filesystem::path& file);

  template <class PublicKey>
  PublicKey public_key() const {
    return {public_};
  }

  Signature sign(ByteView message) const;

 private:
  std::array<std::uint8_t, 32> public_{};
  std::array<std::uint8_t, 64> secret_{};
};

bool signature_holds(const std::array<std::uint8_t, 32>& public_key, ByteView message, const Signature& signature);

void fill_unpredictably(std::span<std::uint8_t> bytes);

template <class Id>
Id unpredictable() {
  Id id;
  fill_unpredictably(id.bytes);
  return id;
}

}  // namespace potluck
