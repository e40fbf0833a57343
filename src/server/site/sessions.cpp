#include "server/site/sessions.h"

#include "base/hash.h"
#include "protocol/amendments.h"

namespace potluck {
namespace {

constexpr std::uint64_t most_sessions = 100'000;

// A row outlasts its session, so that a link that has been used cannot sign in again while its grants are fresh.
constexpr const char* sessions_schema = R"(
  CREATE TABLE sessions (
    number INTEGER PRIMARY KEY, delegate BLOB NOT NULL UNIQUE, date INTEGER NOT NULL, grants BLOB NOT NULL,
    ticket BLOB UNIQUE, token BLOB UNIQUE);
)";

}  // namespace

Result<Sessions> Sessions::open(const fs::path& path, const HubKey& site) {
  return Sessions(TRY(Database::open_format(path, std::array{sessions_schema})), site);
}

Result<Sessions::Secret> Sessions::issue_ticket(const Session& session, std::uint64_t date) {
  Bytes grants;
  for (const auto& envelope : session.grants) {
    const auto grant = Grant::read(envelope);
    if (!grant || grant->site != site_ || grant->delegate != session.delegate ||
        envelope.text.size() > limits::note_bytes) {
      return fail(Cause::input, "a grant is not signed for this hub and this delegate.");
    }
    if (grant->expires > date + Grant::seconds || grant->expires + ticket_seconds < date + Grant::seconds) {
      return fail(Cause::input, "a grant is not fresh. Run `potluck login` again.");
    }
    append(grants, envelope.encode());
  }
  const auto ticket = unpredictable<Secret>();
  const auto hash = hash_of(ticket.bytes);
  std::optional<std::uint64_t> number;
  TRY(database_.run("INSERT OR IGNORE INTO sessions VALUES (NULL, ?, ?, ?, ?, NULL) RETURNING number",
                    {ByteView(session.delegate.bytes), date, ByteView(grants), ByteView(hash.bytes)},
                    [&](const Row& row) { number = row.number(0); }));
  if (!number) return fail(Cause::input, "that delegate has signed in before. Run `potluck login` again.");
  if (*number > most_sessions) TRY(database_.run("DELETE FROM sessions WHERE number <= ?", {*number - most_sessions}));
  return ticket;
}

Result<Sessions::Secret> Sessions::redeem(const Secret& ticket, std::uint64_t date) {
  const auto token = unpredictable<Secret>();
  const std::array hashes{hash_of(token.bytes), hash_of(ticket.bytes)};
  bool found = false;
  TRY(database_.run("UPDATE sessions SET token = ?, ticket = NULL WHERE ticket = ? AND date + ? >= ? RETURNING number",
                    {ByteView(hashes[0].bytes), ByteView(hashes[1].bytes), ticket_seconds, date},
                    [&](const Row&) { found = true; }));
  if (found) return token;
  return fail(Cause::input, "that link has been used, or is over ten minutes old. Run `potluck login` again.");
}

Result<std::optional<Session>> Sessions::find(const Secret& token, std::uint64_t date) {
  const auto hash = hash_of(token.bytes);
  std::optional<Session> found;
  // It ends before its grants do, so no order is ever recorded under one that has expired.
  TRY(database_.run("SELECT delegate, grants FROM sessions WHERE token = ? AND date + ? > ?",
                    {ByteView(hash.bytes), Grant::seconds - 2 * ticket_seconds, date}, [&](const Row& row) {
                      if (auto grants = read_envelopes(row.bytes(1)))
                        found = {row.as<VolunteerKey>(0), std::move(*grants)};
                    }));
  return found;
}

Result<> Sessions::end_all_of(const VolunteerKey& key) {
  return database_.run("UPDATE sessions SET token = NULL, ticket = NULL WHERE instr(grants, ?) > 0",
                       {ByteView(key.bytes)});
}

Result<> Sessions::end(const VolunteerKey& delegate) {
  return database_.run("UPDATE sessions SET token = NULL WHERE delegate = ?", {ByteView(delegate.bytes)});
}

}  // namespace potluck
