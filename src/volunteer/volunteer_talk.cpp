// The lane that follows the ledger, and asks for, renews and returns leases.
#include "base/text.h"
#include "volunteer/volunteer.h"

namespace potluck {
namespace {

// Shorter waits come in every round, and are not worth a line.
constexpr Duration quiet_wait = std::chrono::seconds(3);

// Some hundredths of a second.
constexpr int stamps_per_turn = 100'000;

}  // namespace

Bytes Volunteer::sign(Request request) {
  if (problem_) request.problem = shortened(well_formed(*problem_), limits::note_bytes);
  request.nonce = nonce_;
  request.process = identity_.process;
  request.serial = ++serial_;
  request.name = identity_.name;
  if (!identity_.team.empty()) request.team = identity_.team;
  if (identity_.gpu) request.gpu = true;
  request.finding = finding_;
  if (stamp_bits_) request.stamp = stamp_;
  request.next_entry = {chain_.length()};
  if (campaign_.manifest.training.pace == Pace::fixed) {
    // The hub awaits one result, and a second that waits its turn is renewed like a unit under way.
    if (!results_.empty()) request.computed = results_.front().computed;
    if (results_.size() > 1 && request.verb == Verb::renew) request.lease = results_.back().lease;
  } else if (computed_ && (!results_.empty() || computed_->round >= chain_.round())) {
    request.computed = computed_;
  }
  return Signed::make(identity_.key, Purpose::request, chain_.scope(), print_message(request)).encode();
}

Bytes Volunteer::farewell() { return sign({.verb = Verb::release}); }

bool Volunteer::find_stamp() {
  if (!stamp_bits_) return true;
  const auto key = identity_.key.public_key<VolunteerKey>();
  for (int tries = 0; tries < stamps_per_turn; ++tries, ++stamp_) {
    if (stamp_bits(campaign_.id, key, stamp_) >= *stamp_bits_) return true;
  }
  return false;
}

bool Volunteer::is_idle(Time now) const {
  return knows_ledger() && !chain_.ended() && !assignment_ && !errand_ && work_ == Work::none && !prefetching_ &&
         results_.size() < 2 && work_backoff_.ready(now) && !winding_down_ && !standing_by_ &&
         !attendance_.wants_score();
}

void Volunteer::plan_talk(Time now) {
  if (talking_ || !talk_backoff_.ready(now) || !find_stamp()) return;
  if ((doubts_ledger_ || hub_length_ > chain_.length()) && ledger_backoff_.ready(now)) {
    talking_ = true;
    actions_.emplace_back(FetchEntries{{chain_.length()}});
    return;
  }
  Request request{.verb = Verb::renew};
  if (must_release_) {
    request.verb = Verb::release;
  } else if (is_idle(now)) {
    // A newcomer's first answer says what the wait is for. Other answers come when it is over.
    request = {.verb = Verb::ask, .patient = wait_.has_value() || computed_.has_value()};
  } else {
    // While it works ahead, it wants the step as soon as there is one.
    request.patient = hub_length_ && !problem_ && !chain_.ended() && assignment_ &&
                      assignment_->lease.unit.round > chain_.round() && now >= listen_at_;
    if (hub_length_ && now < renew_at_ && !problem_ && !request.patient && !attendance_.has_response()) return;
    if (request.patient) listen_at_ = now + Backoff::shortest;
    if (assignment_) request.lease = assignment_->lease;
  }
  request.response = attendance_.take_response();
  auto body = sign(request);
  asked_ = {.verb = request.verb,
            .envelope = hash_of(body),
            .known_entries = chain_.length(),
            .problem = problem_,
            .unit = request.lease.transform([](const Lease& lease) { return lease.unit; }),
            .with_finding = finding_.has_value()};
  talking_ = true;
  actions_.emplace_back(SendRequest{std::move(body)});
}

Result<> Volunteer::follow(std::span<const Entry> entries) {
  Result<> outcome;
  SaveEntries save;
  for (const auto& entry : entries) {
    outcome = chain_.extend(entry);
    outdated_ = !outcome && outcome.error().cause == Cause::failed && chain_.is_outdated_by(entry);
    if (!outcome) break;
    trail_.add(entry);
    save.entries.push_back(entry);
  }
  if (!save.entries.empty()) actions_.emplace_back(std::move(save));
  if (assignment_ && is_over(assignment_->lease.unit)) drop_assignment("its round is over");
  return outcome;
}

void Volunteer::handle_entries(const Result<Bytes>& page, Time now) {
  talking_ = false;
  const bool doubted = std::exchange(doubts_ledger_, false);
  const auto before = chain_.length();
  const auto followed = page.and_then([&](const Bytes& bytes) { return follow(read_entries(bytes)); });
  if (chain_.length() > before) ledger_backoff_.reset();
  if (!followed && page && followed.error().cause == Cause::failed) return exit(followed);
  if (followed && (doubted || chain_.length() > before)) return;
  hub_length_.reset();
  handle_trouble(followed ? Error{.message = "the hub's ledger is cut short"} : followed.error(), ledger_backoff_, now);
}

Result<> Volunteer::take_news(const Reply& reply, const Asked& asked) {
  TRY(follow(reply.entries));
  if (reply.ledger_length < asked.known_entries ||
      (reply.ledger_length == chain_.length() && reply.head != chain_.head().hash())) {
    return fail(Cause::failed,
                "the hub has rewritten the campaign's history: it lacks entries that it signed before. Ask the owner "
                "what happened. To trust it anyway, delete the cache folder named above.");
  }
  if (reply.halted)
    return fail(Cause::failed, "the hub has halted the campaign, and tells its owner: {}", *reply.halted);
  nonce_ = reply.nonce;
  hub_length_ = reply.ledger_length;
  oldest_round_ = reply.oldest_round;
  round_seconds_ = reply.round_seconds;
  hub_paused_ = reply.paused.value_or(false);
  loss_ = reply.loss;
  evaluated_round_ = reply.evaluated_round;
  return reply.summons && campaign_.manifest.data.is_local() ? handle_summons(*reply.summons) : Result<>();
}

Result<> Volunteer::handle_summons(const Summons& summons) {
  if (summons.gathering != attendance_.gathering()) drop_assignment("the other members have gone on without it");
  return attendance_.hear(summons, identity_.key, chain_.scope());
}

// A private campaign's reply then has no news, which must not be taken for a lost ledger.
bool Volunteer::handle_exclusion(const Reply& reply) {
  const auto& refusal = reply.refusal;
  if (!refusal || !(refusal->is(RefusalCode::banned) || refusal->is(RefusalCode::not_admitted))) return false;
  exit(fail(Cause::failed, "the hub turns this volunteer away: {}.", refusal->message));
  return true;
}

void Volunteer::handle_reply(const Result<Bytes>& body, Time now) {
  talking_ = false;
  const auto reply = open_reply(body, asked_.envelope);
  if (!reply) {
    // The owner may have given the hub a new key, which the ledger would show.
    doubts_ledger_ = reply.error().cause == Cause::damaged;
    wait_.reset();
    hub_down_ = true;
    return handle_trouble(reply.error(), talk_backoff_, now);
  }
  if (handle_exclusion(*reply)) return;
  const bool new_nonce = reply->nonce != nonce_;
  if (const auto taken = take_news(*reply, asked_); !taken) return exit(taken);
  if (reply->refusal && reply->refusal->is(RefusalCode::stale_nonce) && new_nonce) return;
  if (reply->stamp_bits > stamp_bits_) {
    stamp_bits_ = reply->stamp_bits;
    return tell("many new keys are joining, so the hub asks for a proof of work. That takes a while.");
  }
  if (reply->refusal && reply->retry_seconds) {
    talk_backoff_.defer(*reply->retry_seconds, now);
    return become_waiting("the hub, which is busy: " + reply->refusal->message, now);
  }
  if (reply->refusal && !reply->refusal->is(RefusalCode::too_late)) return handle_refusal(*reply->refusal, asked_, now);

  talk_backoff_.reset();
  greeted_ = true;
  if (std::exchange(hub_down_, false) && std::exchange(trouble_told_, std::nullopt)) tell("the hub is back");
  const auto between = lease_time(campaign_.manifest.policy) / renewals_per_lease;
  // A crowd that was answered together would otherwise renew together ever after.
  renew_at_ = now + between - between * asked_.envelope.bytes.front() / 1024;
  if (asked_.verb == Verb::release) must_release_ = false;
  if (asked_.with_finding) finding_.reset();
  if (asked_.problem == problem_) problem_.reset();
  if (reply->refusal) return handle_refusal(*reply->refusal, asked_, now);
  if (asked_.verb == Verb::ask) errand_ = reply->errand;
  if (reply->lease && asked_.verb == Verb::ask) return handle_lease(*reply->lease, now);
  if (reply->waiting_for) return become_waiting(*reply->waiting_for, now);
  wait_.reset();
}

void Volunteer::handle_refusal(const Refusal& refusal, const Asked& asked, Time now) {
  if (!refusal.is(RefusalCode::too_late) && !refusal.is(RefusalCode::never_leased)) {
    return handle_trouble({.message = "the hub refused a request: " + refusal.message}, talk_backoff_, now);
  }
  if (assignment_ && assignment_->lease.unit == asked.unit) drop_assignment(refusal.message);
}

void Volunteer::handle_lease(const Lease& lease, Time now) {
  wait_.reset();
  const auto& unit = lease.unit;
  // With entries still to fetch, the unit is not one that can be checked. The hub leases it again on the next ask.
  if (hub_length_ > chain_.length()) return;
  if (!allows(campaign_, unit) || unit.base != chain_.base() ||
      unit.round != (unit.ahead() ? chain_.round().next() : chain_.round()) ||
      (unit.after() && (!computed_ || computed_->payload != unit.after() || computed_->round != chain_.round()))) {
    return exit(fail(Cause::failed, "the hub leased a unit that the campaign's manifest does not allow"));
  }
  auto part = attendance_.take_part();
  if (campaign_.manifest.data.is_local() && !part) return;
  assignment_ = {.lease = lease, .weights = chain_.head().weights, .since = now, .part = std::move(part)};
}

void Volunteer::become_waiting(const std::string& what, Time now) {
  // A result that the hub cannot take yet waits for a renewal to bring better news.
  renew_at_ = std::min(renew_at_, now + quiet_wait);
  if (!wait_ || wait_->what != what) wait_ = {.what = what, .tell_at = now + quiet_wait};
}

}  // namespace potluck
