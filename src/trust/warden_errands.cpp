// How the warden has units redone and drafts scored, and what it makes of the findings.
#include <algorithm>
#include <ranges>

#include "trust/warden.h"

namespace potluck {
namespace {

// A key that cheats after earning a record may not be alone, so the latest units of this many others are audited.
constexpr std::size_t swept_keys = 64;

// Once in a launch, when an audit first finds fault, rounds wait for the other first audits: for as long as this many.
constexpr int alarm_rounds = 16;

}  // namespace

void Warden::give_back(const Examiners::Subject& subject) {
  if (const auto* id = std::get_if<MergedId>(&subject)) audits_.give_back(*id);
}

void Warden::hear(const Worker& worker, const std::optional<Finding>& finding, bool idle, Time now) {
  if (worker != own_engine_ && !members_.is_trusted(worker.key)) return;
  examiners_.hear(worker, now);
  if (finding) {
    if (const auto subject = examiners_.finish(worker, finding->number))
      handle_finding(worker, *subject, *finding, now);
  }
  if (const auto lost = idle ? examiners_.finish(worker) : std::nullopt) give_back(*lost);
}

std::optional<Errand> Warden::next_errand(const Worker& worker, Time now) {
  if (!examiners_.is_ready(worker, now)) return std::nullopt;
  const auto numbered = [&](Errand errand, const Examiners::Subject& subject) {
    errand.number = examiners_.assign(worker, subject);
    return errand;
  };
  for (const auto& draft : heal_ ? heal_->unscored() : std::set<BlobHash>()) {
    if (heal_ && !examiners_.is_assigned(draft)) return numbered(heal_->errand_for(draft), draft);
  }
  const bool others = examiners_.any(now, worker.key);
  while (const auto task = audits_.take(worker.key, others, now)) {
    const auto* merged = history_.find(task->id);
    auto path = merged == nullptr ? std::vector<Entry>() : history_.path_to(merged->unit());
    if (merged != nullptr && !path.empty()) {
      const bool pair = task->pair && !members_.is_banned(merged->volunteer);
      return numbered({.path = std::move(path), .audit = merged->contribution, .pair = pair}, task->id);
    }
    record(audits_.lapse(task->id));
  }
  return std::nullopt;
}

void Warden::handle_finding(const Worker& worker, const Examiners::Subject& subject, const Finding& finding, Time now) {
  const auto* id = std::get_if<MergedId>(&subject);
  const bool failed = finding.problem ? !finding.hopeless : id != nullptr && !finding.distance;
  const bool own = worker == own_engine_;
  if (failed && !(own && engine_failed_)) {
    tell(format_text("{} cannot audit or score: {}. Audits wait for {}.",
                     own ? "the hub's engine" : "trusted key " + worker.key.brief(), finding.problem.value_or(""),
                     own ? "a trusted volunteer" : "another"),
         true);
  }
  if (own) engine_failed_ = failed;
  if (failed) {
    examiners_.rest(worker, now);
    return give_back(subject);
  }
  if (id == nullptr) {
    if (heal_) heal_->handle_score(std::get<BlobHash>(subject), finding);
    return;
  }
  const auto* merged = history_.find(*id);
  if (merged == nullptr || finding.problem) return record(audits_.lapse(*id));
  const auto& key = merged->volunteer;
  const auto audit = audits_.judge(*merged, {.trusted = members_.is_trusted(key), .banned = members_.is_banned(key)},
                                   worker.key, finding, now);
  if (!audit && !alarm_ends_) {
    const auto lease = lease_time(campaign_.manifest.policy);
    alarm_ends_ = now + std::max(lease, alarm_rounds * gate_.round_length());
  }
  record(audit);
}

void Warden::record(const std::optional<AuditRecord>& audit) {
  if (!audit) return;
  const bool convicts = audit->verdict == Verdict::failed && !members_.is_banned(audit->volunteer);
  if (convicts && standing_.passed(audit->volunteer).units > 0) {
    std::set<VolunteerKey> swept{audit->volunteer};
    for (const auto& merged : history_.units() | std::views::values | std::views::reverse) {
      if (swept.size() > swept_keys) break;
      if (!swept.insert(merged.volunteer).second || merged.verdict || members_.is_trusted(merged.volunteer)) continue;
      audits_.add(merged, Urgency::precaution);
    }
  }
  unrecorded_.audits.push_back(*audit);
  absorb_verdict(*audit, chain_.round());
  if (convicts) ban_for(*audit);
}

void Warden::ban_for(const AuditRecord& audit) {
  const auto how = audit.tolerance == 0
                       ? "other bits, with the very arithmetic that it names"
                       : format_text("a result at a distance of {:.3f}, where honest machines stay within {:.3f}",
                                     audit.distance.value_or(0), audit.tolerance.value_or(0));
  const Order order{
      .action = Action::ban,
      .key = audit.volunteer,
      .reason = format_text("its unit in round {} was redone twice, and gave {}", audit.unit.round.value + 1, how)};
  take_order(order, {.order = Signed::make(key_, Purpose::order, chain_.scope(), print_message(order))});
}

}  // namespace potluck
