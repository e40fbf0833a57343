// A file that is written at its end, through a buffer, and read anywhere.
#pragma once

#include "base/files.h"

namespace potluck {

class GrowingFile {
 public:
  // For its owner's eyes only. What is there already stays.
  static Result<GrowingFile> open(const fs::path& path);

  // Empty, and gone with its process, however that ends.
  static Result<GrowingFile> scratch(const fs::path& folder);

  std::uint64_t size() const { return file_.size + buffer_.size(); }

  Result<> append(ByteView bytes);
  Result<> flush();
  Result<> sync();
  Result<> cut_to(std::uint64_t size);

  // Fills all of `into`, or fails.
  Result<> read_at(std::uint64_t offset, std::span<std::uint8_t> into);

  template <class T>
  Result<T> read_at(std::uint64_t offset) {
    T value{};
    TRY(read_at(offset, std::span(reinterpret_cast<std::uint8_t*>(&value), sizeof(value))));
    return value;
  }

 private:
  explicit GrowingFile(OpenFile file) : file_(std::move(file)) {}

  OpenFile file_;
  Bytes buffer_;
};

}  // namespace potluck
