// How a keeper keeps a round's contributions, and ends it: with a step of its own, or with a trusted volunteer's.
#include <ranges>

#include "ledger/keeper.h"

namespace potluck {

Keeper::Written Keeper::perform(const KeepJob& job) {
  const auto& submission = job.submission;
  const auto& unit = submission.unit();
  if (unit.last_round() < chain_.round() || campaign_.manifest.goal.reached(chain_.round(), chain_.head().tokens)) {
    return fail(Cause::cancelled, "its round is over");
  }
  if (open_round_.contains(unit.slot) || merged_.contains(unit)) {
    return fail(Cause::cancelled, "another result for this unit came first");
  }
  if (unrecorded_) return fail(Cause::disk, "the last step is yet to be written");
  if (const auto after = unit.after(); after && campaign_.manifest.audits()) {
    const auto [kind, merged] = TRY(ledger_.find_blob(*after)).value_or(BlobListing());
    // The peers that held an older one may have gone.
    const bool recent = merged.value + 2 >= chain_.round().value;
    if (kind != BlobKind::contribution && (kind != BlobKind::scattered || !recent)) {
      return fail(Cause::cancelled, "the result that it builds on never arrived, so nobody could audit it");
    }
  }
  const auto& ref = submission.contribution.payload;
  auto profile = submission.profile;
  if (!submission.scattered) {
    profile = TRY(check_and_profile(campaign_.graph, stepper_.uploads(), unit.round, ref, job.payload.bytes()));
    TRY(blobs_.put(job.payload.bytes()));
  }
  TRY(ledger_.transaction([&]() -> Result<> {
    TRY(ledger_.list_blob(ref.hash,
                          {submission.scattered ? BlobKind::scattered : BlobKind::contribution, chain_.round()}));
    if (!job.name.empty() || !job.team.empty()) TRY(ledger_.set_name(submission.volunteer(), job.name, job.team));
    return ledger_.add_pending(submission);
  }));
  open_round_.emplace(unit.slot, submission);
  return JobOutcome{.profile = std::move(profile)};
}

Keeper::Written Keeper::perform(const SumJob& job) {
  INVARIANT(sum_by_peers_, "round {} has scattered contributions, and no peers", chain_.round().value);
  std::vector<Addend> addends;
  PeerSum summed;
  for (const auto& [merged, submission] : std::views::zip(job.details.merged, std::views::values(open_round_))) {
    if (!submission.scattered || merged.scale == 0) continue;
    addends.push_back({.submission = &submission,
                       .scale = static_cast<float>(merged.scale),
                       .factors = factors_of(submission.profile, merged.clip, job.details.usual)});
    summed.slots.push_back(submission.unit().slot);
  }
  const auto& slices = stepper_.uploads().slices();
  ExactSumWriter writer(TRY(Bulk::zeros(ExactSum::most_bytes(slices), stepper_.scratch())), slices.size());
  auto lost = TRY(sum_by_peers_(addends, writer));
  if (lost.empty()) {
    summed.blob = TRY(blobs_.put(writer.bytes()));
    TRY(ledger_.transaction([&] { return list_blobs({summed.blob}, BlobKind::sum); }));
    return JobOutcome{.by_peers = std::move(summed)};
  }
  TRY(ledger_.transaction([&]() -> Result<> {
    for (const auto slot : lost) TRY(ledger_.remove_pending(slot));
    return {};
  }));
  for (const auto slot : lost) open_round_.erase(slot);
  return JobOutcome{.lost = std::move(lost)};
}

Keeper::Written Keeper::perform(const BriefJob& job) {
  TRY(drop_blobs(BlobKind::brief));
  std::vector hashes{TRY(blobs_.put(bytes_of(print_details(job.details))))};
  Brief brief{.details = hashes.front()};
  if (campaign_.manifest.policy.stepper == Stepping::summed) {
    const auto merge = TRY(merge_round(stepper_, blobs_, chain_.round(), job.details, Payloads::checked));
    const auto mean = merge.mean();
    const auto sum = TRY(stepper_.sum(mean));
    hashes.push_back(TRY(blobs_.put(sum.bytes.bytes())));
    brief.sum = sum.ref;
    brief.fresh_share = mean.fresh_share;
  }
  TRY(ledger_.transaction([&] { return list_blobs(hashes, BlobKind::brief); }));
  return JobOutcome{.brief = brief};
}

Keeper::Written Keeper::perform(const EmptyJob& /*job*/) {
  TRY(ledger_.transaction([this] { return remove_pending(); }));
  open_round_.clear();
  return JobOutcome{};
}

Result<Step> Keeper::make_step(const RoundDetails& details) {
  TRY(restore_state());
  const auto merge = TRY(merge_round(stepper_, blobs_, chain_.round(), details, Payloads::checked));
  auto step = stepper_.step(chain_.round(), merge);
  if (!step) held_ = Held::weights;
  return step;
}

Result<Step> Keeper::take_step(const MadeStep& made) {
  if (deposits_ == nullptr) return fail(Cause::missing, "it has deposited nothing");
  auto bytes = TRY(deposits_->open(made.step.hash, made.step.bytes));
  TRY(restore_weights());
  held_ = Held::nothing;
  if (TRY(stepper_.follow(chain_.round(), made.step, bytes.bytes())) != made.weights) {
    return fail(Cause::damaged, "its step does not give the weights that it names");
  }
  const bool whole = made.state && load_array(*deposits_, *made.state, stepper_.state_slices(), stepper_.state());
  held_ = whole ? Held::all : Held::weights;
  return Step{.payload = {.ref = made.step, .bytes = std::move(bytes)}, .weights = made.weights};
}

Result<Keeper::Unrecorded> Keeper::step_for(const CloseJob& job) {
  INVARIANT(job.details.merged.size() == open_round_.size(), "round {} closed without its contributions",
            chain_.round().value);
  Unrecorded next{.details = job.details};
  auto step = job.made ? take_step(*job.made) : make_step(job.details);
  if (job.made && !step) {
    next.passed_over = step.error().message;
    step = make_step(job.details);
  }
  if (deposits_ != nullptr) deposits_->keep_only([](const BlobHash&) { return false; });
  next.step = TRY(std::move(step));
  return next;
}

Keeper::Written Keeper::perform(const CloseJob& job) {
  if (!unrecorded_) unrecorded_ = TRY(step_for(job));
  const auto& [step, round, passed_over] = *unrecorded_;
  if (campaign_.manifest.policy.stepper != Stepping::hub) TRY(drop_blobs(BlobKind::brief));
  TRY(blobs_.put(step.payload.bytes.bytes()));
  const auto tokens_in = [this](const Submission& each) { return tokens_of(campaign_.manifest, each.unit()); };
  const auto details = print_details(round);
  auto entry = chain_.draft(EntryKind::round, details);
  for (const auto& submission : std::views::values(open_round_)) entry.tokens += tokens_in(submission);
  entry.weights = step.weights;
  entry.step = step.payload.ref;
  auto written = TRY(record({entry, round}, details, [&]() -> Result<> {
    TRY(remove_pending());
    for (const auto& [merged, submission] : std::views::zip(round.merged, std::views::values(open_round_))) {
      if (merged.scale > 0) TRY(ledger_.add_credit(submission.volunteer(), tokens_in(submission), entry.round));
    }
    return ledger_.list_blob(entry.step.hash, {BlobKind::step, chain_.round()});
  }));
  written.passed_over = passed_over;
  unrecorded_.reset();
  for (const auto& [slot, submission] : std::exchange(open_round_, {})) merged_.add(submission.unit());
  merged_.open_round(chain_.round());
  return written;
}

}  // namespace potluck
