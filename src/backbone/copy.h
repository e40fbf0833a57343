// A backbone's copy of a campaign, laid out as a hub's folder for it. Nothing gets in unchecked, and after a crash
// `open` finds out what is whole. One thread writes; `annals` and `hold_still` are for any.
#pragma once

#include <mutex>
#include <stop_token>

#include "backbone/annals.h"
#include "server/chronicle.h"

namespace potluck {

// With what its header commits to.
struct FullEntry {
  Entry entry;
  std::string details;
};

// Where lacking blobs come from. Without a source, only those that are here count.
struct Supply {
  BlobSource* blobs = nullptr;
  BlobSource* held_out = nullptr;
  std::function<void(std::span<const BlobHash>, std::uint64_t max_bytes)> prefetch;
  std::stop_token stop;
};

class Copy {
 public:
  // The older one is for downloads that are under way.
  static constexpr std::size_t kept_checkpoints = 2;

  // With an empty ledger.
  static Result<> create(const fs::path& path, const Campaign& founding);
  static bool exists(const fs::path& path) { return path_exists(path / "manifest.json"); }

  // `key` would be its key as a hub. It checks every blob that it needs, which takes a while.
  static Result<std::unique_ptr<Copy>> open(const fs::path& path, const SecretKey& key, const std::stop_token& stop);

  Copy(fs::path path, LedgerDb ledger, Chronicle chronicle, std::stop_token stop);

  std::shared_ptr<const Annals> annals() const;
  LedgerDb& ledger() { return ledger_; }

  // The present annals with this amendment, whose manifest comes from `blobs`.
  Result<Annals> amended(const FullEntry& record, BlobSource& blobs);

  // Fetches all that `annals` lacks, as far as it can, and notes that there. copy_blobs.cpp has it.
  Result<> stock(Annals& annals, const Supply& supply);

  // `next` are the present annals with the records.
  Result<> commit(std::span<const FullEntry> records, const Annals& next);

  // Drops the entries from there on, and their credit.
  Result<> cut(EntryIndex from);

  // If `decide` succeeds, the annals that it saw stay, and all changes fail with Cause::cancelled.
  Result<> hold_still(const std::function<Result<>(const Annals&)>& decide);

  // Makes it a hub's, with the owner's term. After a crash, the same call finishes the job.
  Result<> start_term(const Entry& term);

 private:
  Result<Annals> read_annals(std::shared_ptr<const CampaignFolder> folder);
  Result<std::shared_ptr<const Annals>> reread();
  Result<> write_chronicle(const Annals& annals);

  // copy_blobs.cpp
  Result<> stock_data(Annals& annals, const Supply& supply);
  Result<> stock_held_out(Annals& annals, const Supply& supply) const;
  Result<> stock_checkpoints(Annals& annals, const Supply& supply);
  Result<> stock_steps(Annals& annals, const Supply& supply);
  Result<> stock_release(const Annals& annals, const Release& release, const Supply& supply);
  Result<> list_blobs(std::span<const BlobHash> hashes, const BlobListing& listing);
  Result<> prune(RoundIndex oldest);
  void sweep();

  fs::path path_;
  LedgerDb ledger_;
  Chronicle chronicle_;
  FolderBlobs blobs_;
  std::stop_token stop_;
  std::optional<Entry> unfinished_;  // a checkpoint that may have left pieces which are on no list
  bool swept_ = false;               // since it was opened
  mutable std::mutex mutex_;
  std::shared_ptr<const Annals> annals_;
  bool still_ = false;
};

}  // namespace potluck
