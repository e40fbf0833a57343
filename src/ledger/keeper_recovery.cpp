// How a keeper finds its place again after a stop or a crash.
#include <ranges>

#include "ledger/keeper.h"

namespace potluck {
namespace {

Result<Submission> submission_of(const Signed& message) {
  auto contribution = TRY(parse_message<Contribution>(message.text));
  return Submission{.message = message, .contribution = std::move(contribution)};
}

Result<> each_entry(LedgerDb& ledger, EntryIndex from, const std::function<Result<>(const Entry&)>& visit) {
  while (true) {
    const auto page = TRY(ledger.entries(from, limits::entries_per_page));
    if (page.empty()) return {};
    for (const auto& entry : page) TRY(visit(entry));
    from.value += page.size();
  }
}

template <class Details>
Result<Details> read_details(LedgerDb& ledger, const Entry& entry) {
  return parse_details<Details>(entry, TRY(ledger.details(entry.index)));
}

// Nothing for an entry that audits, standing and heals no longer go by.
Result<std::optional<Deed>> deed_of(LedgerDb& ledger, const Entry& entry, RoundIndex oldest) {
  const auto as_deed = [&](auto details) { return std::optional(Deed{entry, std::move(details)}); };
  if (entry.kind == EntryKind::trust) return read_details<TrustDetails>(ledger, entry).transform(as_deed);
  if (entry.kind == EntryKind::heal) return read_details<HealDetails>(ledger, entry).transform(as_deed);
  if (entry.kind == EntryKind::round && entry.round > oldest) {
    return read_details<RoundDetails>(ledger, entry).transform(as_deed);
  }
  if (entry.kind == EntryKind::term || (entry.has_checkpoint() && entry.round >= oldest)) return Deed{entry};
  return std::nullopt;
}

}  // namespace

Result<Recovered> Keeper::recover() {
  const auto oldest = TRY(ledger_.oldest_round());
  Recovered found{.chain = chain_, .oldest_round = oldest};
  TRY(recover_chain(found));
  TRY(campaign_.manifest.policy.stepper == Stepping::hub ? restore_state() : restore_weights());
  TRY(recover_open_round(found));
  blobs_.keep_only([&](const BlobHash& hash) {
    const auto listing = ledger_.find_blob(hash);
    return !listing || listing->has_value();  // in doubt, keep it
  });
  found.chain = chain_;

  found.contributors = TRY(ledger_.contributors());
  return found;
}

Result<> Keeper::recover_chain(Recovered& found) {
  std::deque<Entry> rounds;  // those whose units could still come again
  std::optional<Entry> evaluation;
  TRY(each_entry(ledger_, {}, [&](const Entry& entry) -> Result<> {
    TRY(chain_.extend(entry));
    if (entry.kind == EntryKind::amendment) stored_.clear();
    if (entry.kind == EntryKind::release) found.releases.push_back(Release::of(entry));
    if (found.releases.size() > campaign_.manifest.releases.keep) found.releases.erase(found.releases.begin());
    if (entry.has_checkpoint() && entry.round >= found.oldest_round) stored_.push_back(entry);
    if (entry.kind == EntryKind::round) rounds.push_back(entry);
    if (rounds.size() > 2) rounds.pop_front();
    if (entry.kind == EntryKind::evaluation) evaluation = entry;
    if (entry.kind == EntryKind::heal) evaluation.reset();
    if (auto deed = TRY(deed_of(ledger_, entry, found.oldest_round))) found.deeds.push_back(std::move(*deed));
    return {};
  }));
  if (stored_.empty()) return fail(Cause::damaged, "the ledger has no checkpoint");
  for (const auto& entry : stored_) {
    if (checkpoints_.empty() || entry.kind == EntryKind::checkpoint) checkpoints_.push_back(entry.round);
  }
  if (evaluation) found.evaluation = TRY(read_details<Evaluation>(ledger_, *evaluation));
  for (const auto& round : rounds) {
    const auto details = TRY(read_details<RoundDetails>(ledger_, round));
    found.last_round.clear();
    for (const auto& merged : details.merged) {
      merged_.add(found.last_round.emplace_back(TRY(submission_of(merged.contribution))).unit());
    }
  }
  merged_.open_round(chain_.round());
  return {};
}

Result<> Keeper::restore_weights() {
  if (held_ != Held::nothing) return {};
  // A hub that steps by itself will soon need the state too.
  if (campaign_.manifest.policy.stepper == Stepping::hub || !follow_steps(stored_.back())) return restore_state();
  held_ = Held::weights;
  return {};
}

Result<> Keeper::restore_state() {
  if (held_ == Held::all) return {};
  held_ = Held::nothing;
  Result<> restored;
  for (const auto& checkpoint : std::views::reverse(stored_)) {
    restored = replay_from(checkpoint);
    if (restored) break;
  }
  if (restored) held_ = Held::all;
  return restored;
}

Result<> Keeper::follow_steps(const Entry& checkpoint) {
  return each_entry(ledger_, checkpoint.index, [&](const Entry& entry) -> Result<> {
    if (entry.has_checkpoint()) return load_array(blobs_, entry.weights, stepper_.slices(), stepper_.weights());
    if (entry.kind != EntryKind::round) return {};
    const auto step = TRY(blobs_.open(entry.step.hash, entry.step.bytes));
    if (TRY(stepper_.follow({entry.round.value - 1}, entry.step, step.bytes())) == entry.weights) return {};
    return fail(Cause::damaged, "the step of round {} does not give the weights in the ledger", entry.round.value);
  });
}

Result<> Keeper::replay_from(const Entry& checkpoint) {
  TRY(restore_checkpoint(stepper_, blobs_, checkpoint, TRY(ledger_.details(checkpoint.index))));
  bool astray = false;
  TRY(each_entry(ledger_, checkpoint.index.next(), [&](const Entry& entry) -> Result<> {
    if (entry.kind == EntryKind::heal) TRY(recover_heal(entry));
    if (entry.has_checkpoint()) TRY(save_stepper());
    if (entry.kind != EntryKind::round) return {};
    const auto details = TRY(read_details<RoundDetails>(ledger_, entry));
    auto replayed = replay_round(stepper_, blobs_, entry, details, Payloads::checked);
    // A trusted volunteer's faulty machine may have made it. Every volunteer has taken that step, so it stands.
    if (!replayed && replayed.error().cause == Cause::failed && campaign_.manifest.policy.stepper != Stepping::hub) {
      astray = true;
      return {};
    }
    const auto step = TRY(std::move(replayed));
    // Volunteers have no way around a step since the last checkpoint, so one that the disk spoilt is mended.
    if (!blobs_.open(entry.step.hash, entry.step.bytes)) TRY(blobs_.put(step.payload.bytes.bytes()));
    return {};
  }));
  return astray ? follow_steps(checkpoint) : Result<>();
}

Result<> Keeper::recover_heal(const Entry& entry) {
  const auto read = std::bind_front(&LedgerDb::details, &ledger_);
  if (restore_checkpoint(stepper_, blobs_, entry, TRY(read(entry.index)))) return {};
  const auto heal = TRY(read_details<HealDetails>(ledger_, entry));
  const auto entries = TRY(ledger_.entries(heal.remedy.from, entry.index.value - heal.remedy.from.value + 1));
  return replay_heal(stepper_, blobs_, entries, read, heal, Payloads::checked);
}

Result<> Keeper::recover_open_round(Recovered& found) {
  const auto pending = TRY(ledger_.pending());
  for (const auto& message : pending) {
    auto submission = TRY(submission_of(message));
    const auto& ref = submission.contribution.payload;
    auto profile = blobs_.open(ref.hash, ref.bytes).and_then([&](const Bulk& payload) {
      return check_and_profile(campaign_.graph, stepper_.uploads(), submission.unit().round, ref, payload.bytes());
    });
    // A unit is a pure function, so one whose result the disk spoilt is simply leased again. A gathering does not
    // outlast its hub.
    if (profile && !campaign_.manifest.data.is_local()) {
      open_round_.emplace(submission.unit().slot, submission);
      submission.profile = *std::move(profile);
      found.open_round.push_back(std::move(submission));
    } else {
      TRY(ledger_.remove_pending(submission.unit().slot));
    }
  }
  return {};
}

}  // namespace potluck
