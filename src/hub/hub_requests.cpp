// How the hub answers volunteers.
#include <algorithm>

#include "base/wording.h"
#include "hub/hub.h"

namespace potluck {
namespace {

// Those who wait are tried this often, and whenever something frees a unit. Many are tried less often, so that they
// take the same share of the time as few.
constexpr Duration asker_time{50};
constexpr std::size_t tried_each_millisecond = 4;
constexpr std::size_t hurried_each_millisecond = 40;
// A crowd that waits is answered a few at a time, so that others are served meanwhile, and it returns spread out.
constexpr double dismissal_seconds = 0.001;
constexpr double dismissal_burst_seconds = 0.1;
constexpr double longest_dismissal_seconds = 2;
// Of workers that join or return, beyond the first few seconds' worth.
constexpr double entering_seconds = 0.001;
constexpr double entering_burst_seconds = 2;

// So that volunteers' reports cannot flood the log.
constexpr Duration problem_quiet_time = std::chrono::seconds(5);

}  // namespace

std::optional<Hub::Objection> Hub::judge_rate(const Worker& worker, Time now) {
  if (!roster_.has(worker) && !entering_.admit(entering_seconds, entering_burst_seconds, now)) {
    return Objection{RefusalCode::busy, "many volunteers are arriving at once",
                     returning_workers_.promise(entering_seconds, now)};
  }
  if (roster_.admit_request(worker.key, now)) return std::nullopt;
  return Objection{RefusalCode::busy,
                   format_text("this key is over the limit of {} requests a second", Roster::requests_per_second), 1};
}

void Hub::hear_trusted(const Worker& worker, const Request& request, Time now) {
  if (!members().is_trusted(worker.key)) return;
  warden_.hear(worker, request.finding, request.verb != Verb::renew, now);
  delegates_.hear(worker, request.finding, request.verb != Verb::renew, now);
}

std::optional<Errand> Hub::next_errand(const Worker& worker, Time now) {
  if (!members().is_trusted(worker.key)) return std::nullopt;
  if (auto errand = delegates_.next_errand(worker, std::bind_front(&Warden::path_to_head, &warden_), now))
    return errand;
  return delegates_.is_spared(worker) ? std::nullopt : warden_.next_errand(worker, now);
}

void Hub::handle_request(Caller caller, ByteView body, Time now) {
  Call call{.caller = caller};
  ByteReader reader(body);
  const auto opened = open<Request>(reader, Purpose::request, call);
  if (!opened) return refuse(call, opened.error());
  if (!reader.finished()) return refuse(call, {RefusalCode::oversized, "bytes follow its envelope"});
  const auto& [envelope, request] = *opened;
  call.next_entry = request.next_entry;
  const Worker worker{.key = {envelope.signer.bytes}, .process = request.process};
  if (const auto objection = judge_key(worker.key)) {
    pacer_->release(worker);
    roster_.remove(worker);
    return refuse(call, *objection);
  }
  call.worker = worker;
  if (const auto objection = judge_nonce(envelope, request.nonce, call, now)) return refuse(call, *objection);
  if (const auto objection = judge_rate(worker, now)) return refuse(call, *objection);
  if (const auto bits = warden_.enter(worker.key, request.stamp, now)) {
    const auto refusal = Refusal::of(RefusalCode::needs_stamp, "many new keys are joining, so each proves some work");
    return answer(call, {.refusal = refusal, .stamp_bits = bits}, RefusalCode::needs_stamp);
  }
  if (const auto objection = greet(worker, request, now)) return refuse(call, *objection);
  // It has given up on any earlier request, whose lease would only displace the one that it gets now.
  if (const auto earlier = latest_askers_.extract(worker)) handle_hangup(earlier.mapped());
  handle_problem(worker, request, now);
  hear_trusted(worker, request, now);
  if (request.verb == Verb::release) return handle_release(call, worker, request, now);
  const Asker asker{.call = call,
                    .worker = worker,
                    .computed = request.computed,
                    .wants_work = request.verb == Verb::ask,
                    .until = now + longest_wait,
                    .gated = !warden_.may_lease(worker.key, now)};
  // One that only catches up is not yet counted on.
  if (request.computed || request.lease || gatherings_ != nullptr) pacer_->hear(worker, request.computed, now);
  if (gatherings_ != nullptr && request.response) gatherings_->handle_response(worker, *request.response, now);
  if (request.verb == Verb::renew) return handle_renew(asker, request, now);
  handle_ask(asker, request, now);
}

void Hub::handle_ask(const Asker& asker, const Request& request, Time now) {
  // A lease would lie idle with a volunteer that has much to catch up on.
  if (request.next_entry <= previous_base_ || chain_.ended()) return answer(asker.call);
  serve_askers(now);
  if (try_lease(asker, now)) return;
  if (gatherings_ != nullptr && gatherings_->awaits_response(asker.worker)) return answer(asker.call);
  if (!request.patient || request.next_entry <= chain_.base()) return dismiss(asker);
  hold(asker);
}

std::optional<Hub::Objection> Hub::greet(const Worker& worker, const Request& request, Time now) {
  const auto greeting = roster_.greet(worker, request, finishing(), now);
  if (members().has_withdrawn(worker.key)) roster_.erase_name(worker.key);
  if (greeting == Roster::Greeting::no_room) {
    return Objection{RefusalCode::busy, format_text("the hub is full, at {}", say_count(roster_.size(), "volunteer")),
                     Backlog::longest_promise};
  }
  if (greeting == Roster::Greeting::too_many_machines) {
    return Objection{RefusalCode::busy,
                     format_text("this key has the limit of {} here", say_count(Roster::machines_per_key, "machine")),
                     Backlog::longest_promise};
  }
  if (greeting == Roster::Greeting::joined) tell(format_text("{} joined", roster_.label_of(worker)));
  return std::nullopt;
}

std::optional<Hub::Objection> Hub::judge_lease(const Lease& lease, const VolunteerKey& volunteer) const {
  const auto& unit = lease.unit;
  Objection never{RefusalCode::never_leased, "this unit was never leased to this key"};
  if (!leases_.has(lease, volunteer)) {
    if (!lease.holds(chain_.head().hub, chain_.scope(), volunteer)) return never;
    leases_.add(lease, volunteer);
  }
  if (unit.last_round() < chain_.round() || finishing()) return Objection{RefusalCode::too_late, "its round is over"};
  if (amending_since_ || unit.base < chain_.amended())
    return Objection{RefusalCode::too_late, "the owner has amended the campaign"};
  if (!allows(campaign_, unit) || unit.first_round() > chain_.round()) return never;
  if (!chain_.fits_base(unit)) return never;
  if (unit.base < least_base_) return Objection{RefusalCode::too_late, "the weights that it started from diverged"};
  if (open_round_.contains(unit.slot) || (unit.placing && last_round_.contains(unit.slot))) {
    return Objection{RefusalCode::too_late, "another result for this unit came first"};
  }
  return std::nullopt;
}

void Hub::handle_renew(const Asker& asker, const Request& request, Time now) {
  if (request.lease) {
    if (const auto objection = judge_lease(*request.lease, asker.worker.key)) return refuse(asker.call, *objection);
    leased_ = true;
    pacer_->renew(asker.worker, request.lease->unit, now);
  }
  if (!request.patient || request.next_entry <= chain_.base() || finishing()) return answer(asker.call);
  hold(asker);
}

void Hub::handle_release(const Call& call, const Worker& worker, const Request& request, Time now) {
  pacer_->release(worker);
  askers_due_ = std::min(askers_due_, askers_served_ + Duration(askers_.size() / hurried_each_millisecond));
  if (!request.problem) {
    tell(format_text("{} left", roster_.label_of(worker)));
    roster_.remove(worker);
    warden_.note_leaving(worker, now);
  }
  answer(call);
}

void Hub::handle_problem(const Worker& worker, const Request& request, Time now) {
  if (!request.problem || now < problem_quiet_until_) return;
  problem_quiet_until_ = now + problem_quiet_time;
  problem_ = format_text("{} {}, saying: {}", roster_.label_of(worker),
                         request.verb == Verb::release ? "returned its unit" : "is stuck", *request.problem);
  tell(*problem_, true);
}

bool Hub::try_lease(const Asker& asker, Time now) {
  if (auto errand = asker.wants_work ? next_errand(asker.worker, now) : std::nullopt) {
    answer(asker.call, {.errand = std::move(errand)});
    return true;
  }
  if (!may_lease(asker, now)) return false;
  const auto unit = pacer_->lease(asker.worker, asker.computed, now);
  if (!unit) return false;
  leased_ = true;
  warden_.note_lease(asker.worker.key, *unit);
  delegates_.note_lease(asker.worker, *unit, now);
  roster_.note_lease(asker.worker, budget_.between_units(), now);
  const auto lease = Lease::grant(key_, chain_.scope(), *unit, asker.worker.key);
  leases_.add(lease, asker.worker.key);
  answer(asker.call, {.lease = lease});
  return true;
}

bool Hub::may_lease(const Asker& asker, Time now) const {
  return asker.wants_work && !paused_ && !finishing() && !amending_since_ && !held_for_ && !members().wants_pause() &&
         !budget_.spent() && roster_.may_lease(asker.worker, now) && warden_.may_lease(asker.worker.key, now);
}

void Hub::serve_askers(Time now) {
  if (now < askers_due_) return;
  askers_served_ = now;
  const auto longest = lease_time(campaign_.manifest.policy);
  askers_due_ = now + std::clamp(Duration(askers_.size() / tried_each_millisecond), asker_time, longest / 3);
  if (latest_askers_.size() > 2 * askers_.size())
    std::erase_if(latest_askers_, [this](const auto& each) { return !askers_.contains(each.second); });
  std::set<Rank> hopeless;
  std::erase_if(askers_, [&](const auto& each) {
    const auto& asker = each.second;
    const auto& key = asker.worker.key;
    if (const auto objection = judge_key(key)) {
      pacer_->release(asker.worker);
      refuse({.caller = asker.call.caller, .envelope = asker.call.envelope}, *objection);
      return true;
    }
    pacer_->hear(asker.worker, asker.computed, now);
    if (members().is_trusted(key)) delegates_.hear(asker.worker, std::nullopt, false, now);
    const auto rank = warden_.rank_of(key);
    if ((!hopeless.contains(rank) || members().is_trusted(key)) && try_lease(asker, now)) return true;
    if (pacer_->treats_all_alike() && may_lease(asker, now)) hopeless.insert(rank);
    return false;
  });
}

// Callers are in the order of their deadlines.
void Hub::dismiss_due(Time now) {
  const auto each = std::min(dismissal_seconds, longest_dismissal_seconds / static_cast<double>(roster_.size() + 1));
  while (!askers_.empty()) {
    const auto& [caller, asker] = *askers_.begin();
    if ((caller >= outdated_until_ && now < asker.until) || !dismissing_.admit(each, dismissal_burst_seconds, now))
      return;
    dismiss(asker);
    askers_.erase(askers_.begin());
  }
}

void Hub::hold(const Asker& asker) {
  askers_.emplace(asker.call.caller, asker);
  latest_askers_[asker.worker] = asker.call.caller;
}

void Hub::dismiss(const Asker& asker) {
  answer(asker.call, {.waiting_for = asker.wants_work ? std::optional(waiting_for(asker)) : std::nullopt});
}

void Hub::dismiss_askers() {
  if (!askers_.empty()) outdated_until_ = askers_.rbegin()->first.next();
}

void Hub::handle_hangup(Caller caller) {
  if (const auto asker = askers_.extract(caller)) dismiss(asker.mapped());
}

}  // namespace potluck
