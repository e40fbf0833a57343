// A folder of data blobs that stays within a limit. Those that were used longest ago go first.
#pragma once

#include <list>
#include <map>

#include "base/files.h"
#include "base/ids.h"

namespace potluck {

// For one thread at a time.
class ShardShelf {
 public:
  // Takes over what is in the folder, as far as the limit allows.
  ShardShelf(fs::path folder, std::uint64_t limit_bytes);

  fs::path path_of(const BlobHash& hash) const { return folder_ / hash.hex(); }

  // Marks a blob as just used, and deletes others until it fits. False if it is over the limit by itself.
  bool make_room(const BlobHash& hash, std::uint64_t bytes);

 private:
  struct Item {
    BlobHash hash;
    std::uint64_t bytes = 0;
  };

  void add(const Item& item);
  void take_out(const BlobHash& hash);

  fs::path folder_;
  std::uint64_t limit_bytes_;
  std::uint64_t bytes_ = 0;
  std::list<Item> oldest_first_;
  std::map<BlobHash, std::list<Item>::iterator> items_;
};

}  // namespace potluck
