// Encoded data in the order of the owner's files, kept in checked frames so that a later process goes on from the last
// whole one. A frame is its size (8), the count of items so far (8), its items, and the hash of those three. An empty
// frame ends the spool.
#pragma once

#include "data/growing_file.h"

namespace potluck {

class Spool {
 public:
  // Keeps the frames up to the first that is damaged. `report` hears how far the check is, and may stop it.
  static Result<Spool> open(const fs::path& path, const std::function<Result<>(double share)>& report);

  bool finished() const { return finished_; }
  std::uint64_t items() const { return items_; }
  std::uint64_t bytes() const { return bytes_; }  // of the items

  Result<> add(ByteView item);
  Result<> finish();

 private:
  friend class SpoolReader;

  explicit Spool(GrowingFile file) : file_(std::move(file)) {}
  Result<> write_frame();

  GrowingFile file_;
  Bytes pending_;
  std::uint64_t items_ = 0;
  std::uint64_t bytes_ = 0;
  bool finished_ = false;
};

// Reads a finished spool's items as one run of bytes.
class SpoolReader {
 public:
  explicit SpoolReader(Spool& spool) : spool_(spool) {}

  // The bytes last until the next call.
  Result<ByteView> peek(std::size_t count);
  Result<ByteView> take(std::size_t count);

  bool ended() const { return taken_ == spool_.bytes(); }
  double share() const { return static_cast<double>(taken_) / static_cast<double>(spool_.bytes() + 1); }

 private:
  Spool& spool_;
  std::uint64_t next_frame_ = 0;
  std::uint64_t taken_ = 0;
  Bytes buffer_;
  std::size_t at_ = 0;
};

}  // namespace potluck
