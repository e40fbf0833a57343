#include "trust/gate.h"

#include <algorithm>
#include <ranges>

namespace potluck {
namespace {

// While most new keys cheat, they get one lease in this many rounds. Its work is lost, and its audit costs more again.
constexpr std::uint64_t wary_rounds = 4;

}  // namespace

void Gate::open_round(std::uint64_t samples, Duration length) {
  round_samples_ = samples;
  round_length_ = length;
  // A round in which no stranger got a lease shows nothing of them.
  if (!sitting_.empty() || delivered_ > 0) crowded_ = sitting_.size() > std::max<std::size_t>(delivered_, 1);
  sitting_.clear();
  delivered_ = 0;
  leases_.clear();
  leased_samples_ = 0;
}

void Gate::note_lease(const VolunteerKey& key, Rank rank, const Unit& unit) {
  if (rank == Rank::stranger) sitting_.insert(key);
  if (rank != Rank::proven && leases_.emplace(key, unit.slot).second) leased_samples_ += unit.samples();
}

void Gate::note_result(const VolunteerKey& key, Rank rank, Time now) {
  delivered_ += sitting_.erase(key);
  if (rank == Rank::proven) last_proven_ = proven_[key] = now;
}

void Gate::note_leaving(const VolunteerKey& key) {
  if (proven_.erase(key) == 0) return;
  last_proven_ = proven_.empty() ? std::nullopt : std::optional(std::ranges::max(std::views::values(proven_)));
}

bool Gate::is_open(const Standing& standing, RoundIndex round, Time now) const {
  // With nobody else at work, a shut gate would only stop the campaign.
  const auto lease = lease_time(manifest_.policy);
  if (!last_proven_ || now - *last_proven_ > 2 * std::max(lease, round_length_)) return true;
  if (standing.is_wary()) return leased_samples_ == 0 && round.value % wary_rounds == 0;
  if (leased_samples_ == 0) return true;
  if (standing.is_launch(round) && !crowded_ && !standing.anyone_failed_lately()) {
    return manifest_.training.pace == Pace::elastic || leased_samples_ < manifest_.samples_per_round();
  }
  return static_cast<double>(leased_samples_) < manifest_.trust.newcomer_share * static_cast<double>(round_samples_);
}

}  // namespace potluck
