#include "inputs.h"

#include <zlib.h>
#include <zstd.h>

#include <cstdlib>

namespace potluck::fuzz {
namespace {

constexpr std::string_view between_parts = "\x1E\x1F\x1E";

class ScratchFolder {
 public:
  ScratchFolder() : path_((fs::temp_directory_path() / "potluck-fuzz-XXXXXX").string()) {
    require(::mkdtemp(path_.data()) != nullptr, "a scratch folder can be made");
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  fs::path path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace

Bytes joined(std::initializer_list<std::string_view> parts) {
  std::string all;
  for (const auto part : parts) all.append(between_parts).append(part);
  return copy_of(bytes_of(all).subspan(between_parts.size()));
}

std::string_view take_part(ByteView& bytes) {
  const auto part = text_of(bytes).substr(0, text_of(bytes).find(between_parts));
  bytes = bytes.subspan(std::min(bytes.size(), part.size() + between_parts.size()));
  return part;
}

fs::path fresh_folder() {
  static const ScratchFolder folder;
  for (const auto& file : list_folder(folder.path())) remove_quietly(file);
  return folder.path();
}

fs::path written(const fs::path& file, std::string_view text) {
  required(write_file(file, bytes_of(text), {.durable = false}), "a scratch file can be written");
  return file;
}

std::string as_gzip(std::string_view text) {
  const auto path = fresh_folder() / "packed.gz";
  auto* const file = gzopen(path.c_str(), "wb");
  gzwrite(file, text.data(), static_cast<unsigned>(text.size()));
  require(gzclose(file) == Z_OK, "gzip packs a seed");
  return std::string(text_of(required(read_file(path, UINT32_MAX), "a scratch file can be read")));
}

std::string as_zstd(std::string_view text) {
  std::string packed(ZSTD_compressBound(text.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), text.data(), text.size(), 1));
  return packed;
}

}  // namespace potluck::fuzz
