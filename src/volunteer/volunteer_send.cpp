// The lane that delivers results.
#include "base/wording.h"
#include "volunteer/volunteer.h"

namespace potluck {
namespace {

constexpr int max_refusals = 3;

}  // namespace

void Volunteer::plan_send(Time now) {
  // The reply that is on its way tells whether a result counted.
  if (sending_) return;
  while (!results_.empty() && is_over(results_.front().lease.unit)) drop_result("its round is over", now);
  if (results_.empty() || hub_paused_ || !send_backoff_.ready(now)) return;
  const auto& result = results_.front();

  const auto rest = ByteView(*result.payload).subspan(result.sent_bytes);
  const bool direct = direct_ && result.sent_bytes == 0;
  const auto part = direct ? rest : rest.first(std::min<std::uint64_t>(rest.size(), gauge_.part_bytes()));
  Submit submit{.whole = part.size() == result.payload->size(), .body = result.envelope, .direct = direct};
  if (!submit.whole) append_value(submit.body, result.sent_bytes);
  append(submit.body, part);
  sending_ = {.since = now, .bytes = submit.body.size()};
  actions_.emplace_back(std::move(submit));
}

void Volunteer::handle_submitted(const Result<Bytes>& body, Time now) {
  const auto transfer = std::exchange(sending_, std::nullopt).value_or(Transfer());
  auto& result = results_.front();
  const auto reply = open_reply(body, hash_of(result.envelope));
  if (!reply) {
    hub_down_ = true;
    renew_at_ = now;
    gauge_.note_cut(transfer.bytes, now - transfer.since);
    return handle_trouble(reply.error(), send_backoff_, now);
  }
  if (handle_exclusion(*reply)) return;
  gauge_.note_sent(transfer.bytes, now - transfer.since);
  // "Replayed" means that an earlier try got through, and only its reply was lost.
  if (reply->refusal && !reply->refusal->is(RefusalCode::replayed)) {
    return handle_unaccepted(*reply, *reply->refusal, now);
  }
  if (!reply->received) return handle_accepted();
  const auto before =
      std::exchange(result.sent_bytes, *reply->received < result.payload->size() ? *reply->received : 0);
  if (result.sent_bytes > before) return send_backoff_.reset();
  send_backoff_.fail(now);
}

void Volunteer::handle_unaccepted(const Reply& reply, const Refusal& refusal, Time now) {
  if (refusal.is(RefusalCode::paused) || refusal.is(RefusalCode::busy)) {
    send_backoff_.defer(reply.retry_seconds.value_or(0), now);
    gauge_.note_turned_away();
    // Another reply will tell when the hub takes results again.
    hub_paused_ = refusal.is(RefusalCode::paused);
    return become_waiting(reply.waiting_for.value_or("the hub to take this unit's result"), now);
  }
  if (refusal.is(RefusalCode::too_late)) return drop_result(refusal.message, now);
  const Error error{.message = "the hub refused this unit's result: " + refusal.message};
  results_.front().sent_bytes = 0;
  if (++results_.front().refusals < max_refusals) return handle_trouble(error, send_backoff_, now);
  results_.clear();
  give_up(error.message, now);
}

void Volunteer::handle_accepted() {
  const auto& manifest = campaign_.manifest;
  const auto& result = results_.front();
  const auto tokens = tokens_of(manifest, result.lease.unit);
  const auto speed = static_cast<std::uint64_t>(static_cast<double>(tokens) / result.seconds);
  const auto done = manifest.goal.tokens.transform(
      [&](std::uint64_t goal) { return format_text(", {}% of the goal", 100 * chain_.head().tokens / goal); });
  tell(format_text("{}: training loss {:.3f}, {}/s{}{}", label_of(result.lease.unit), result.loss,
                   say_count(speed, manifest.counted()), loss_ ? format_text(", held-out loss {:.3f}", *loss_) : "",
                   done.value_or("")));
  ++units_done_;
  tokens_done_ += tokens;
  failures_ = 0;
  results_.pop_front();
  wait_.reset();
  send_backoff_.reset();
}

void Volunteer::drop_result(std::string_view why, Time now) {
  const auto& result = results_.front();
  tell(format_text("{} is no longer needed: {}", label_of(result.lease.unit), why));
  if (auto advice = gauge_.advise_up(result.envelope.size() + result.payload->size(), round_seconds_, now))
    tell(std::move(*advice), true);
  results_.pop_front();
  send_backoff_.reset();
}

}  // namespace potluck
