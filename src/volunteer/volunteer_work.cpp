// The lanes that catch up and compute.
#include "base/wording.h"
#include "volunteer/volunteer.h"

namespace potluck {
namespace {

constexpr int max_failures = 3;

std::string say_errand(const Errand& errand) {
  const auto rounds = errand.path.back().round.value;
  if (errand.step) return format_text("making the step of round {}", rounds + 1);
  return errand.evaluate ? format_text("evaluating the model after round {}", rounds)
                         : "scoring a way to heal the model";
}

bool is_transfer(Cause cause) {
  return cause == Cause::unreachable || cause == Cause::missing || cause == Cause::damaged;
}

}  // namespace

void Volunteer::plan_work(Time now) {
  if (work_ != Work::none || !knows_ledger() || !work_backoff_.ready(now)) return;
  if (!greeted_ && campaign_.manifest.releases.is_restricted()) return;
  // The ledger is yet to reach the amendment that this campaign has, so its steps may be in another codec.
  if (chain_.revision() != campaign_.revision.number) return;
  if (auto errand = std::exchange(errand_, std::nullopt)) {
    tell(errand->audit ? "auditing " + label_of(errand->audit->lease.unit) : say_errand(*errand));
    work_ = Work::examining;
    actions_.emplace_back(RunErrand{std::move(*errand)});
    return;
  }
  if (assignment_ && held_ == assignment_->weights) {
    const auto& unit = assignment_->lease.unit;
    work_ = Work::computing;
    assignment_->since = now;
    actions_.emplace_back(Compute{.unit = unit,
                                  .after = unit.after() ? computed_payload_ : nullptr,
                                  .masks = assignment_->part.value_or(Attendance::Part()).masks});
    return;
  }
  if (attendance_.wants_score() && held_ == chain_.head().weights && !chain_.ended()) {
    work_ = Work::scoring;
    scored_for_ = attendance_.gathering();
    actions_.emplace_back(ScoreHeldOut{});
    return;
  }
  if (prefetching_) return;
  // A checkpoint that is half fetched is finished, or on a slow line each newer one would start the download again.
  const bool resume = move_ && move_->has_checkpoint() && move_->round >= oldest_round_;
  if (const auto move = resume ? move_ : trail_.next_move(held_, std::max(oldest_round_, shunned_))) {
    move_since_ = now;
    plan_move(*move);
  } else if (assignment_) {
    drop_assignment("the weights have moved on");
  } else if (chain_.ended() && !sending_) {
    exit({});
  }
}

void Volunteer::plan_prefetch(Time now) {
  if (work_ != Work::computing || prefetching_) return;
  const auto move = trail_.next_move(held_, std::max(oldest_round_, shunned_));
  if (!move || move->has_checkpoint() || prefetched_ == move->step.hash) return;
  // The move checks it against the manifest's bound, which the download would not.
  if (move->step.bytes > max_step_bytes_) return;
  prefetched_ = move->step.hash;
  prefetching_ = {.since = now, .bytes = move->step.bytes};
  actions_.emplace_back(Prefetch{move->step});
}

// After a failure, the move fetches what is left.
void Volunteer::handle_prefetched(const Result<>& outcome, Time now) {
  const auto transfer = std::exchange(prefetching_, std::nullopt);
  if (outcome && transfer) note_download(*transfer, now);
}

void Volunteer::note_download(const Transfer& transfer, Time now) {
  gauge_.note_step(transfer.bytes, now - transfer.since, round_seconds_);
  if (auto advice = gauge_.advise_down(round_seconds_, now)) tell(std::move(*advice), true);
}

void Volunteer::plan_move(const Entry& entry) {
  if (entry.has_checkpoint() && move_ != entry) {
    tell(format_text("fetching the checkpoint of round {} ({})", entry.round.value,
                     say_bytes(sizeof(float) * campaign_.graph.size())));
  } else if (entry.round < chain_.round() && move_ != entry) {
    tell(format_text("catching up: step {} of {}", entry.round.value, chain_.round().value));
  }
  move_ = entry;
  work_ = Work::moving;
  actions_.emplace_back(Move{entry});
}

void Volunteer::handle_moved(const Result<>& outcome, std::optional<BlobHash> held, Time now) {
  work_ = Work::none;
  held_ = held;
  if (outcome) {
    if (move_ && !move_->has_checkpoint() && prefetched_ != move_->step.hash) {
      note_download({.since = move_since_, .bytes = move_->step.bytes}, now);
    }
    move_.reset();
    bad_blobs_ = 0;
    return work_backoff_.reset();
  }
  const auto cause = outcome.error().cause;
  if (cause != Cause::unreachable) {
    // The hub may have pruned it or spoilt it, so look for another way, with fresh news.
    shunned_ = std::max(shunned_, std::exchange(move_, std::nullopt).value_or(Entry{}).round);
    hub_length_.reset();
  }
  // The unit was sized for a prompt start, and the whole crowd would wait for it. A new one fits the time that is left.
  if (is_transfer(cause) && assignment_ && assignment_->lease.unit.placing) assignment_.reset();
  if (is_transfer(cause)) return handle_failed_download(outcome.error(), now);
  if (assignment_) return give_up(outcome.error().message, now);
  tell(outcome.error().message, true);
  handle_failure(outcome.error().message, now);
}

void Volunteer::handle_failed_download(const Error& error, Time now) {
  // Once may be the network's doing. Again and again, it is the hub's disk, which only its owner can see to.
  if (error.cause != Cause::unreachable && ++bad_blobs_ >= max_failures) {
    problem_ = error.message + ". Starting the hub again with its campaign.toml mends its blobs.";
  }
  handle_trouble(error, work_backoff_, now);
}

void Volunteer::handle_computed(Result<UnitResult> result, Time now) {
  work_ = Work::none;
  if (!assignment_ || (!result && result.error().cause == Cause::cancelled)) return;
  if (!result && is_transfer(result.error().cause)) return handle_failed_download(result.error(), now);
  bad_blobs_ = 0;
  if (!result) {
    const bool diverged = result.error().cause == Cause::not_finite;
    return give_up(
        format_text("the engine failed: {}{}", result.error().message,
                    diverged ? " (if that happens to everyone, the campaign needs a lower `learning_rate`)" : ""),
        now);
  }
  const Contribution contribution{
      .lease = assignment_->lease,
      .payload = result->payload.ref,
      .loss = campaign_.manifest.hides_training_loss() ? 0 : result->loss,
      .arithmetic = result->arithmetic,
      .gathering = assignment_->part.transform([](const auto& part) { return part.gathering; })};
  const auto& unit = assignment_->lease.unit;
  const auto message = Signed::make(identity_.key, Purpose::contribution, chain_.scope(), print_message(contribution));
  computed_ = {.round = unit.round, .slot = unit.slot, .payload = result->payload.ref.hash};
  computed_payload_ = std::make_shared<const Bytes>(std::move(result->payload.bytes));
  results_.push_back({.lease = assignment_->lease,
                      .computed = *computed_,
                      .envelope = message.encode(),
                      .payload = computed_payload_,
                      .loss = result->loss,
                      .seconds = std::max(seconds_of(now - assignment_->since), 1e-3)});
  assignment_.reset();
  renew_at_ = now;  // the hub times a unit by the word that it is done
  too_slow_ = 0;
  work_backoff_.reset();
}

void Volunteer::handle_scored(const Tally& tally) {
  work_ = Work::none;
  if (scored_for_ == attendance_.gathering()) attendance_.handle_score(tally);
}

void Volunteer::handle_examined(const Finding& finding, Time now) {
  work_ = Work::none;
  finding_ = finding;
  renew_at_ = now;
  if (finding.problem) tell("cannot finish the hub's errand: " + *finding.problem, true);
}

std::string Volunteer::label_of(const Unit& unit) const {
  const auto& manifest = campaign_.manifest;
  const auto round = format_text("round {}{}", unit.round.value + 1,
                                 manifest.goal.tokens ? "" : format_text("/{}", manifest.goal.rounds));
  if (!unit.placing) return format_text("{}, unit {}", round, unit.slot + 1);
  return format_text("{}, a unit of {}", round, say_count(tokens_of(manifest, unit), manifest.counted()));
}

void Volunteer::drop_assignment(std::string_view why) {
  if (!assignment_) return;
  const auto& unit = assignment_->lease.unit;
  if (work_ == Work::computing) actions_.emplace_back(CancelWork{});
  tell(format_text("{} is no longer needed: {}", label_of(unit), why));
  if (work_ == Work::computing && unit.placing && !chain_.ended() && ++too_slow_ == max_failures) {
    tell("this machine finishes no unit within this campaign's rounds. More --threads or a GPU may help.", true);
  }
  assignment_.reset();
  work_backoff_.reset();
}

void Volunteer::give_up(const std::string& problem, Time now) {
  if (work_ == Work::computing) actions_.emplace_back(CancelWork{});
  assignment_.reset();
  computed_.reset();
  problem_ = problem;
  must_release_ = true;
  tell(problem + ". The unit goes back to the hub.", true);
  handle_failure(problem, now);
}

void Volunteer::handle_failure(const std::string& problem, Time now) {
  work_backoff_.fail(now);
  if (++failures_ < max_failures) return;
  exit(fail(Cause::failed,
            "stopping after {} failures in a row. The last: {}. If other volunteers do well, try --device cpu, and "
            "check this machine's memory and cooling. If they fail too, tell the campaign's owner.",
            failures_, problem));
}

}  // namespace potluck
