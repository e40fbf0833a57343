#include "client/shard_shelf.h"

namespace potluck {

ShardShelf::ShardShelf(fs::path folder, std::uint64_t limit_bytes)
    : folder_(std::move(folder)), limit_bytes_(limit_bytes) {
  std::multimap<fs::file_time_type, Item> found;
  for (const auto& path : list_folder(folder_)) {
    std::error_code code;
    const auto bytes = fs::file_size(path, code);
    const auto hash = BlobHash::parse(path.filename().string());
    if (hash && !code && bytes <= limit_bytes_) {
      found.emplace(fs::last_write_time(path, code), Item{.hash = *hash, .bytes = bytes});
    } else {
      remove_quietly(path);
    }
  }
  for (const auto& [used, item] : found) add(item);
}

bool ShardShelf::make_room(const BlobHash& hash, std::uint64_t bytes) {
  if (bytes > limit_bytes_) return false;
  take_out(hash);
  add({.hash = hash, .bytes = bytes});
  // The file's time keeps the order for the next run.
  std::error_code absent;
  fs::last_write_time(path_of(hash), fs::file_time_type::clock::now(), absent);
  return true;
}

void ShardShelf::add(const Item& item) {
  while (bytes_ + item.bytes > limit_bytes_) {
    const auto oldest = oldest_first_.front().hash;
    remove_quietly(path_of(oldest));
    take_out(oldest);
  }
  items_[item.hash] = oldest_first_.insert(oldest_first_.end(), item);
  bytes_ += item.bytes;
}

void ShardShelf::take_out(const BlobHash& hash) {
  const auto found = items_.extract(hash);
  if (!found) return;
  bytes_ -= found.mapped()->bytes;
  oldest_first_.erase(found.mapped());
}

}  // namespace potluck
