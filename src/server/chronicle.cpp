#include "server/chronicle.h"

#include "base/json.h"

namespace potluck {
namespace {

constexpr const char* chronicle_schema = R"(
  CREATE TABLE totals (json TEXT NOT NULL);
  CREATE TABLE rounds (round INTEGER PRIMARY KEY, date REAL, tokens INTEGER, volunteers INTEGER, training_loss REAL);
  CREATE TABLE evaluations (
    number INTEGER PRIMARY KEY, round INTEGER UNIQUE, entry INTEGER, date REAL, loss REAL, accuracy REAL);
  CREATE TABLE events (number INTEGER PRIMARY KEY, round INTEGER, date INTEGER, kind TEXT, text TEXT, notable INTEGER);
  CREATE INDEX notable_events ON events (number) WHERE notable = 1;
  CREATE TABLE work (day INTEGER, key BLOB, tokens INTEGER, PRIMARY KEY (day, key)) WITHOUT ROWID;
  CREATE TABLE heals (entry INTEGER PRIMARY KEY, first_round INTEGER);
)";

Result<Database> open_to_write(const fs::path& path) {
  auto database = TRY(Database::open_format(path, std::array{chronicle_schema}));
  // What a crash loses is read from the ledger again.
  TRY(database.run_script("PRAGMA synchronous = NORMAL"));
  return database;
}

std::uint64_t stride_for(std::uint64_t count, std::uint64_t most) {
  return std::max<std::uint64_t>((count + most - 1) / most, 1);
}

EvaluationPoint evaluation_of(const Row& row) {
  return {row.number(0), {row.number(1)}, row.real(2).value_or(0), row.real(3), row.real(4)};
}

}  // namespace

Result<Chronicle> Chronicle::open(const fs::path& path, Database::Mode mode) {
  if (mode == Database::Mode::read) return Chronicle(TRY(Database::open(path, mode)));
  auto database = open_to_write(path);
  if (database || database.error().cause == Cause::disk) return Chronicle(TRY(std::move(database)));
  for (const char* ending : {"", "-wal", "-shm"}) remove_quietly(path.string() + ending);
  return Chronicle(TRY(open_to_write(path)));
}

Result<Totals> Chronicle::totals() {
  Result<Totals> totals;
  TRY(database_.run("SELECT json FROM totals", {},
                    [&](const Row& row) { totals = parse_record<Totals>(row.text(0), "totals"); }));
  return totals;
}

Result<std::vector<RoundPoint>> Chronicle::rounds(std::uint64_t most) {
  const auto count = TRY(totals()).rounds;
  std::vector<RoundPoint> points;
  TRY(database_.run(
      "WITH RECURSIVE chosen(n) AS (VALUES (1) UNION ALL SELECT n + ?1 FROM chosen WHERE n + ?1 < ?2) "
      "SELECT * FROM rounds WHERE round IN (SELECT n FROM chosen UNION SELECT ?2) ORDER BY round",
      {stride_for(count, most), count}, [&](const Row& row) {
        points.push_back({row.number(0), row.real(1).value_or(0), row.number(2), row.number(3), row.real(4)});
      }));
  return points;
}

Result<std::vector<EvaluationPoint>> Chronicle::evaluations(std::uint64_t most) {
  const auto count = TRY(totals()).evaluations;
  std::vector<EvaluationPoint> points;
  TRY(
      database_.run("WITH RECURSIVE chosen(n) AS (VALUES (1) UNION ALL SELECT n + ?1 FROM chosen WHERE n + ?1 < ?2) "
                    "SELECT round, entry, date, loss, accuracy FROM evaluations "
                    "WHERE number IN (SELECT n FROM chosen UNION SELECT ?2) ORDER BY number",
                    {stride_for(count, most), count}, [&](const Row& row) { points.push_back(evaluation_of(row)); }));
  return points;
}

Result<std::optional<EvaluationPoint>> Chronicle::evaluation_at(RoundIndex round) {
  std::optional<EvaluationPoint> found;
  TRY(database_.run("SELECT round, entry, date, loss, accuracy FROM evaluations WHERE round = ?", {round.value},
                    [&](const Row& row) { found = evaluation_of(row); }));
  return found;
}

Result<std::vector<Event>> Chronicle::events(std::uint64_t before, bool notable, std::uint64_t most) {
  std::vector<Event> events;
  TRY(database_.run(notable ? "SELECT * FROM events WHERE notable = 1 AND number < ? ORDER BY number DESC LIMIT ?"
                            : "SELECT * FROM events WHERE number < ? ORDER BY number DESC LIMIT ?",
                    {std::min<std::uint64_t>(before, INT64_MAX), most}, [&](const Row& row) {
                      events.push_back({row.number(0), row.number(1), row.number(2), row.text(3), row.text(4)});
                    }));
  return events;
}

Result<std::map<VolunteerKey, std::uint64_t>> Chronicle::work_since(std::uint64_t day) {
  std::map<VolunteerKey, std::uint64_t> work;
  TRY(database_.run("SELECT key, tokens FROM work WHERE day >= ?", {day},
                    [&](const Row& row) { work[row.as<VolunteerKey>(0)] += row.number(1); }));
  return work;
}

Result<std::uint64_t> Chronicle::work_on(std::uint64_t day, const VolunteerKey& key) {
  std::uint64_t tokens = 0;
  TRY(database_.run("SELECT tokens FROM work WHERE day = ? AND key = ?", {day, ByteView(key.bytes)},
                    [&](const Row& row) { tokens = row.number(0); }));
  return tokens;
}

Result<bool> Chronicle::is_tainted(const Release& release) {
  bool tainted = false;
  TRY(database_.run("SELECT 1 FROM heals WHERE entry > ? AND first_round <= ? LIMIT 1",
                    {release.entry.value, release.round.value}, [&](const Row&) { tainted = true; }));
  return tainted;
}

}  // namespace potluck
