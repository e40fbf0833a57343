// How the hub moves a campaign on: which job comes next, and what follows from each outcome.
#include <algorithm>
#include <ranges>

#include "base/wording.h"
#include "hub/hub.h"

namespace potluck {
namespace {

constexpr std::size_t recent_entries = 64;
constexpr Duration pin_time = std::chrono::seconds(60);
constexpr Duration retry_time = std::chrono::seconds(2);

// The end waits this long for the last evaluation, which is otherwise recorded after it.
constexpr Duration evaluation_time = std::chrono::seconds(60);

// And this long for audits and heals, which otherwise go on after it.
constexpr Duration audit_time = std::chrono::minutes(10);

// Before a step that is not finite.
constexpr std::uint64_t rolled_back_rounds = 4;

}  // namespace

bool Hub::finishing() const {
  return members().wants_end() || goal_met_ || (gatherings_ != nullptr && gatherings_->is_spent()) || chain_.ended() ||
         campaign_.manifest.goal.reached(chain_.round(), chain_.head().tokens);
}

void Hub::gather(Time now) {
  while (gatherings_->advance({.round = !finishing() && !paused_ && !amending_since_ && !idle_reason(),
                               .over = finishing(),
                               .settled = delivering_.empty()},
                              now)) {
    if (auto notice = gatherings_->take_notice()) actions_.emplace_back(std::move(*notice));
    if (const auto evaluation = gatherings_->take_evaluation()) take_evaluation(*evaluation);
    askers_due_ = now;
    dismiss_askers();
  }
}

void Hub::start_job(Job job) {
  if (auto* trust = std::get_if<TrustJob>(&job)) {
    recording_ = ordered_.size();
    trust->blobs = unlisted_;
  }
  if (auto* heal = std::get_if<HealJob>(&job)) heal->empties_round = closing_;
  job_ = job;
  jobs_.emplace_back();
  actions_.emplace_back(std::move(job));
  if (!prepares_close()) release_held();
}

bool Hub::prepares_close() const {
  return job_ && (std::holds_alternative<SumJob>(*job_) || std::holds_alternative<BriefJob>(*job_));
}

std::optional<Job> Hub::next_job(Time now) {
  std::erase_if(pins_, [&](const auto& pin) { return now - pin.second > pin_time; });
  if (job_ || is_outdated() || (paused_ && now < retry_at_)) return std::nullopt;
  if (!closing_ || is_halted()) {
    // A heal may empty the round, so it too waits for the deliveries before it.
    if (closing_ && !jobs_.empty()) return std::nullopt;
    if (auto job = warden_.next_job(finishing() || amending_since_, now)) return job;
  }
  // A step that diverged would diverge again.
  if (is_halted()) return std::nullopt;
  if (gatherings_ != nullptr && gatherings_->needs_emptying()) return EmptyJob{};
  if (auto job = closing_ ? std::nullopt : next_round_job(now)) return job;
  if (closing_) return jobs_.empty() ? next_closing_job() : std::nullopt;
  return paused_ ? std::optional<Job>(ProbeJob{}) : std::nullopt;
}

std::optional<Job> Hub::next_round_job(Time now) {
  const auto round = chain_.round();
  const auto& manifest = campaign_.manifest;
  if (chain_.checkpoint().round != round && (finishing() || round.value % manifest.policy.checkpoint_every == 0)) {
    auto pinned = warden_.oldest_needed();
    if (!pins_.empty()) pinned = std::min(pinned.value_or(round), pins_.begin()->first);
    return CheckpointJob{.pinned = pinned};
  }
  if (unrecorded_) return EvaluationJob{*unrecorded_};
  if (swap_) return *swap_;
  const auto every = manifest.releases.every;
  if (every > 0 && round.value % every == 0 && chain_.release().round != round && !finishing()) return ReleaseJob{};
  // A round that has begun is finished first, so that nobody's work on it is lost.
  const bool begun = !amending_since_ && !finishing() && (!open_round_.empty() || (leased_ && roster_.size() > 0));
  if (next_amendment() != nullptr && jobs_.empty() && !begun) return next_amending_job(now);
  if (finishing()) return next_ending_job(now);
  closing_ =
      pacer_->can_close(now) && now - round_since_ >= budget_.shortest_round(roster_.size()) && !warden_.holds_round();
  if (!closing_) return std::nullopt;
  pacer_->close_round(now);
  // Work that came later would be acknowledged and then lost.
  if (next_amendment() != nullptr) amending_since_ = now;
  return std::nullopt;
}

std::optional<Job> Hub::next_closing_job() {
  if (briefed_)
    return delegates_.awaits_step() ? std::nullopt : std::optional<Job>(CloseJob{*briefed_, delegates_.made()});
  auto details = summed_ ? *summed_ : warden_.weigh(open_round_);
  if (gatherings_ != nullptr) gatherings_->complete(details);
  for (const auto& [merged, submission] : std::views::zip(details.merged, std::views::values(open_round_))) {
    if (!summed_ && submission.scattered && merged.scale > 0) return SumJob{summed_.emplace(details)};
  }
  // While it is paused, the keeper may hold a step that the disk refused.
  if (!delegates_.stepper() || paused_ || warden_.path_to_head().empty()) return CloseJob{std::move(details)};
  return BriefJob{briefed_.emplace(std::move(details))};
}

void Hub::handle_sum(const JobOutcome& outcome, Time now) {
  if (outcome.by_peers && summed_) {
    summed_->by_peers = outcome.by_peers;
    return;
  }
  summed_.reset();
  if (outcome.lost.empty()) return;
  tell(format_text("{} of round {} went with the peers that held {}, and will be done again",
                   say_count(outcome.lost.size(), "result"), chain_.round().value + 1,
                   outcome.lost.size() == 1 ? "it" : "them"),
       true);
  for (const auto slot : outcome.lost) pacer_->reopen(open_round_.extract(slot).mapped().unit());
  closing_ = false;
  amending_since_.reset();
  askers_due_ = now;
  release_held();
}

// Without a brief the hub makes the step itself, and meets the same trouble if it lasts.
void Hub::handle_brief(const JobOutcome& outcome, Time now) {
  if (!outcome.result) return;
  const auto& manifest = campaign_.manifest;
  auto tokens = chain_.head().tokens;
  for (const auto& each : std::views::values(open_round_)) tokens += tokens_of(manifest, each.unit());
  const auto round = chain_.round().next();
  auto brief = outcome.brief;
  brief.with_state = round.value % manifest.policy.checkpoint_every == 0 || manifest.goal.reached(round, tokens);
  delegates_.want_step(brief, now);
  askers_due_ = now;
}

// What was done under the old recipe cannot be audited under the new one.
std::optional<Job> Hub::next_amending_job(Time now) {
  const auto waited = now - amending_since_.emplace(amending_since_.value_or(now));
  if (warden_.is_healing() || (warden_.is_busy() && waited < audit_time)) return std::nullopt;
  return AmendJob{*next_amendment()};
}

std::optional<Job> Hub::next_ending_job(Time now) {
  const auto waited = now - finishing_since_.emplace(finishing_since_.value_or(now));
  const bool scoring = gatherings_ != nullptr && gatherings_->is_under_way();
  const bool evaluates = evaluating_ && waited < (scoring ? audit_time : evaluation_time);
  if (!chain_.ended() && (evaluates || (warden_.is_busy() && waited < audit_time))) return std::nullopt;
  // A heal after the end leads to one more.
  if (chain_.release().weights != chain_.head().weights) return ReleaseJob{};
  if (chain_.ended()) return std::nullopt;
  if (members().wants_end()) return EndJob{.reason = "its owner has ended it"};
  if (gatherings_ != nullptr && gatherings_->is_spent()) return EndJob{.reason = "the privacy budget is spent"};
  return EndJob{.reason = goal_met_ ? "the goal is met" : "all the work is done"};
}

void Hub::handle_done(const JobOutcome& outcome, Time now) {
  INVARIANT(!jobs_.empty(), "an outcome in round {} with no job", chain_.round().value);
  const auto delivery = std::move(jobs_.front());
  jobs_.pop_front();
  if (std::exchange(oldest_round_, outcome.oldest_round) != oldest_round_) warden_.prune(oldest_round_);
  if (delivery) forget(*delivery, now);
  keeper_free_ = now;
  if (delivery) return handle_kept(*delivery, outcome, now);
  if (const auto job = std::exchange(job_, std::nullopt)) handle_job(*job, outcome, now);
}

void Hub::handle_job(const Job& job, const JobOutcome& outcome, Time now) {
  if (std::holds_alternative<BriefJob>(job)) return handle_brief(outcome, now);
  if (std::holds_alternative<SumJob>(job)) handle_sum(outcome, now);
  const bool records = std::holds_alternative<TrustJob>(job);
  const bool heals = std::holds_alternative<DraftJob>(job) || std::holds_alternative<HealJob>(job);
  if (!outcome.result && (!heals || outcome.result.error().cause == Cause::disk)) {
    if (outcome.result.error().cause == Cause::not_finite) {
      const auto round = chain_.round().value;
      handle_divergence(format_text("the step of round {} was not finite", round + 1),
                        {round - std::min(round, rolled_back_rounds)}, true);
    }
    return become_paused(outcome.result.error(), now);
  }
  if (records || heals) warden_.handle_outcome(job, outcome);
  if (!is_halted() && std::exchange(paused_, std::nullopt)) {
    tell("the disk takes writes again, and the campaign goes on");
    dismiss_askers();
  }
  if (std::holds_alternative<EmptyJob>(job)) {
    open_round_.clear();
    pacer_->open_round({}, now);
  }
  if (std::holds_alternative<SwapJob>(job)) swap_.reset();
  if (!outcome.deed) return;
  if (records && !std::get<TrustJob>(job).blobs.empty()) unlisted_.clear();
  if (std::holds_alternative<CloseJob>(job)) last_stepper_ = delegates_.close_round(outcome.passed_over, now);
  warden_.handle_deed(*outcome.deed, now);
  handle_entry(*outcome.deed, now);
  for (; records && recording_ > 0; --recording_, ordered_.pop_front()) answer(ordered_.front());
}

void Hub::become_paused(const Error& error, Time now) {
  if (error.cause != Cause::not_finite) retry_at_ = now + retry_time;
  if (paused_ && (is_halted() || error.cause != Cause::not_finite)) return;
  const bool diverged = error.cause == Cause::not_finite;
  // The owner's log has the path. Strangers get only the gist.
  paused_ = {error.cause, diverged ? error.message : "the hub cannot write to its disk, which may be full"};
  tell(format_text("paused: {}{}", error.message, diverged ? "" : ". Free some space, and the campaign goes on."),
       true);
  dismiss_askers();
}

void Hub::handle_entry(const Deed& deed, Time now) {
  const auto& entry = deed.entry;
  if (entry.kind == EntryKind::round) previous_base_ = chain_.base();
  chain_.extend_unchecked(entry);
  recent_.push_back(entry);
  if (recent_.size() > recent_entries) recent_.pop_front();
  if (entry.kind == EntryKind::evaluation) {
    evaluation_ = std::exchange(unrecorded_, std::nullopt);
    if (evaluation_ && evaluation_->loss) {
      tell(format_text("held-out loss {:.4f} after round {}", *evaluation_->loss, evaluation_->round.value));
    }
  } else if (entry.kind == EntryKind::end) {
    if (gatherings_ != nullptr && gatherings_->is_spent()) tell("the privacy budget is spent");
    tell(format_text("finished after {}. The hub serves the model until you stop it.",
                     say_count(entry.round.value, "round")));
    dismiss_askers();
  } else if (const auto* details = std::get_if<RoundDetails>(&deed.details)) {
    handle_round(entry, *details, now);
  } else if (entry.kind == EntryKind::release) {
    releases_.push_back(Release::of(entry));
    if (releases_.size() > campaign_.manifest.releases.keep) releases_.erase(releases_.begin());
    tell(format_text("release {} has the weights of round {}", entry.number(), entry.round.value));
  } else if (entry.kind == EntryKind::amendment) {
    dismiss_askers();
  } else if (entry.kind == EntryKind::heal) {
    handle_heal(entry, now);
  }
}

void Hub::handle_heal(const Entry& entry, Time now) {
  evaluation_.reset();
  unrecorded_.reset();
  evaluated_.reset();
  evaluation_stale_ = evaluating_;
  if (finishing_since_) finishing_since_ = now;
  paused_.reset();
  if (std::exchange(closing_, false)) {
    least_base_ = entry.index;
    summed_.reset();
    briefed_.reset();
    delegates_.close_round(std::nullopt, now);
    open_round_.clear();
    pacer_->open_round(budget_.shortest_round(roster_.size()), now);
  }
  dismiss_askers();
}

void Hub::handle_round(const Entry& entry, const RoundDetails& details, Time now) {
  closing_ = false;
  leased_ = false;
  summed_.reset();
  briefed_.reset();
  last_round_ = std::exchange(open_round_, {});
  for (auto& submission : std::views::values(last_round_)) submission.profile = {};
  add_credit(entry, details);
  const auto loss =
      training_loss().transform([](double value) { return format_text("training loss {:.4f}, ", value); });
  tell(format_text("round {}/{}: {}{}", entry.round.value, expected_rounds(), loss.value_or(""),
                   say_count(roster_.size(), "volunteer")));
  if (std::exchange(whole_round_, true)) round_seconds_.add(seconds_of(now - round_since_));
  round_since_ = now;
  parts_.open_round(entry.round);
  pacer_->open_round(budget_.shortest_round(roster_.size()), now);
  askers_due_ = now;
  serve_askers(now);
  dismiss_askers();  // so that those left over follow the step, and are ready for the next round
}

}  // namespace potluck
