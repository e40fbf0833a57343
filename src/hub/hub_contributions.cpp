// How the hub takes a result in: it judges it, hands it to the keeper, and answers once that has made it durable.
#include <algorithm>

#include "hub/hub.h"

namespace potluck {
namespace {

// Of the payloads that wait for the keeper. The rest are set aside.
constexpr std::uint64_t delivery_memory_bytes = 32 * limits::MiB;
// A volunteer would not wait for much longer.
constexpr double longest_queue_seconds = 20;
// At the fixed pace, a round's slots bound those that count.
constexpr std::uint64_t spare_deliveries = 256;
constexpr std::size_t uploads_per_machine = 4;

}  // namespace

std::optional<Hub::Objection> Hub::judge(const Submission& submission, std::uint64_t reach_bytes) const {
  if (auto objection = judge_key(submission.volunteer())) return objection;
  const auto& unit = submission.unit();
  const auto declared = submission.contribution.payload.bytes;
  if (declared > max_payload_bytes_ || reach_bytes > declared) {
    return Objection{RefusalCode::oversized,
                     format_text("its payload has {} bytes, and may have {}", std::max(declared, reach_bytes),
                                 std::min(declared, max_payload_bytes_))};
  }
  const auto same = [&](const Submission& other) {
    return other.volunteer() == submission.volunteer() && other.unit() == unit;
  };
  for (const auto* round : {&open_round_, &last_round_}) {
    const auto kept = round->find(unit.slot);
    if (kept != round->end() && same(kept->second)) {
      return Objection{RefusalCode::replayed, "this key's result for this unit is counted already"};
    }
  }
  if (auto objection = judge_lease(submission.contribution.lease, submission.volunteer())) return objection;
  if (gatherings_ != nullptr && !gatherings_->takes(submission)) {
    return Objection{RefusalCode::too_late, "the other members have gone on without it"};
  }
  if (submission.message.term != chain_.scope().term) {
    return Objection{RefusalCode::bad_signature, "it is signed for another term"};
  }
  if (paused_) return Objection{RefusalCode::paused, paused_->message};

  const auto waiting = jobs_.size() + held_.size();
  if ((waiting >= 2 && static_cast<double>(waiting) * keeping_seconds_ > longest_queue_seconds) ||
      open_round_.size() + waiting >= limits::units_per_round + (unit.placing ? 0 : spare_deliveries)) {
    return Objection{RefusalCode::busy, "the hub is still storing earlier contributions"};
  }
  const auto own = delivering_.find(submission.volunteer());
  if (own != delivering_.end() && (own->second.contains(submission.contribution.lease.signature) ||
                                   own->second.size() >= most_uploads_of(own->first))) {
    return Objection{RefusalCode::busy, "the hub is still storing this key's earlier contributions"};
  }
  return std::nullopt;
}

std::size_t Hub::most_uploads_of(const VolunteerKey& key) const {
  return uploads_per_machine * std::max<std::size_t>(roster_.count_machines(key), 1);
}

std::optional<Submission> Hub::open_contribution(ByteReader& reader, Call& call) {
  auto opened = open<Contribution>(reader, Purpose::contribution, call);
  if (opened) return Submission{.message = std::move(opened->first), .contribution = std::move(opened->second)};
  refuse(call, opened.error());
  return std::nullopt;
}

void Hub::handle_contribution(Caller caller, Bytes body) {
  Call call{.caller = caller};
  ByteReader reader(body);
  auto submission = open_contribution(reader, call);
  if (!submission) return;
  const auto bytes = reader.rest().size();
  if (const auto declared = submission->contribution.payload.bytes;
      bytes < declared && declared <= max_payload_bytes_) {
    return refuse(call, {RefusalCode::truncated, format_text("only {} of its {} bytes came", bytes, declared)});
  }
  if (const auto objection = judge(*submission, bytes)) return refuse(call, *objection);
  body.erase(body.begin(), body.end() - static_cast<std::ptrdiff_t>(bytes));
  deliver(call, std::move(*submission), Bulk(std::move(body)));
}

void Hub::handle_part(Caller caller, ByteView body, Time now) {
  Call call{.caller = caller};
  ByteReader reader(body);
  const auto submission = open_contribution(reader, call);
  if (!submission) return;
  const auto offset = std::min(reader.read<std::uint64_t>(), max_payload_bytes_ + 1);
  if (!reader.ok()) return refuse(call, {RefusalCode::truncated, "it has no offset"});
  if (const auto objection = judge(*submission, offset + reader.rest().size())) return refuse(call, *objection);
  const auto added = parts_.add(*submission, offset, reader.rest(), most_uploads_of(submission->volunteer()), now);
  if (!added) return refuse_for_disk(call, added.error(), now_);
  const auto received = *added;
  if (!received) return refuse(call, {RefusalCode::busy, "the hub has no room for another upload yet"});
  if (*received < submission->contribution.payload.bytes || *received == 0) return answer(call, {.received = received});
  deliver(call, *submission, parts_.take(*submission));
}

std::optional<Submission> Hub::vet(Caller caller, ByteView body) {
  Call call{.caller = caller};
  ByteReader reader(body);
  auto submission = open_contribution(reader, call);
  const auto objection = submission ? judge(*submission, 0) : std::nullopt;
  if (!objection) return submission;
  refuse(call, *objection);
  return std::nullopt;
}

std::optional<Submission> Hub::would_take(ByteView envelope) const {
  Call call;
  ByteReader reader(envelope);
  auto opened = open<Contribution>(reader, Purpose::contribution, call);
  if (!opened) return std::nullopt;
  Submission submission{.message = std::move(opened->first), .contribution = std::move(opened->second)};
  return judge(submission, 0) ? std::nullopt : std::optional(std::move(submission));
}

void Hub::handle_address(Caller caller, const Submission& submission, std::optional<std::string> address) {
  answer({.caller = caller, .envelope = hash_of(submission.message.encode())},
         {.received = 0, .upload = std::move(address)});
}

void Hub::handle_collected(Caller caller, Submission submission, Result<Bulk> payload) {
  const Call call{.caller = caller, .envelope = hash_of(submission.message.encode())};
  if (!payload && payload.error().cause != Cause::disk) {
    return refuse(call, {RefusalCode::truncated, "the hub cannot get its payload from the bucket or from peers"});
  }
  if (const auto objection = judge(submission, 0)) return refuse(call, *objection);
  deliver(call, std::move(submission), std::move(payload));
}

void Hub::deliver(const Call& call, Submission submission, Result<Bulk> payload) {
  if (payload && !payload->is_mapped() && delivering_bytes_ + payload->size() > delivery_memory_bytes) {
    payload = Bulk::set_aside(payload->bytes(), scratch_);
  }
  if (!payload) return refuse_for_disk(call, payload.error(), now_);
  const auto key = submission.volunteer();
  Delivery delivery{call, submission, now_, payload->is_mapped() ? 0 : payload->size()};
  delivering_[key].insert(submission.contribution.lease.signature);
  delivering_bytes_ += delivery.memory_bytes;
  KeepJob job{std::move(submission), roster_.name_of(key), roster_.team_of(key), *std::move(payload)};
  if (closing_ && (!job_ || prepares_close())) {
    held_.emplace_back(std::move(delivery), std::move(job));
    return;
  }
  actions_.emplace_back(std::move(job));
  jobs_.emplace_back(std::move(delivery));
}

void Hub::release_held() {
  for (auto& [delivery, keep] : std::exchange(held_, {})) {
    actions_.emplace_back(std::move(keep));
    jobs_.emplace_back(std::move(delivery));
  }
}

void Hub::refuse_for_disk(const Call& call, const Error& error, Time now) {
  become_paused(error, now);
  refuse(call, {RefusalCode::paused, paused_.value_or(Error{}).message});
}

void Hub::forget(const Delivery& delivery, Time now) {
  const auto own = delivering_.find(delivery.submission.volunteer());
  own->second.erase(delivery.submission.contribution.lease.signature);
  if (own->second.empty()) delivering_.erase(own);
  delivering_bytes_ -= delivery.memory_bytes;
  keeping_seconds_ += (seconds_of(now - std::max(keeper_free_, delivery.since)) - keeping_seconds_) / 16;
}

void Hub::handle_kept(const Delivery& delivery, const JobOutcome& outcome, Time now) {
  const auto& [call, submission] = std::tie(delivery.call, delivery.submission);
  const auto& result = outcome.result;
  if (result) {
    pacer_->fill(submission.unit(), submission.volunteer(), now);
    auto& kept = open_round_[submission.unit().slot] = submission;
    kept.profile = outcome.profile;
    kept.arrival = ++arrivals_;
    warden_.note_result(submission.volunteer(), now);
    problem_.reset();
    traffic_.dense +=
        sizeof(float) * campaign_.graph.size() * submission.unit().samples() / campaign_.manifest.training.batch;
    return answer(call);
  }
  const auto& [cause, why] = result.error();
  if (cause == Cause::cancelled) return refuse(call, {RefusalCode::too_late, why});
  if (cause == Cause::damaged || cause == Cause::not_finite) {
    tell(format_text("refused a contribution of {}: {}", submission.volunteer().brief(), why), true);
    return refuse(call, {cause == Cause::damaged ? RefusalCode::malformed : RefusalCode::not_finite, why});
  }
  refuse_for_disk(call, result.error(), now);
}

}  // namespace potluck
