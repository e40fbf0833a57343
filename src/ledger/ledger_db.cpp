#include "ledger/ledger_db.h"

namespace potluck {
namespace {

static_assert(std::to_underlying(BlobKind::draft) == 5 && BlobKind::brief > BlobKind::draft, "list_blob spells it out");

constexpr const char* tables = R"(
  CREATE TABLE entries (position INTEGER PRIMARY KEY, header BLOB NOT NULL);
  CREATE TABLE details (position INTEGER PRIMARY KEY, json TEXT NOT NULL);
  CREATE TABLE pending (slot INTEGER PRIMARY KEY, envelope BLOB NOT NULL);
  CREATE TABLE blobs (hash BLOB PRIMARY KEY, kind INTEGER NOT NULL, needed_until INTEGER NOT NULL) WITHOUT ROWID;
  CREATE TABLE contributors (
    key BLOB PRIMARY KEY, name TEXT NOT NULL DEFAULT '', team TEXT NOT NULL DEFAULT '',
    units INTEGER NOT NULL DEFAULT 0, tokens INTEGER NOT NULL DEFAULT 0,
    first_round INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;
  CREATE TABLE released (hash BLOB NOT NULL, number INTEGER NOT NULL, PRIMARY KEY (hash, number)) WITHOUT ROWID;
  CREATE TABLE upkeep (oldest_round INTEGER NOT NULL, probes INTEGER NOT NULL);
  INSERT INTO upkeep VALUES (0, 0);
  )";

// Without these, pruning and each delegated step would read the list of all blobs.
constexpr const char* indexes = R"(
CREATE INDEX blobs_by_need ON blobs (needed_until);
CREATE INDEX passing_blobs ON blobs (kind) WHERE kind >= 5;
)";

// A script that a release has had never changes. A new format is one more at the end.
constexpr std::array formats{tables, indexes};

}  // namespace

Result<LedgerDb> LedgerDb::open(const fs::path& path, Database::Mode mode) {
  return LedgerDb(TRY(Database::open_format(path, formats, mode)));
}

Result<> LedgerDb::append(const Entry& entry, std::string_view details) {
  TRY(database_.run("INSERT INTO entries VALUES (?, ?)", {entry.index.value, entry.bytes()}));
  return database_.run("INSERT INTO details VALUES (?, ?)", {entry.index.value, details});
}

Result<std::vector<Entry>> LedgerDb::entries(EntryIndex from, std::uint64_t count) {
  std::vector<Entry> found;
  TRY(database_.run("SELECT header FROM entries WHERE position >= ? ORDER BY position LIMIT ?", {from.value, count},
                    [&](const Row& row) { found.push_back(row.as<Entry>(0)); }));
  return found;
}

Result<std::vector<Entry>> LedgerDb::entries_of(EntryKind kind) {
  std::vector<Entry> found;
  TRY(database_.run("SELECT header FROM entries WHERE substr(header, 5, 4) = ? ORDER BY position",
                    {bytes_of(std::span(&kind, 1))}, [&](const Row& row) { found.push_back(row.as<Entry>(0)); }));
  return found;
}

Result<std::string> LedgerDb::details(EntryIndex index) {
  Result<std::string> found = fail(Cause::missing, "the ledger has no entry {}", index.value);
  TRY(database_.run("SELECT json FROM details WHERE position = ?", {index.value},
                    [&](const Row& row) { found = row.text(0); }));
  return found;
}

Result<> LedgerDb::add_pending(const Submission& submission) {
  const auto envelope = submission.message.encode();
  return database_.run("INSERT OR REPLACE INTO pending VALUES (?, ?)",
                       {std::uint64_t{submission.unit().slot}, ByteView(envelope)});
}

Result<> LedgerDb::remove_pending(std::uint32_t slot) {
  return database_.run("DELETE FROM pending WHERE slot = ?", {std::uint64_t{slot}});
}

Result<std::vector<Signed>> LedgerDb::pending() {
  std::vector<Signed> found;
  TRY(database_.run("SELECT envelope FROM pending ORDER BY slot", {}, [&](const Row& row) {
    ByteReader reader(row.bytes(0));
    if (auto message = Signed::read(reader, limits::message_bytes)) found.push_back(std::move(*message));
  }));
  return found;
}

Result<> LedgerDb::list_blob(const BlobHash& hash, const BlobListing& listing) {
  return database_.run(
      "INSERT INTO blobs VALUES (?, ?, ?) "
      "ON CONFLICT DO UPDATE SET needed_until = max(needed_until, excluded.needed_until), "
      "kind = iif(kind >= 5, excluded.kind, kind)",
      {ByteView(hash.bytes), std::uint64_t{std::to_underlying(listing.kind)}, listing.needed_until.value});
}

