// How the hub answers volunteers.
#include <algorithm>

#include "base/wording.h"
#include "hub/hub.h"

namespace potluck {
namespace {

// Payloads that wait for the disk are in memory.
constexpr std::uint64_t max_deliveries = 256;
constexpr std::uint64_t delivery_budget_bytes = 512 * limits::MiB;

// So that volunteers' reports cannot flood the log.
constexpr Duration problem_quiet_time = std::chrono::seconds(5);

}  // namespace

template <class Message>
std::expected<std::pair<Signed, Message>, Hub::Objection> Hub::open(ByteReader& reader, Purpose purpose,
                                                                    Call& call) const {
  const auto object = [](RefusalCode code, std::string why) {
    return std::unexpected(Objection{code, std::move(why)});
  };
  auto envelope =
      Signed::read(reader, purpose == Purpose::request ? limits::message_bytes : limits::contribution_text_bytes);
  if (!envelope) return object(reader.ok() ? RefusalCode::malformed : RefusalCode::truncated, envelope.error().message);
  call.envelope = hash_of(envelope->encode());
  if (!envelope->holds(purpose, campaign_.id)) {
    return object(RefusalCode::bad_signature, "its signature does not hold for this campaign and purpose");
  }
  auto message = parse_message<Message>(envelope->text);
  if (!message) return object(RefusalCode::malformed, message.error().message);
  return std::pair(std::move(*envelope), std::move(*message));
}

void Hub::handle_request(Caller caller, ByteView body, Time now) {
  Call call{.caller = caller};
  ByteReader reader(body);
  const auto opened = open<Request>(reader, Purpose::request, call);
  if (!opened) return refuse(call, opened.error());
  if (!reader.finished()) return refuse(call, {RefusalCode::oversized, "bytes follow its envelope"});
  const auto& [envelope, request] = *opened;
  call.next_entry = request.next_entry;
  // A volunteer from an earlier term learns of this one from the entries in the refusal.
  if (envelope.term != chain_.scope().term) return refuse(call, {RefusalCode::stale_nonce, "it is from another term"});
  const Worker worker{.key = {envelope.signer.bytes}, .process = request.process};
  if (const auto objection = admit(worker, request, call, now)) return refuse(call, *objection);
  handle_problem(worker, request, now);
  if (request.verb == Verb::renew) return handle_renew(call, worker, request, now);
  if (request.verb == Verb::release) return handle_release(call, worker, request);

  // A lease would lie idle with a volunteer that has much to catch up on.
  if (request.next_entry <= previous_base_ || chain_.ended()) return answer(call);
  serve_askers(now);
  const Asker asker{.call = call, .worker = worker, .until = now + longest_wait};
  if (try_lease(asker, now)) return;
  if (!request.patient || request.next_entry <= chain_.base()) return answer(call, {.waiting_for = waiting_for()});
  askers_.emplace(caller, asker);
}

std::optional<Hub::Objection> Hub::admit(const Worker& worker, const Request& request, const Call& call, Time now) {
  const auto verdict = nonces_.admit(request.nonce, call.envelope, now);
  if (verdict == Nonces::Verdict::stale) return Objection{RefusalCode::stale_nonce, "use the nonce in this reply"};
  if (verdict == Nonces::Verdict::replayed) return Objection{RefusalCode::replayed, "this very request came before"};
  const auto greeting = roster_.greet(worker, request.name, now);
  if (greeting == Roster::Greeting::no_room) {
    return Objection{RefusalCode::busy, std::format("the hub is full, at {}", say_count(roster_.size(), "volunteer"))};
  }
  if (greeting == Roster::Greeting::joined) tell(std::format("{} joined", roster_.label_of(worker)));
  return std::nullopt;
}

std::optional<Hub::Objection> Hub::judge_lease(const Lease& lease, const VolunteerKey& volunteer) const {
  const auto& unit = lease.unit;
  const auto& recipe = campaign_.manifest.training;
  Objection never{RefusalCode::never_leased, "this unit was never leased to this key"};
  if (!lease.holds(chain_.head().hub, chain_.scope(), volunteer)) return never;
  if (unit.round < chain_.round() || finishing()) return Objection{RefusalCode::too_late, "its round is over"};
  if (unit.slot >= recipe.units_per_round || unit != unit_for(recipe, chain_.base(), chain_.round(), unit.slot)) {
    return never;
  }
  if (slots_.filled(unit.slot)) return Objection{RefusalCode::too_late, "another result for this unit came first"};
  return std::nullopt;
}

void Hub::handle_renew(const Call& call, const Worker& worker, const Request& request, Time now) {
  if (request.lease) {
    if (const auto objection = judge_lease(*request.lease, worker.key)) return refuse(call, *objection);
    slots_.renew(worker, request.lease->unit.slot, now);
  }
  answer(call);
}

void Hub::handle_release(const Call& call, const Worker& worker, const Request& request) {
  slots_.release(worker);
  if (!request.problem) {
    tell(std::format("{} left", roster_.label_of(worker)));
    roster_.remove(worker);
  }
  answer(call);
}

void Hub::handle_problem(const Worker& worker, const Request& request, Time now) {
  if (!request.problem || now < problem_quiet_until_) return;
  problem_quiet_until_ = now + problem_quiet_time;
  problem_ = std::format("{} {}, saying: {}", roster_.label_of(worker),
                         request.verb == Verb::release ? "returned its unit" : "is stuck", *request.problem);
  tell(*problem_, true);
}

bool Hub::try_lease(const Asker& asker, Time now) {
  const auto slot = paused_ || finishing() ? std::nullopt : slots_.take(asker.worker, now);
  if (!slot) return false;
  const auto unit = unit_for(campaign_.manifest.training, chain_.base(), chain_.round(), *slot);
  answer(asker.call, {.lease = Lease::grant(key_, chain_.scope(), unit, asker.worker.key)});
  return true;
}

void Hub::serve_askers(Time now) {
  for (; !askers_.empty(); askers_.erase(askers_.begin())) {
    const auto& asker = askers_.begin()->second;
    if (try_lease(asker, now)) continue;
    if (now < asker.until) return;
    answer(asker.call, {.waiting_for = waiting_for()});
  }
}

void Hub::dismiss_askers() {
  for (const auto& [caller, asker] : std::exchange(askers_, {})) answer(asker.call, {.waiting_for = waiting_for()});
}

void Hub::handle_hangup(Caller caller) {
  if (const auto asker = askers_.extract(caller)) answer(asker.mapped().call, {.waiting_for = waiting_for()});
}

std::optional<Hub::Objection> Hub::judge(const Submission& submission, std::size_t payload_bytes) const {
  const auto declared = submission.contribution.payload.bytes;
  if (declared > max_payload_bytes_ || payload_bytes > declared) {
    return Objection{RefusalCode::oversized,
                     std::format("its payload has {} bytes, and may have {}", std::max(declared, payload_bytes),
                                 std::min(declared, max_payload_bytes_))};
  }
  if (payload_bytes < declared) {
    return Objection{RefusalCode::truncated, std::format("only {} of its {} bytes came", payload_bytes, declared)};
  }
  const auto same = [&](const Submission& other) {
    return other.volunteer() == submission.volunteer() && other.unit() == submission.unit();
  };
  for (const auto* round : {&open_round_, &last_round_}) {
    const auto kept = round->find(submission.unit().slot);
    if (kept != round->end() && same(kept->second)) {
      return Objection{RefusalCode::replayed, "this key's result for this unit is counted already"};
    }
  }
  if (auto objection = judge_lease(submission.contribution.lease, submission.volunteer())) return objection;
  if (submission.message.term != chain_.scope().term) {
    return Objection{RefusalCode::bad_signature, "it is signed for another term"};
  }
  if (paused_) return Objection{RefusalCode::paused, paused_->message};
  if (jobs_.size() >= std::clamp<std::uint64_t>(delivery_budget_bytes / max_payload_bytes_, 2, max_deliveries) ||
      std::ranges::any_of(jobs_, [&](const auto& job) { return job && same(job->submission); })) {
    return Objection{RefusalCode::busy, "the hub is still storing earlier contributions"};
  }
  return std::nullopt;
}

void Hub::handle_contribution(Caller caller, Bytes body) {
  Call call{.caller = caller};
  ByteReader reader(body);
  auto opened = open<Contribution>(reader, Purpose::contribution, call);
  if (!opened) return refuse(call, opened.error());
  Submission submission{.message = std::move(opened->first), .contribution = std::move(opened->second)};
  const auto payload_bytes = reader.rest().size();
  if (const auto objection = judge(submission, payload_bytes)) return refuse(call, *objection);
  body.erase(body.begin(), body.end() - static_cast<std::ptrdiff_t>(payload_bytes));
  actions_.emplace_back(
      KeepJob{.submission = submission, .name = roster_.name_of(submission.volunteer()), .payload = std::move(body)});
  jobs_.emplace_back(Delivery{.call = call, .submission = std::move(submission)});
}

}  // namespace potluck
