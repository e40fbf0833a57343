// How the warden follows the ledger, and what it adds to it.
#include "trust/warden.h"

#include <algorithm>
#include <ranges>

namespace potluck {
namespace {

constexpr std::size_t listed_bans = 20;
constexpr std::size_t listed_heals = 20;

// Verdicts wait this long to share an entry. One that a crash loses is found again.
constexpr Duration record_time = std::chrono::seconds(30);

template <class Items>
void drop_front(Items& items, std::size_t count) {
  items.erase(items.begin(), items.begin() + static_cast<std::ptrdiff_t>(count));
}

BlobHash derived(const BlobHash& seed, std::string_view purpose) {
  return hash_of(bytes_of(format_text("{} {}", purpose, seed.hex())));
}

Urgency urgency_of(std::string_view reason) {
  if (reason == "chance") return Urgency::routine;
  return reason == "new" ? Urgency::precaution : Urgency::suspect;
}

}  // namespace

Warden::Warden(const Campaign& campaign, const SecretKey& key, const Chain& chain, const Recovered& recovered,
               const BlobHash& seed, Time now)
    : campaign_(campaign),
      key_(key),
      chain_(chain),
      secret_(derived(seed, "audits")),
      own_engine_{.key = key.public_key<VolunteerKey>()},
      members_(campaign),
      registrar_(campaign, now),
      gate_(campaign.manifest),
      round_since_(now),
      screen_(campaign),
      audits_(secret_),
      examiners_(lease_time(campaign.manifest.policy) + std::chrono::seconds(20),
                 ByteReader(derived(seed, "errands").bytes).read<std::uint32_t>()),
      examiner_seen_(now),
      recorded_at_(now),
      lineage_(campaign.manifest.policy) {
  members_.set_owner(chain.owner());
  examiners_.hear(own_engine_, now);
  for (const auto& deed : recovered.deeds) {
    absorb(deed);
    const auto* details = std::get_if<TrustDetails>(&deed.details);
    if (details == nullptr) continue;
    for (const auto& pgp_key : details->pgp_keys) members_.update(pgp_key);
    for (const auto& audit : details->audits) {
      audits_.restore(audit);
      absorb_verdict(audit, deed.entry.round);
    }
    for (const auto& record : details->orders) {
      if (const auto order = parse_message<Order>(record.order.text)) absorb_order(*order, record, deed.entry.round);
    }
  }
  for (const auto& submission : recovered.open_round) note_result(submission.volunteer(), now);
  prune(recovered.oldest_round);
  for (const auto& banned : std::views::keys(members_.bans())) plan_spot_checks(banned);
}

void Warden::absorb(const Deed& deed) {
  lineage_.add(deed);
  if (const auto* round = std::get_if<RoundDetails>(&deed.details)) return absorb_round(deed, *round);
  history_.add(deed);
  if (const auto* heal = std::get_if<HealDetails>(&deed.details)) absorb_heal(deed.entry, *heal);
}

void Warden::absorb_round(const Deed& deed, const RoundDetails& details) {
  memory_.usual = details.usual;
  const auto units = history_.add(deed);
  for (const auto& [unit, merged] : std::views::zip(units, details.merged)) {
    standing_.note_delivery(unit->volunteer);
    if (merged.audit) audits_.add(*unit, urgency_of(*merged.audit));
  }
}

void Warden::absorb_heal(const Entry& entry, const HealDetails& details) {
  for (const auto& key : details.banned) accused_.erase(key);
  if (details.divergence) divergences_.push_back(entry.round);
  // Work from other weights has other sizes.
  memory_ = {};
  auto report = details.report;
  report.entry = entry.index;
  keep_report(std::move(report));
}

void Warden::keep_report(HealReport report) {
  tally_.heals.push_back(std::move(report));
  if (tally_.heals.size() > listed_heals) drop_front(tally_.heals, 1);
}

void Warden::absorb_verdict(const AuditRecord& record, RoundIndex round) {
  history_.note_verdict(record.unit, record.verdict);
  // A banned key's old work earns it nothing, and says nothing of other newcomers.
  if (!members_.is_banned(record.volunteer)) standing_.note_verdict(record, round);
  // Each verdict on a banned key's work may show more to heal, or where to look next.
  if (members_.is_banned(record.volunteer)) accused_.try_emplace(record.volunteer, round);
  tally_.passed += record.verdict == Verdict::passed ? 1 : 0;
  tally_.failed += record.verdict == Verdict::failed ? 1 : 0;
  tally_.lapsed += record.verdict == Verdict::lapsed ? 1 : 0;
  tally_.redone_tokens += record.redone * record.samples * campaign_.manifest.tokens_per_sample();
  inquiries_stale_ = true;
}

void Warden::absorb_order(const Order& order, const OrderRecord& record, RoundIndex round) {
  for (const auto& voucher : members_.apply(order, record, round)) standing_.demote(voucher);
  if (!order.key) return;
  if (order.action == Action::unban) accused_.erase(*order.key);
  if (order.action != Action::ban) return;
  standing_.demote(*order.key);
  gate_.note_leaving(*order.key);
  accused_[*order.key] = round;
  inquiries_stale_ = true;
}

void Warden::handle_deed(const Deed& deed, Time now) {
  absorb(deed);
  if (deed.entry.kind == EntryKind::heal) tell(describe(tally_.heals.back()));
  if (deed.entry.kind != EntryKind::round) return;
  memory_ = std::move(next_memory_);
  excused_ = std::move(next_excused_);
  std::uint64_t samples = 0;
  const auto first = history_.units().lower_bound({.round = {deed.entry.round.value - 1}});
  for (auto each = first; each != history_.units().end(); ++each) samples += each->second.unit().samples();
  gate_.open_round(samples, now - std::exchange(round_since_, now));
  round_has_proven_ = false;
  inquiries_stale_ = true;
}

void Warden::prune(RoundIndex oldest) {
  for (auto id = audits_.oldest(); id && id->round < oldest; id = audits_.oldest()) record(audits_.lapse(*id));
  history_.prune(oldest);
  lineage_.prune(oldest);
}

std::vector<Notice> Warden::advance(Time now) {
  examiners_.hear(own_engine_, now);
  const auto distrusted = [this](const Worker& worker) {
    return worker != own_engine_ && !members_.is_trusted(worker.key);
  };
  for (const auto& subject : examiners_.forget(now, distrusted)) give_back(subject);
  // An engine that has failed is tried again now and then, but not counted on.
  const bool here = examiners_.any(now, engine_failed_ ? std::optional(own_engine_.key) : std::nullopt);
  inquiries_stale_ = std::exchange(examiner_here_, here) != here || inquiries_stale_;
  if (here) examiner_seen_ = now;
  plan_heal(now);
  holds_round_ = should_hold(now);
  return std::exchange(notices_, {});
}

std::optional<Job> Warden::next_job(bool hurry, Time now) {
  if (!unrecorded_.orders.empty() || (!unrecorded_.audits.empty() && (hurry || now - recorded_at_ >= record_time))) {
    recorded_at_ = now;
    return TrustJob{unrecorded_};
  }
  return heal_ ? heal_->next_job(chain_.round()) : std::nullopt;
}

void Warden::handle_outcome(const Job& job, const JobOutcome& outcome) {
  if (const auto* trust = std::get_if<TrustJob>(&job)) {
    drop_front(unrecorded_.audits, trust->details.audits.size());
    drop_front(unrecorded_.orders, trust->details.orders.size());
    drop_front(unrecorded_.pgp_keys, trust->details.pgp_keys.size());
  } else if (heal_ && std::holds_alternative<DraftJob>(job)) {
    heal_->handle_draft(outcome.result.transform([&] { return outcome.draft; }));
  } else if (heal_ && !outcome.result) {
    heal_->stop(outcome.result.error().cause == Cause::not_finite ? outcome.result.error().message
                                                                  : "the hub cannot read the blobs that this needs");
  } else if (heal_) {
    heal_.reset();
  }
}

bool Warden::is_busy() const { return is_healing() || !accused_.empty() || (examiner_here_ && audits_.size() > 0); }

// A unit may have started from the weights of two rounds before the one that merged it.
std::optional<RoundIndex> Warden::oldest_needed() const {
  if (heal_) return heal_->oldest_needed();
  if (!accused_.empty()) return RoundIndex();
  return audits_.oldest().transform(
      [](const MergedId& id) { return RoundIndex{id.round.value - std::min<std::uint64_t>(id.round.value, 2)}; });
}

TrustStatus Warden::status() const {
  auto status = tally_;
  status.audits = campaign_.manifest.audits();
  status.auditor = examiner_here_;
  status.queued = audits_.size();
  status.unchecked_tokens = audits_.queued_samples() * campaign_.manifest.tokens_per_sample();
  status.tolerance = audits_.tolerance();
  status.banned = members_.bans().size();
  status.bans.resize(std::min(listed_bans, members_.bans().size()));
  std::ranges::partial_sort_copy(std::views::values(members_.bans()), status.bans, std::greater(), &Ban::round,
                                 &Ban::round);
  members_.list_in(status);
  if (heal_) status.heals.push_back(heal_->report());
  for (const auto& plan : plans_) status.heals.push_back({.id = plan.id, .cause = plan.cause});
  return status;
}

}  // namespace potluck
