#include "client/held_keys.h"

#include <ranges>

#include "base/process.h"

namespace potluck {

Result<SecretKey> volunteer_key(const Home& home) {
  if (const auto text = environment("POTLUCK_KEY")) return SecretKey::parse(*text, "POTLUCK_KEY");
  return SecretKey::load_or_create(home.data / "volunteer.key");
}

Result<std::vector<SecretKey>> owner_keys(const Home& home) {
  std::vector<SecretKey> keys;
  for (const auto& file : std::views::reverse(list_folder(home.data))) {
    if (file.filename().string().starts_with("owner") && file.extension() == ".key") {
      keys.push_back(TRY(SecretKey::load(file)));
    }
  }
  return keys;
}

Result<fs::path> add_owner_key(const Home& home, const SecretKey& key) {
  auto file = home.data / format_text("owner-{}.key", key.public_key<OwnerKey>().brief());
  TRY(make_folder(home.data));
  TRY(write_file(file, bytes_of(key.text()), {.secret = true}));
  return file;
}

Result<fs::path> adopt_owner_key(const Home& home, const SecretKey& key) {
  auto file = home.owner_key();
  if (path_exists(file)) TRY(add_owner_key(home, TRY(SecretKey::load(file))));
  TRY(rename_durably(TRY(add_owner_key(home, key)), file));
  return file;
}

}  // namespace potluck
