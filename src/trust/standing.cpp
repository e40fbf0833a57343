#include "trust/standing.h"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace potluck {
namespace {

constexpr std::uint64_t launch_rounds = 10;
constexpr std::size_t remembered_first_audits = 8;
constexpr std::ptrdiff_t wary_failures = 3;  // in a row

// A record that small units earned does not cover a unit this many times their sum.
constexpr std::uint64_t covered_growth = 4;
constexpr double least_heaviness = 0.25;

}  // namespace

double audit_chance(const TrustPolicy& policy, const Audited& audited, std::uint64_t samples, double heaviness) {
  if (policy.audit_rate == 1 || samples > covered_growth * audited.samples) return 1;
  const auto usual = policy.audit_rate * std::max(heaviness, least_heaviness);
  if (audited.units >= Standing::passes_to_establish) return usual;
  return std::max(usual, std::exp2(-static_cast<double>(audited.units)));
}

void Standing::note_verdict(const AuditRecord& audit, RoundIndex now) {
  auto& record = records_[audit.volunteer];
  if (audit.verdict == Verdict::lapsed) return;
  const bool passed = audit.verdict == Verdict::passed;
  if (record.passed.units == 0 && !record.failed) first_audits_.push_back(passed);
  if (first_audits_.size() > remembered_first_audits) first_audits_.pop_front();
  if (!passed) {
    record = {.failed = true};
    return;
  }
  if (!launch_end_) launch_end_ = RoundIndex{std::max(launch_rounds, now.value + 1)};
  record.founder = record.founder || is_launch(audit.unit.round);
  record.passed = {.units = record.passed.units + 1, .samples = record.passed.samples + audit.samples};
}

void Standing::demote(const VolunteerKey& key) {
  if (const auto found = records_.find(key); found != records_.end()) found->second = {};
}

Audited Standing::passed(const VolunteerKey& key) const {
  const auto found = records_.find(key);
  return found == records_.end() ? Audited() : found->second.passed;
}

bool Standing::has_record(const VolunteerKey& key) const {
  const auto found = records_.find(key);
  return found != records_.end() && (found->second.founder || is_established(key));
}

bool Standing::anyone_failed_lately() const { return std::ranges::contains(first_audits_, false); }

bool Standing::is_wary() const {
  const auto latest = first_audits_ | std::views::reverse | std::views::take(wary_failures);
  return std::ranges::count(first_audits_, false) > std::ranges::count(first_audits_, true) ||
         std::ranges::count(latest, false) == wary_failures;
}

}  // namespace potluck
