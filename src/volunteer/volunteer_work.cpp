// The lane that catches up, computes and delivers.
#include "base/wording.h"
#include "volunteer/volunteer.h"

namespace potluck {
namespace {

constexpr int max_failures = 3;
constexpr int max_refusals = 3;

bool is_transfer(Cause cause) {
  return cause == Cause::unreachable || cause == Cause::missing || cause == Cause::damaged;
}

}  // namespace

void Volunteer::plan_work(Time now) {
  if (work_ != Work::none || !knows_ledger() || !work_backoff_.ready(now)) return;
  // A checkpoint that is half fetched is finished, or on a slow line each newer one would start the download again.
  const bool resume = move_ && move_->has_checkpoint() && move_->round >= oldest_round_;
  if (const auto move = resume ? move_ : trail_.next_move(held_, std::max(oldest_round_, shunned_))) {
    plan_move(*move);
  } else if (chain_.ended()) {
    exit({});
  } else if (assignment_ && assignment_->body) {
    if (wait_) return;  // a renewal will tell when the hub takes results again
    work_ = Work::submitting;
    actions_.emplace_back(Submit{assignment_->body});
  } else if (assignment_) {
    work_ = Work::computing;
    actions_.emplace_back(Compute{assignment_->lease.unit});
  }
}

void Volunteer::plan_move(const Entry& entry) {
  if (entry.has_checkpoint() && move_ != entry) {
    tell(std::format("fetching the checkpoint of round {} ({})", entry.round.value,
                     say_bytes(sizeof(float) * campaign_.graph.size())));
  } else if (entry.round < chain_.round() && move_ != entry) {
    tell(std::format("catching up: step {} of {}", entry.round.value, chain_.round().value));
  }
  move_ = entry;
  work_ = Work::moving;
  actions_.emplace_back(Move{entry});
}

void Volunteer::handle_moved(const Result<>& outcome, std::optional<BlobHash> held, Time now) {
  work_ = Work::none;
  held_ = held;
  if (outcome) {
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
  if (is_transfer(cause)) return handle_failed_download(outcome.error(), now);
  give_up(outcome.error().message, now);
}

void Volunteer::handle_failed_download(const Error& error, Time now) {
  // Once may be the network's doing. Again and again, it is the hub's disk, which only its owner can see to.
  if (error.cause != Cause::unreachable && ++bad_blobs_ >= max_failures) {
    problem_ = error.message + ". Starting the hub again with its campaign.toml mends its blobs.";
  }
  handle_trouble(error, work_backoff_, now);
}

void Volunteer::handle_computed(const Result<UnitResult>& result, Time now) {
  work_ = Work::none;
  if (!assignment_) return;
  if (!result && is_transfer(result.error().cause)) return handle_failed_download(result.error(), now);
  bad_blobs_ = 0;
  if (!result) {
    const bool diverged = result.error().cause == Cause::not_finite;
    return give_up(
        std::format("the engine failed: {}{}", result.error().message,
                    diverged ? " (if that happens to everyone, the campaign needs a lower `learning_rate`)" : ""),
        now);
  }
  const Contribution contribution{.lease = assignment_->lease,
                                  .payload = result->payload.ref,
                                  .loss = result->loss,
                                  .arithmetic = result->arithmetic};
  auto body = Signed::make(identity_.key, Purpose::contribution, chain_.scope(), print_message(contribution)).encode();
  assignment_->envelope = hash_of(body);
  assignment_->loss = result->loss;
  append(body, result->payload.bytes);
  assignment_->body = std::make_shared<const Bytes>(std::move(body));
  work_backoff_.reset();
}

void Volunteer::handle_submitted(const Result<Bytes>& body, Time now) {
  work_ = Work::none;
  if (!assignment_) return;
  const auto reply = open_reply(body, assignment_->envelope);
  if (!reply) {
    hub_down_ = true;
    renew_at_ = now;
    return handle_trouble(reply.error(), work_backoff_, now);
  }
  const auto& refusal = reply->refusal;
  if (refusal && (refusal->is(RefusalCode::paused) || refusal->is(RefusalCode::busy))) {
    work_backoff_.fail(now);
    return become_waiting(reply->waiting_for.value_or("the hub to take this unit's result"), now);
  }
  if (refusal && refusal->is(RefusalCode::too_late)) return drop_assignment(refusal->message);
  // "Replayed" means that an earlier try got through, and only its reply was lost.
  if (refusal && !refusal->is(RefusalCode::replayed)) {
    const Error error{.message = "the hub refused this unit's result: " + refusal->message};
    if (++assignment_->refusals < max_refusals) return handle_trouble(error, work_backoff_, now);
    return give_up(error.message, now);
  }
  const auto& unit = assignment_->lease.unit;
  const auto seconds = std::max(seconds_of(now - assignment_->since), 1e-3);
  const auto speed = static_cast<std::uint64_t>(static_cast<double>(campaign_.manifest.tokens_per_unit()) / seconds);
  tell(std::format("round {}/{}, unit {}: training loss {:.3f}, {}/s{}", unit.round.value + 1,
                   campaign_.manifest.goal.rounds, unit.slot + 1, assignment_->loss,
                   say_count(speed, campaign_.manifest.counted()),
                   loss_ ? std::format(", held-out loss {:.3f}", *loss_) : ""));
  ++units_done_;
  failures_ = 0;
  assignment_.reset();
  wait_.reset();
  work_backoff_.reset();
}

void Volunteer::drop_assignment(std::string_view why) {
  // The reply that is on its way tells whether the result counted.
  if (!assignment_ || work_ == Work::submitting) return;
  if (work_ == Work::computing) actions_.emplace_back(CancelWork{});
  const auto& unit = assignment_->lease.unit;
  tell(std::format("round {}, unit {} is no longer needed: {}", unit.round.value + 1, unit.slot + 1, why));
  assignment_.reset();
  work_backoff_.reset();
}

void Volunteer::give_up(const std::string& problem, Time now) {
  if (std::exchange(assignment_, std::nullopt)) {
    problem_ = problem;
    must_release_ = true;
    tell(problem + ". The unit goes back to the hub.", true);
  } else {
    tell(problem, true);
  }
  work_backoff_.fail(now);
  if (++failures_ < max_failures) return;
  exit(fail(Cause::failed,
            "stopping after {} failures in a row. The last: {}. If other volunteers do well, try --device cpu, and "
            "check this machine's memory and cooling. If they fail too, tell the campaign's owner.",
            failures_, problem));
}

}  // namespace potluck