Result<std::optional<BlobListing>> LedgerDb::find_blob(const BlobHash& hash) {
  std::optional<BlobListing> found;
  TRY(database_.run("SELECT kind, needed_until FROM blobs WHERE hash = ?", {ByteView(hash.bytes)}, [&](const Row& row) {
    found = {.kind = static_cast<BlobKind>(row.number(0)), .needed_until = {row.number(1)}};
  }));
  return found;
}

Result<std::vector<BlobHash>> LedgerDb::prune(RoundIndex oldest) {
  TRY(database_.run("UPDATE upkeep SET oldest_round = ?", {oldest.value}));
  return hashes("DELETE FROM blobs WHERE needed_until < ? AND hash NOT IN (SELECT hash FROM released) RETURNING hash",
                oldest.value);
}

Result<std::vector<BlobHash>> LedgerDb::hashes(const char* sql, std::uint64_t value) {
  std::vector<BlobHash> found;
  TRY(database_.run(sql, {value}, [&](const Row& row) { found.push_back(row.as<BlobHash>(0)); }));
  return found;
}

Result<std::vector<BlobHash>> LedgerDb::drop_blobs(BlobKind kind) {
  return hashes("DELETE FROM blobs WHERE kind >= 5 AND kind = ? RETURNING hash", std::to_underlying(kind));
}

Result<std::vector<BlobHash>> LedgerDb::lasting_blobs() {
  return hashes("SELECT hash FROM blobs WHERE kind < ?", std::to_underlying(BlobKind::draft));
}

Result<std::vector<BlobHash>> LedgerDb::blobs_before(RoundIndex round) {
  return hashes("SELECT hash FROM blobs WHERE needed_until < ? AND hash NOT IN (SELECT hash FROM released)",
                round.value);
}

Result<RoundIndex> LedgerDb::oldest_round() {
  RoundIndex oldest;
  TRY(database_.run("SELECT oldest_round FROM upkeep", {}, [&](const Row& row) { oldest = {row.number(0)}; }));
  return oldest;
}

Result<> LedgerDb::add_release(std::uint64_t number, std::span<const BlobHash> pieces, std::uint64_t keep) {
  for (const auto& hash : pieces)
    TRY(database_.run("INSERT OR IGNORE INTO released VALUES (?, ?)", {ByteView(hash.bytes), number}));
  return database_.run("DELETE FROM released WHERE number + ? <= ?", {keep, number});
}

Result<> LedgerDb::set_name(const VolunteerKey& key, std::string_view name, std::string_view team) {
  return database_.run(
      "INSERT INTO contributors (key, name, team) VALUES (?1, ?2, ?3) "
      "ON CONFLICT DO UPDATE SET name = iif(?2 = '', name, ?2), team = iif(?3 = '', team, ?3)",
      {ByteView(key.bytes), name, team});
}

Result<> LedgerDb::erase_name(const VolunteerKey& key) {
  return database_.run("UPDATE contributors SET name = '', team = '' WHERE key = ?", {ByteView(key.bytes)});
}

Result<> LedgerDb::add_credit(const VolunteerKey& key, std::uint64_t tokens, RoundIndex round) {
  return database_.run(
      "INSERT INTO contributors (key, units, tokens, first_round) VALUES (?1, 1, ?2, ?3) "
      "ON CONFLICT DO UPDATE SET units = units + 1, tokens = tokens + ?2, first_round = iif(units = 0, ?3, "
      "first_round)",
      {ByteView(key.bytes), tokens, round.value});
}

Result<std::map<VolunteerKey, Contributor>> LedgerDb::contributors() {
  std::map<VolunteerKey, Contributor> found;
  TRY(database_.run("SELECT key, name, team, units, tokens, first_round FROM contributors", {}, [&](const Row& row) {
    const auto key = row.as<VolunteerKey>(0);
    found[key] = {key, row.text(1), row.text(2), row.number(3), row.number(4), {row.number(5)}};
  }));
  return found;
}

Result<> LedgerDb::remove_credit(const VolunteerKey& key, std::uint64_t tokens) {
  TRY(database_.run("UPDATE contributors SET units = units - 1, tokens = tokens - ? WHERE key = ?",
                    {tokens, ByteView(key.bytes)}));
  return database_.run("DELETE FROM contributors WHERE key = ? AND units = 0", {ByteView(key.bytes)});
}

Result<> LedgerDb::remove_release(std::uint64_t number) {
  return database_.run("DELETE FROM released WHERE number = ?", {number});
}

Result<> LedgerDb::remove_entries(EntryIndex from) {
  TRY(database_.run("DELETE FROM details WHERE position >= ?", {from.value}));
  return database_.run("DELETE FROM entries WHERE position >= ?", {from.value});
}

void LedgerDb::empty_log() { std::ignore = database_.run("PRAGMA wal_checkpoint(TRUNCATE)"); }

Result<> LedgerDb::probe() { return database_.run("UPDATE upkeep SET probes = probes + 1"); }

}  // namespace potluck
