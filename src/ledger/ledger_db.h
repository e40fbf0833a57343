// The ledger's tables. Nothing else knows their SQL.
#pragma once

#include "ledger/jobs.h"
#include "store/database.h"

namespace potluck {

// A contribution that is `scattered` lies with peers, until an audit or a heal recalls it.
enum class BlobKind : std::uint8_t { sum = 0, data, checkpoint, step, contribution, draft, brief, scattered };

// A blob that volunteers may fetch; if it is a draft, only trusted ones.
// It is pruned once the oldest checkpoint kept is later than `needed_until`.
struct BlobListing {
  BlobKind kind = BlobKind::data;
  RoundIndex needed_until{limits::rounds};
};

class LedgerDb {
 public:
  static Result<LedgerDb> open(const fs::path& path, Database::Mode mode);

  Result<> transaction(const std::function<Result<>()>& body) { return database_.transaction(body); }

  Result<> append(const Entry& entry, std::string_view details);
  Result<std::vector<Entry>> entries(EntryIndex from, std::uint64_t count);
  Result<std::string> details(EntryIndex index);
  Result<std::vector<Entry>> entries_of(EntryKind kind);

  // The open round's contributions. Each is acknowledged, and not yet in an entry.
  Result<> add_pending(const Submission& submission);
  Result<> remove_pending(std::uint32_t slot);
  Result<std::vector<Signed>> pending();

  Result<> list_blob(const BlobHash& hash, const BlobListing& listing);
  Result<std::optional<BlobListing>> find_blob(const BlobHash& hash);

  // Yields the blobs that are now off the list.
  Result<std::vector<BlobHash>> prune(RoundIndex oldest);
  Result<std::vector<BlobHash>> drop_blobs(BlobKind kind);  // drafts or briefs
  // All but those two kinds and the scattered; and those that a hub which starts from a checkpoint of `round` can do
  // without.
  Result<std::vector<BlobHash>> lasting_blobs();
  Result<std::vector<BlobHash>> blobs_before(RoundIndex round);
  Result<RoundIndex> oldest_round();

  // No pruning takes the pieces of the last `keep` releases.
  Result<> add_release(std::uint64_t number, std::span<const BlobHash> pieces, std::uint64_t keep);

  // Credit is a running total of what the ledger holds. Names are only here, so that they can be erased.
  Result<> set_name(const VolunteerKey& key, std::string_view name, std::string_view team);
  Result<> erase_name(const VolunteerKey& key);
  Result<> add_credit(const VolunteerKey& key, std::uint64_t tokens, RoundIndex round);
  Result<std::map<VolunteerKey, Contributor>> contributors();

  // For a backbone, whose latest entries the owner may disown. Their credit and releases go first.
  Result<> remove_credit(const VolunteerKey& key, std::uint64_t tokens);
  Result<> remove_release(std::uint64_t number);
  Result<> remove_entries(EntryIndex from);

  // So that what was erased is in no file, unless a reader is in the way, in which case later writes cover it.
  void empty_log();

  // Writes and commits, without changing anything.
  Result<> probe();

 private:
  explicit LedgerDb(Database database) : database_(std::move(database)) {}

  Result<std::vector<BlobHash>> hashes(const char* sql, std::uint64_t value);

  Database database_;
};

}  // namespace potluck
