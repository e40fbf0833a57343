// Who gets into a round, and what each contribution counts for.
#include <algorithm>
#include <ranges>

#include "trust/warden.h"

namespace potluck {
namespace {

// After a mild suspicion has led to an audit. This bounds what a key with unusual but honest work costs.
constexpr std::uint32_t excused_units = 32;

// Rounds go this far without a single verdict.
constexpr std::uint64_t unaudited_rounds = 1;

}  // namespace

struct Warden::Weighing {
  const Submission* submission = nullptr;
  bool proven = false;
  bool banned = false;
  Screened screened;
  MergedContribution merged;
};

Rank Warden::rank_of(const VolunteerKey& key) const {
  if (!campaign_.manifest.audits() || members_.is_trusted(key) || members_.is_invited(key) ||
      standing_.has_record(key)) {
    return Rank::proven;
  }
  if (!standing_.has_delivered(key)) return Rank::stranger;
  // Where nobody has ever audited, to have delivered is all the record that there can be.
  return standing_.anyone_passed() || examiner_here_ ? Rank::newcomer : Rank::proven;
}

std::optional<std::uint32_t> Warden::enter(const VolunteerKey& key, std::optional<std::uint64_t> stamp, Time now) {
  if (campaign_.manifest.trust.admission != Admission::open || standing_.has_delivered(key) ||
      members_.is_trusted(key) || members_.is_invited(key)) {
    return std::nullopt;
  }
  return registrar_.enter(key, stamp, now);
}

bool Warden::may_lease(const VolunteerKey& key, Time now) const {
  return rank_of(key) == Rank::proven || gate_.is_open(standing_, chain_.round(), now);
}

void Warden::note_result(const VolunteerKey& key, Time now) {
  standing_.note_delivery(key);
  const auto rank = rank_of(key);
  gate_.note_result(key, rank, now);
  round_has_proven_ = round_has_proven_ || rank == Rank::proven;
}

void Warden::note_leaving(const Worker& worker, Time now) {
  gate_.note_leaving(worker.key);
  for (const auto& subject : examiners_.forget(now, [&](const Worker& other) { return other == worker; })) {
    give_back(subject);
  }
}

// So that neither a flood nor a launch full of cheats outruns its audits. An honest launch waits only if no audit ends
// within its second round, and then for one lease's time a round, however slow the auditor is.
bool Warden::should_hold(Time now) const {
  if (!examiner_here_ || !audits_.has_any(Urgency::precaution)) return false;
  if (alarm_ends_ && now < *alarm_ends_ && standing_.is_launch(chain_.round())) return true;
  if (round_has_proven_) return false;
  return standing_.is_wary() || (!standing_.anyone_passed() && chain_.round().value >= unaudited_rounds &&
                                 now - round_since_ < lease_time(campaign_.manifest.policy));
}

// At the fixed pace the gate is the cap, and every unit of a round has the same weight.
void Warden::cap_newcomers(std::span<Weighing> all) const {
  double proven = 0;
  double others = 0;
  for (const auto& each : all) (each.proven ? proven : others) += each.merged.scale;
  if (proven == 0 || others == 0) return;
  const auto share = campaign_.manifest.trust.newcomer_share;
  double factor = standing_.is_wary() ? 0 : 1;
  if (campaign_.manifest.training.pace == Pace::elastic && !standing_.is_launch(chain_.round()) && share < 1) {
    factor = std::min(factor, share / (1 - share) * proven / others);
  }
  for (auto& each : all) {
    if (!each.proven) each.merged.scale = static_cast<float>(factor * each.merged.scale);
  }
}

void Warden::choose_audits(std::span<Weighing> all) {
  double sum = 0;
  double squares = 0;
  for (const auto& each : all) {
    const auto samples = static_cast<double>(each.submission->unit().samples());
    sum += samples;
    squares += samples * samples;
  }
  std::map<VolunteerKey, Audited> chosen;
  next_excused_ = excused_;
  for (auto& [submission, proven, banned, screened, merged] : all) {
    if (banned) continue;
    const auto key = submission->volunteer();
    const auto samples = submission->unit().samples();
    const auto passed = standing_.passed(key);
    const auto queued = audits_.queued(key);
    auto& more = chosen[key];
    const Audited audited{passed.units + queued.units + more.units, passed.samples + queued.samples + more.samples};
    const auto& policy = campaign_.manifest.trust;
    const auto chance = members_.is_trusted(key)
                            ? policy.audit_rate
                            : audit_chance(policy, audited, samples, static_cast<double>(samples) * sum / squares);
    // The secret is this process's, and the sender was committed to the signature before it could learn anything.
    const auto draw = hash_of(bytes_of(secret_.hex() + submission->message.signature.hex()));
    const auto excuse = next_excused_.find(key);
    const bool excused = excuse != next_excused_.end() && !screened.withheld;
    if (excuse != next_excused_.end() && --excuse->second == 0) next_excused_.erase(excuse);
    if (screened.suspicion != Suspicion::none && !excused) {
      merged.audit = name_of(screened.suspicion);
      next_excused_[key] = excused_units;
    } else if (ByteReader(draw.bytes).read<std::uint32_t>() < chance * 0x1p32) {
      merged.audit = members_.is_trusted(key) || passed.units > 0 ? "chance" : "new";
    }
    if (merged.audit) more = {more.units + 1, more.samples + samples};
  }
}

RoundDetails Warden::weigh(const std::map<std::uint32_t, Submission>& round) {
  const auto& manifest = campaign_.manifest;
  const auto scale_for = [&](const Submission& each) { return scale_of(manifest, each.unit(), chain_.round()); };
  const auto doubted = audits_.doubted();
  std::vector<Weighing> all;
  for (const auto& submission : std::views::values(round)) {
    const bool banned = members_.is_banned(submission.volunteer());
    const bool counts = !banned && !doubted.contains(submission.volunteer());
    all.push_back({.submission = &submission,
                   .proven = !banned && rank_of(submission.volunteer()) == Rank::proven,
                   .banned = banned,
                   .merged = {.contribution = submission.message, .scale = counts ? scale_for(submission) : 0}});
  }
  cap_newcomers(all);
  next_memory_ = memory_;
  if (manifest.trust.screening) {
    std::vector<Screen::Item> items;
    items.reserve(all.size());
    for (const auto& each : all) {
      items.push_back({each.submission, each.merged.scale / scale_for(*each.submission)});
    }
    const auto verdicts = screen_.judge(items, next_memory_);
    for (auto [each, verdict] : std::views::zip(all, verdicts)) {
      if (members_.is_trusted(each.submission->volunteer())) continue;
      each.screened = verdict;
      each.merged.clip = verdict.clip;
      if (verdict.withheld) each.merged.scale = 0;
    }
  }
  if (manifest.audits()) choose_audits(all);
  RoundDetails details{.usual = next_memory_.usual};
  // A mean needs some weight. Where nothing may have any, all count as zeros.
  const bool empty = std::ranges::all_of(all, [](const Weighing& each) { return each.merged.scale == 0; });
  for (auto& each : all) {
    if (empty) each.merged = {each.merged.contribution, scale_for(*each.submission), 0.0, each.merged.audit};
    details.merged.push_back(std::move(each.merged));
  }
  return details;
}

}  // namespace potluck
