#include "hub/hub.h"

#include <algorithm>

namespace potluck {
namespace {

// The fixed parts of an envelope, and a part's offset.
constexpr std::uint64_t envelope_bytes = 116 + 8;

// Each is a ledger entry, which every volunteer fetches.
constexpr double petitions_per_minute = 120;

// Volunteers stay this long with a campaign that has diverged, for its owner to heal it.
constexpr Duration halt_time = std::chrono::hours(24);

// Until it has timed its keeper.
constexpr double first_keeping_seconds = 0.005;
constexpr double first_keeping_rate = 25e6;

}  // namespace

Hub::Hub(const Campaign& campaign, const SecretKey& key, Recovered recovered, const BlobHash& seed, Time now,
         const std::filesystem::path& scratch)
    : campaign_(campaign),
      key_(key),
      max_payload_bytes_(PayloadFormat::upload(campaign.graph, campaign.manifest.training).max_bytes()),
      chain_(recovered.chain),
      recent_{chain_.head()},
      previous_base_(chain_.base()),
      oldest_round_(recovered.oldest_round),
      nonces_(seed, now),
      warden_(campaign, key, chain_, recovered, seed, now),
      petitions_(petitions_per_minute, now),
      roster_(lease_time(campaign.manifest.policy) + longest_wait),
      budget_(campaign, now),
      pacer_(make_pacer(recovered.deeds, seed, now)),
      gatherings_(dynamic_cast<Gatherings*>(pacer_.get())),
      delegates_(campaign.manifest.policy, (1ULL << 40) + ByteReader(nonces_.current().bytes).read<std::uint32_t>()),
      scratch_(scratch),
      parts_(scratch),
      now_(now),
      keeping_seconds_(first_keeping_seconds + static_cast<double>(max_payload_bytes_) / first_keeping_rate),
      round_since_(now),
      contributors_(std::move(recovered.contributors)),
      evaluation_(std::move(recovered.evaluation)),
      releases_(std::move(recovered.releases)) {
  for (const auto& submission : recovered.last_round) last_round_.emplace(submission.unit().slot, submission);
  pacer_->open_round(budget_.shortest_round(1), now);
  for (const auto& submission : recovered.open_round) {
    pacer_->fill(submission.unit(), submission.volunteer(), now);
    open_round_.emplace(submission.unit().slot, submission);
  }
  if (!evaluation_) return;
  evaluated_ = evaluation_->round;
  goal_met_ = evaluation_->meets(campaign.manifest.goal);
}

std::unique_ptr<Pacer> Hub::make_pacer(std::span<const Deed> deeds, const BlobHash& seed, Time now) {
  const auto& manifest = campaign_.manifest;
  if (manifest.data.is_local()) return std::make_unique<Gatherings>(campaign_, chain_, deeds, seed, now);
  if (manifest.training.pace == Pace::fixed) {
    return make_fixed_pacer(campaign_, chain_, std::bind_front(&Warden::rank_of, &warden_));
  }
  return make_elastic_pacer(campaign_, chain_, ByteReader(nonces_.current().bytes).read<std::uint64_t>());
}

std::uint64_t Hub::max_contribution_bytes() const {
  return envelope_bytes + limits::contribution_text_bytes + std::min(max_payload_bytes_, limits::part_bytes);
}

std::vector<HubAction> Hub::advance(Time now) {
  now_ = now;
  roster_.forget_absent(now);
  budget_.count(traffic_.up + traffic_.down + traffic_.one_time, now);
  for (auto& notice : warden_.advance(now)) actions_.emplace_back(std::move(notice));
  const auto gone = [this](const Worker& worker) { return !members().is_trusted(worker.key) || !roster_.has(worker); };
  for (auto& notice : delegates_.advance(now, gone)) actions_.emplace_back(std::move(notice));
  pacer_->keep_from_overlap(delegates_.stepper());
  if (const auto evaluation = delegates_.take_evaluation()) take_evaluation(*evaluation);
  halted_since_ = is_halted() && !warden_.is_healing() ? std::optional(halted_since_.value_or(now)) : std::nullopt;
  given_up_ = halted_since_ && now - *halted_since_ >= halt_time;
  plan_evaluation();
  if (gatherings_ != nullptr) gather(now);
  if (auto job = next_job(now)) start_job(std::move(*job));
  if (auto errand = warden_.next_errand(warden_.own_engine(), now)) actions_.emplace_back(Examine{std::move(*errand)});
  serve_askers(now);
  dismiss_due(now);
  return std::exchange(actions_, {});
}

void Hub::hold_for(std::optional<std::string> reason) {
  if (held_for_ == reason) return;
  held_for_ = std::move(reason);
  dismiss_askers();
}

template <class Message>
std::expected<std::pair<Signed, Message>, Hub::Objection> Hub::open(ByteReader& reader, Purpose purpose,
                                                                    Call& call) const {
  const auto object = [](RefusalCode code, std::string why) {
    return std::unexpected(Objection{code, std::move(why)});
  };
  auto most = purpose == Purpose::request ? limits::message_bytes : limits::contribution_text_bytes;
  if (purpose == Purpose::order) most = Order::text_bytes;
  auto envelope = Signed::read(reader, most);
  if (!envelope) return object(reader.ok() ? RefusalCode::malformed : RefusalCode::truncated, envelope.error().message);
  call.envelope = hash_of(envelope->encode());
  if (!envelope->holds(purpose, campaign_.id)) {
    return object(RefusalCode::bad_signature, "its signature does not hold for this campaign and purpose");
  }
  call.admitted = !judge_key({envelope->signer.bytes});
  auto message = parse_message<Message>(envelope->text);
  if (!message) return object(RefusalCode::malformed, message.error().message);
  return std::pair(std::move(*envelope), std::move(*message));
}

template std::expected<std::pair<Signed, Request>, Hub::Objection> Hub::open(ByteReader&, Purpose, Call&) const;
template std::expected<std::pair<Signed, Contribution>, Hub::Objection> Hub::open(ByteReader&, Purpose, Call&) const;
template std::expected<std::pair<Signed, Order>, Hub::Objection> Hub::open(ByteReader&, Purpose, Call&) const;

std::optional<Hub::Objection> Hub::judge_key(const VolunteerKey& key) const {
  return warden_.members().refusal_of(key).transform([](const Refusal& refusal) {
    return Objection{refusal.is(RefusalCode::banned) ? RefusalCode::banned : RefusalCode::not_admitted,
                     refusal.message};
  });
}

std::optional<Hub::Objection> Hub::judge_nonce(const Signed& envelope, const Nonce& nonce, const Call& call, Time now) {
  // A volunteer from an earlier term learns of this one from the entries in the refusal.
  if (envelope.term != chain_.scope().term) return Objection{RefusalCode::stale_nonce, "it is from another term"};
  const auto verdict = nonces_.admit(nonce, call.envelope, now);
  if (verdict == Nonces::Verdict::stale) return Objection{RefusalCode::stale_nonce, "use the nonce in this reply"};
  if (verdict == Nonces::Verdict::replayed) return Objection{RefusalCode::replayed, "this very request came before"};
  return std::nullopt;
}

void Hub::add_news(const Call& call, Reply& reply) const {
  reply.ledger_length = chain_.length();
  reply.head = chain_.head().hash();
  reply.oldest_round = oldest_round_;
  if (evaluation_) {
    reply.loss = evaluation_->loss;
    reply.evaluated_round = evaluation_->round;
  }
  if (paused_ && given_up_) reply.halted = paused_->message;
  if (paused_) {
    reply.paused = true;
    reply.waiting_for = waiting_for();
  }
  if (gatherings_ != nullptr && call.worker) reply.summons = gatherings_->summons_for(*call.worker);
  if (round_seconds_.known()) reply.round_seconds = round_seconds_.value();
  if (call.next_entry && *call.next_entry >= recent_.front().index) {
    reply.entries.assign(std::ranges::lower_bound(recent_, *call.next_entry, {}, &Entry::index), recent_.end());
  }
}

void Hub::answer(const Call& call, Reply reply, std::optional<RefusalCode> refused) {
  reply.answers = call.envelope;
  reply.nonce = nonces_.current();
  if (call.admitted || !campaign_.manifest.trust.is_private()) add_news(call, reply);
  const auto message = Signed::make(key_, Purpose::reply, chain_.scope(), print_message(reply));
  actions_.emplace_back(Answer{
      .caller = call.caller, .refused = refused, .body = message.encode(), .retry_seconds = reply.retry_seconds});
}

void Hub::refuse(const Call& call, const Objection& objection) {
  Reply reply{.refusal = Refusal::of(objection.code, objection.why), .retry_seconds = objection.retry_seconds};
  if (objection.code == RefusalCode::busy && !reply.retry_seconds) {
    reply.retry_seconds = returning_results_.promise(keeping_seconds_, now_);
  }
  answer(call, std::move(reply), objection.code);
}

void Hub::handle_unread(Caller caller, RefusalCode code, std::string_view why) {
  refuse({.caller = caller}, {code, std::string(why)});
}

}  // namespace potluck
