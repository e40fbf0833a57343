#include "base/keys.h"

#include <sodium.h>

#include "base/files.h"
#include "base/text.h"

namespace potluck {
namespace {

constexpr std::string_view key_prefix = "potluck-secret-key-1 ";
constexpr std::uint64_t key_file_bytes = 4096;

void start_sodium() {
  static const int started = sodium_init();
  INVARIANT(started >= 0, "libsodium returned {}", started);
}

}  // namespace

SecretKey::SecretKey(const KeySeed& seed) {
  start_sodium();
  crypto_sign_seed_keypair(public_.data(), secret_.data(), seed.bytes.data());
}

Result<SecretKey> SecretKey::load(const std::filesystem::path& file) {
  const auto text = TRY(read_text(file, key_file_bytes));
  const auto line = trimmed(text);
  const auto seed = line.starts_with(key_prefix) ? KeySeed::parse(line.substr(key_prefix.size())) : std::nullopt;
  if (!seed) return fail(Cause::input, "{} is not a Potluck key. Restore it from a backup.", file.string());
  return SecretKey(*seed);
}

Result<SecretKey> SecretKey::load_or_create(const std::filesystem::path& file) {
  if (!path_exists(file)) {
    TRY(make_folder(file.parent_path()));
    const auto text = std::format("{}{}\n", key_prefix, unpredictable<KeySeed>().hex());
    TRY(write_file(file, bytes_of(text), {.secret = true, .replace = false}));
  }
  return load(file);
}

Signature SecretKey::sign(ByteView message) const {
  Signature signature;
  crypto_sign_detached(signature.bytes.data(), nullptr, message.data(), message.size(), secret_.data());
  return signature;
}

bool signature_holds(const std::array<std::uint8_t, 32>& public_key, ByteView message, const Signature& signature) {
  start_sodium();
  return crypto_sign_verify_detached(signature.bytes.data(), message.data(), message.size(), public_key.data()) == 0;
}

void fill_unpredictably(std::span<std::uint8_t> bytes) {
  start_sodium();
  randombytes_buf(bytes.data(), bytes.size());
}

}  // namespace potluck
