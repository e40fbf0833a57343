#include "backbone/follower.h"

#include "base/log.h"
#include "base/text.h"
#include "base/threads.h"
#include "client/moved_hub.h"
#include "client/volunteer_shell.h"

namespace potluck {
namespace {

// The wait doubles while there is no news.
constexpr Duration shortest_wait = std::chrono::milliseconds(500);
constexpr Duration longest_wait = std::chrono::seconds(5);
constexpr Duration peers_retry_time = std::chrono::minutes(1);
// Of details that wait for one transaction.
constexpr std::uint64_t batch_bytes = 4 * limits::MiB;
// A busy hub prunes what a pass is after now and then, which is not worth a line.
constexpr int telling_failures = 4;

std::unexpected<Error> rewritten() {
  return fail(Cause::failed,
              "the hub has rewritten the campaign's history: it lacks entries that it signed before, and the owner has "
              "signed no later term that disowns them");
}

// Whether the hub's entries from `fork` on lead to a term after the annals'. An owner's signature covers all before.
Result<> check_later_term(const Annals& annals, EntryIndex fork, EntryHash previous, Remote& remote) {
  auto terms = annals.terms;
  for (; !terms.empty() && terms.back().index >= fork; terms.pop_back()) {
    if (terms.back().new_owner()) return rewritten();  // or a key that was replaced could undo that
  }
  for (auto from = fork;;) {
    const auto page = read_entries(TRY(remote.ledger_page(from)));
    if (page.empty()) return rewritten();
    for (const auto& entry : page) {
      if (entry.previous != std::exchange(previous, entry.hash())) return rewritten();
      if (entry.kind == EntryKind::term) terms.push_back(entry);
      if (terms.size() <= annals.terms.size()) continue;
      const auto& founding = annals.folder->founding;
      return holders_of(founding.id, founding.manifest.owner, terms) ? Result<>() : rewritten();
    }
    from.value += page.size();
  }
}

}  // namespace

Result<> start_copy(const fs::path& path, const Link& link, const std::stop_token& stop) {
  TRY(await_campaign(link, stop));
  const auto founding = TRY(Remote(link, stop).founding());
  // Its members prove themselves to the hub's key, which a backbone lacks.
  if (founding.manifest.trust.is_private())
    return fail(Cause::input, "a private campaign can have no backbone. Its hub can make a `potluck backup`.");
  return Copy::create(path, founding);
}

void Follower::run(const std::stop_token& stop) {
  follow_moves(link_, stop);
  Remote remote(link_, stop);
  remote.use_scratch(copy_.annals()->folder->scratch_path());
  for (auto wait = shortest_wait; !stop.stop_requested();) {
    // With the hub gone, only they can find the next one.
    if (const auto annals = copy_.annals(); annals->chain.length() > 0) tend_peers(*annals, stop);
    const auto pass = catch_up(remote, stop);
    if (!pass && pass.error().cause == Cause::cancelled) return;
    const auto failure = pass ? std::string() : printable(pass.error().message);
    if (std::exchange(told_, failure) != failure && !pass)
      log_warning(failure + ". The copy stays as it is meanwhile.");
    if (pass == Pass::behind) continue;
    wait = pass == Pass::news ? shortest_wait : std::min(2 * wait, longest_wait);
    sleep_for(wait, stop);
  }
}

Result<Follower::Pass> Follower::catch_up(Remote& remote, const std::stop_token& stop) {
  const auto annals = copy_.annals();
  const auto& chain = annals->chain;
  const auto unheard = [this](const Error& error) {
    note_contact(error.message);
    return error;
  };
  // It asks for its own last entry too, to see that the hub still has it.
  auto entries = read_entries(TRY(remote.ledger_page(chain.head().index).transform_error(unheard)));
  const bool last = entries.size() < limits::entries_per_page;
  if (chain.length() > 0 && (entries.empty() || entries.front().hash() != chain.head().hash())) {
    TRY(follow_later_term(*annals, remote, stop).transform_error(unheard));
    return Pass::behind;
  }
  note_contact(std::nullopt);
  if (chain.length() > 0) entries.erase(entries.begin());
  if (!entries.empty() || failed_stocks_ > 0) TRY(take(entries, last, remote, stop));
  if (!last) return Pass::behind;
  return entries.empty() ? Pass::idle : Pass::news;
}

// The last entries wait for their blobs, so that whoever reads the copy's ledger finds those.
Result<> Follower::take(std::span<const Entry> entries, bool last, Remote& remote, const std::stop_token& stop) {
  auto next = std::make_unique<Annals>(*copy_.annals());
  std::vector<FullEntry> batch;
  std::uint64_t bytes = 0;
  const auto commit = [&] {
    bytes = 0;
    return copy_.commit(std::exchange(batch, {}), *next);
  };
  Result<> outcome;
  for (const auto& entry : entries) {
    const bool amends = next->chain.is_outdated_by(entry);
    if (amends || bytes > batch_bytes) TRY(commit());
    outcome = remote.details(entry.index).and_then([&](std::string details) -> Result<> {
      FullEntry record{entry, std::move(details)};
      if (amends) next = std::make_unique<Annals>(TRY(copy_.amended(record, remote)));
      if (!amends) TRY(next->add(record.entry, record.details));
      bytes += batch.emplace_back(std::move(record)).details.size();
      return {};
    });
    if (!outcome) break;
  }
  failed_stocks_ = std::max(failed_stocks_, outcome && last ? 0 : 1);
  if (outcome && last) stock(*next, remote, stop);
  TRY(commit());
  return outcome;
}

void Follower::stock(Annals& annals, Remote& remote, const std::stop_token& stop) {
  tend_peers(annals, stop);
  auto sealed_link = link_;
  sealed_link.sealed = true;
  Remote sealed(std::move(sealed_link), stop);
  Supply supply{.blobs = &remote, .stop = stop};
  if (annals.members.is_trusted(link_.keys.front().public_key<VolunteerKey>())) supply.held_out = &sealed;
  if (const auto links = peers()) {
    supply.prefetch = [&stop, links](auto blobs, auto max_bytes) { links->prefetch(blobs, max_bytes, stop); };
  }
  const auto newest = [&] { return annals.whole.empty() ? Entry() : annals.whole.back().entry; };
  const auto [before, had_held_out] = std::pair(newest(), annals.has_held_out);
  const auto stocked = copy_.stock(annals, supply);
  if (newest() != before) log_info(format_text("copied the checkpoint of round {}", newest().round.value));
  if (annals.has_held_out && !had_held_out) log_info("copied the held-out data");
  failed_stocks_ = stocked ? 0 : std::min(failed_stocks_, telling_failures) + 1;
  if (failed_stocks_ == telling_failures)
    log_warning(printable(format_text("the copy is not whole: {}. It goes on trying.", stocked.error().message)));
}

// The first entry that the hub does not share.
Result<EntryIndex> Follower::find_fork(std::uint64_t length, Remote& remote) {
  for (EntryIndex from{length}; from.value > 0;) {
    from.value -= std::min(from.value, limits::entries_per_page);
    const auto theirs = read_entries(TRY(remote.ledger_page(from)));
    const auto ours = TRY(copy_.ledger().entries(from, limits::entries_per_page));
    const auto shared = std::ranges::mismatch(ours, theirs).in1 - ours.begin();
    if (shared > 0) return ours[shared - 1].index.next();
  }
  return rewritten();
}

Result<> Follower::follow_later_term(const Annals& annals, Remote& remote, const std::stop_token& stop) {
  const auto term = TRY(Remote(link_, stop).holders()).term;
  if (term < annals.chain.head().term)
    return fail(Cause::failed, "the hub at {} is one that the campaign's owner has replaced", link_.host);
  if (term == annals.chain.head().term) return rewritten();
  const auto fork = TRY(find_fork(annals.chain.length(), remote));
  const auto shared = TRY(copy_.ledger().entries({fork.value - 1}, 1)).at(0);
  TRY(check_later_term(annals, fork, shared.hash(), remote));
  log_warning(format_text("the owner has replaced the hub, and disowns what came after round {}. Dropping that.",
                          shared.round.value));
  return copy_.cut(fork);
}

// They hold one recipe, so an amendment starts them afresh.
void Follower::tend_peers(const Annals& annals, const std::stop_token& stop) {
  const bool linked = peers() != nullptr;
  if (linked ? linked_->campaign.manifest_text == annals.campaign().manifest_text : clock_now() < try_peers_at_) return;
  try_peers_at_ = clock_now() + peers_retry_time;
  auto allowed = linked ? Result<>() : PeerLinks::check(link_, stop);
  if (!allowed && allowed.error().cause == Cause::unreachable) allowed = {};
  const auto started = allowed.and_then([&]() -> Result<> {
    replace_peers(nullptr);  // they have the port
    linked_ = annals.folder;
    choices_.stop = stop;
    replace_peers(TRY(PeerLinks::start(linked_->campaign, link_, link_.keys.front(), choices_)));
    return {};
  });
  if (started || stop.stop_requested()) return;
  if (std::exchange(told_of_peers_, started.error().message) != started.error().message)
    log_warning(printable("it keeps a copy, but makes no peer links: " + told_of_peers_));
}

// The old ones say farewell without the lock.
void Follower::replace_peers(std::shared_ptr<PeerLinks> links) {
  const std::scoped_lock lock(mutex_);
  peers_.swap(links);
}

void Follower::note_contact(std::optional<std::string> trouble) {
  const std::scoped_lock lock(mutex_);
  if (trouble_ && !trouble) log_info("it hears from the hub again");
  trouble_ = std::move(trouble);
}

Contact Follower::contact() const {
  const std::scoped_lock lock(mutex_);
  return {.link = link_.detours->moved().value_or(link_.url), .trouble = trouble_};
}

std::shared_ptr<PeerLinks> Follower::peers() const {
  const std::scoped_lock lock(mutex_);
  return peers_;
}

std::optional<std::vector<Peer>> Follower::known_peers() const {
  const std::scoped_lock lock(mutex_);
  return peers_ == nullptr ? std::nullopt : std::optional(peers_->known_peers());
}

}  // namespace potluck
