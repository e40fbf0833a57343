// A file's bytes from start to end, unpacked if it is gzip or zstd.
#pragma once

#include <memory>

#include "base/files.h"

namespace potluck {

class ByteStream {
 public:
  // Packing is known by the file's first bytes, not by its name. Other archives, PDF, Office files and Git LFS pointers
  // are refused by name.
  static Result<std::unique_ptr<ByteStream>> open(const fs::path& path);
  virtual ~ByteStream() = default;

  // Fills `into`, unless the file ends first. Yields how many bytes it gave.
  virtual Result<std::size_t> read(std::span<std::uint8_t> into) = 0;

  // Of the file as it lies on the disk, for a progress bar.
  virtual std::uint64_t bytes_read() const = 0;
};

}  // namespace potluck
