// The pieces that a peer has fetched and can give. When they outgrow their room, those longest unused go.
#pragma once

#include <list>
#include <map>
#include <mutex>

#include "base/files.h"
#include "base/hash.h"

namespace potluck {

// For any thread. It takes up what an earlier run left in the folder.
class PieceStore {
 public:
  PieceStore(fs::path folder, std::uint64_t room_bytes);

  std::uint64_t room_bytes() const { return room_bytes_; }
  // Which counts as a use.
  bool has(const BlobHash& piece);
  // Checked, so that a bad disk does not get this peer dropped.
  Result<Bytes> get(const BlobHash& piece);
  Result<> put(const BlobHash& piece, ByteView bytes);

 private:
  using Uses = std::list<std::pair<BlobHash, std::uint64_t>>;  // with their sizes; the latest last

  void add(const BlobHash& piece, std::uint64_t bytes);
  void forget(BlobHash piece);

  fs::path folder_;
  std::uint64_t room_bytes_;
  std::mutex mutex_;
  Uses uses_;
  std::map<BlobHash, Uses::iterator> places_;
  std::uint64_t bytes_ = 0;
};

}  // namespace potluck
