// What a volunteer keeps of a campaign between runs. All of it is checked when read, and losing it costs only
// downloads, so a write that fails is reported once and work goes on.
#pragma once

#include <atomic>
#include <set>

#include "base/files.h"
#include "client/remote.h"
#include "client/shard_shelf.h"

namespace potluck {

class Cache {
 public:
  // Takes the first of the campaign's folders that no other process holds. The data in it stays within the limit.
  static Result<std::unique_ptr<Cache>> open(const Home& home, const CampaignId& campaign,
                                             std::uint64_t data_limit_bytes);
  Cache(fs::path folder, Descriptor lock, std::uint64_t data_limit_bytes)
      : folder_(std::move(folder)), lock_(std::move(lock)), shelf_(folder_ / "data", data_limit_bytes) {}

  const fs::path& folder() const { return folder_; }

  // The same after a restart, so that the hub hands back the unit that was under way.
  ProcessId process() const;

  // One page of it, as the whole grows with every round.
  std::vector<Entry> read_ledger(EntryIndex from) const;
  void save_entries(std::span<const Entry> entries);
  bool forget_ledger() const;

  bool has_weights() const { return path_exists(folder_ / "weights"); }

  // Yields their hash, by which the ledger tells whether they are of any use.
  std::optional<BlobHash> load_weights(const Slices& slices, std::span<float> weights) const;
  void save_weights(std::span<const float> weights);

  // From now on these blobs are data, which stays until its room is needed. All others stay until `clear_blobs`.
  void keep_as_data(std::span<const BlobHash> blobs) { data_.insert(blobs.begin(), blobs.end()); }

  // Fetches what is not here yet, and keeps it as it comes.
  Result<Bytes> fetch_blob(Remote& remote, const BlobHash& hash, std::uint64_t max_bytes);
  void forget_blob(const BlobHash& hash) const { remove_quietly(blob_path(hash)); }
  void clear_blobs() const;

 private:
  fs::path blob_path(const BlobHash& hash) const {
    return data_.contains(hash) ? shelf_.path_of(hash) : folder_ / "blobs" / hash.hex();
  }
  void write_at(const fs::path& path, std::uint64_t offset, ByteView bytes);
  void report(std::string_view problem);

  fs::path folder_;
  Descriptor lock_;
  std::set<BlobHash> data_;
  ShardShelf shelf_;
  std::atomic_flag reported_;
};

class CachedBlobs final : public BlobSource {
 public:
  CachedBlobs(Cache& cache, Remote& remote) : cache_(cache), remote_(remote) {}

 protected:
  Result<Bytes> read(const BlobHash& hash, std::uint64_t max_bytes) override {
    return cache_.fetch_blob(remote_, hash, max_bytes);
  }
  void handle_damaged(const BlobHash& hash) override { cache_.forget_blob(hash); }

 private:
  Cache& cache_;
  Remote& remote_;
};

}  // namespace potluck
