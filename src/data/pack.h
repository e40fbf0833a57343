// Many blobs and a note in one file, which is whole or absent. The blobs come first. Then an index has their count (8),
// each one's hash and size (8), and the note. Last are the index's size (8) and hash.
#pragma once

#include <map>
#include <memory>

#include "base/hash.h"
#include "data/growing_file.h"

namespace potluck {

// Any thread may read it, even after its file is deleted.
class Pack final : public BlobSource {
 public:
  // Null if the file is absent, or its index is damaged.
  static std::unique_ptr<Pack> open(const fs::path& path);
  explicit Pack(OpenFile file) : file_(std::move(file)) {}

  const std::string& note() const { return note_; }

  // Whether every blob has its hash. A pack that is too large to check quickly is taken on trust.
  bool intact();

 protected:
  Result<Bytes> read(const BlobHash& hash, std::uint64_t max_bytes) override;

  // The file goes, so that the next preparation makes it again.
  void handle_damaged(const BlobHash& hash) override;

 private:
  struct Place {
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
  };

  OpenFile file_;
  std::map<BlobHash, Place> places_;
  std::string note_;
};

class PackWriter final : public BlobSink {
 public:
  // One process at a time writes to a path.
  static Result<std::unique_ptr<PackWriter>> create(const fs::path& path);
  PackWriter(fs::path path, GrowingFile file) : path_(std::move(path)), file_(std::move(file)) {}
  PackWriter(const PackWriter&) = delete;
  PackWriter& operator=(const PackWriter&) = delete;
  ~PackWriter() override;

  Result<BlobHash> put(ByteView bytes) override;
  Result<std::unique_ptr<Pack>> finish(std::string_view note);

 private:
  fs::path path_;
  GrowingFile file_;
  std::uint64_t count_ = 0;
  Bytes entries_;
};

}  // namespace potluck
