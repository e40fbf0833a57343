#include "hub/gatherings.h"

#include <ranges>

#include "base/wording.h"
#include "privacy/masks.h"
#include "privacy/secure_sum.h"

namespace potluck {
namespace {

// For a phase that takes no work.
constexpr int leases_to_respond = 2;

}  // namespace

Gatherings::Gatherings(const Campaign& campaign, const Chain& chain, std::span<const Deed> deeds, const BlobHash& seed,
                       Time now)
    : campaign_(campaign),
      manifest_(campaign.manifest),
      chain_(chain),
      lease_(lease_time(manifest_.policy)),
      seed_(seed),
      patient_until_(chain.round().value > 0 ? now + lease_ : now) {
  if (manifest_.privacy.is_differential()) most_attempts_ = accountant_.emplace(manifest_.privacy).most_attempts();
  for (const auto& deed : deeds) {
    if (const auto* round = std::get_if<RoundDetails>(&deed.details)) attempts_ = round->attempts.value_or(0);
  }
}

bool Gatherings::advance(const Wants& wants, Time now) {
  std::erase_if(heard_, [&](const auto& each) { return now - each.second > lease_; });
  if (!is_under_way() && attempts_ >= most_attempts_ && !std::exchange(spent_, true)) return true;
  if (!present_) return begin(wants, now);
  auto& gathering = *present_;
  if (gathering.summed || !wants.settled) return false;
  if (chain_.ended() || (wants.over && !gathering.scores)) {
    present_.reset();
    return true;
  }
  return (gathering.phase != Phase::calling || is_called(gathering, now)) && end_phase(gathering, now);
}

bool Gatherings::begin(const Wants& wants, Time now) {
  if (needs_emptying_ || chain_.ended() || !(wants_evaluation_ || wants.round)) return false;
  seed_ = hash_of(bytes_of("gathering" + seed_.hex()));
  present_ = {.id = ByteReader(seed_.bytes).read<GatheringId>(), .scores = wants_evaluation_, .since = now};
  return true;
}

// The first round waits for everyone, or the first to come might finish a small campaign by themselves.
bool Gatherings::is_called(Gathering& gathering, Time now) const {
  auto& members = gathering.members;
  std::erase_if(members, [this](const Member& each) { return each.quit || !heard_.contains(each.worker); });
  if (members.size() == manifest_.training.units_per_round) return true;
  if (members.size() < manifest_.privacy.threshold || chain_.round().value == 0 || now < patient_until_) return false;
  const auto has_answered = [&](const Worker& worker) {
    return std::ranges::any_of(members, [&](const Member& each) { return each.worker.key == worker.key; });
  };
  return std::ranges::all_of(std::views::keys(heard_), has_answered) ||
         now - gathering.since > leases_to_respond * lease_;
}

bool Gatherings::end_phase(Gathering& gathering, Time now) {
  const auto phase = gathering.phase;
  const bool late = phase != Phase::working && now - gathering.since > leases_to_respond * lease_;
  Places done;
  std::size_t awaited = 0;
  for (std::uint32_t place = 0; place < gathering.members.size(); ++place) {
    const auto& member = gathering.members[place];
    if (member.done == phase) done.push_back(place);
    if (!late && heard_.contains(member.worker) && owing(member.worker)) ++awaited;
  }
  const auto threshold = manifest_.privacy.threshold;
  if (done.size() + awaited < threshold) {
    abandon(gathering, format_text("fewer than {} are left in it", say_count(threshold, "member")));
    return true;
  }
  if (phase == Phase::unmasking ? done.size() < threshold : awaited > 0) return false;
  if (phase == Phase::unmasking && !unmask(gathering)) {
    abandon(gathering, "a member's shares are wrong");
  } else if (phase == (manifest_.has_secure_sum() ? Phase::unmasking : Phase::working)) {
    finish(gathering);
  } else {
    gathering.phase = manifest_.has_secure_sum() ? static_cast<Phase>(std::to_underlying(phase) + 1) : Phase::working;
    gathering.since = now;
    gathering.asked = done;
    if (phase == Phase::sharing) gathering.sharers = done;
  }
  return true;
}

bool Gatherings::unmask(Gathering& gathering) const {
  std::vector<Advert> adverts;
  adverts.reserve(gathering.members.size());
  for (const auto& member : gathering.members) {
    adverts.push_back(open_advert(member.advert, campaign_.id, gathering.id).value_or(Advert()));
  }
  auto masks = find_unmasking(adverts, gathering.sharers, gathering.asked, gathering.revealed);
  if (masks) gathering.unmasking = std::move(*masks);
  return masks.has_value();
}

void Gatherings::finish(Gathering& gathering) {
  gathering.summed = true;
  if (!gathering.scores) return;
  const auto [loss, correct, count] = with_masks(gathering.unmasking, gathering.tally);
  auto& evaluation = evaluation_.emplace(chain_.round());
  if (count > 0) evaluation.loss = Tally::loss_unit * static_cast<double>(loss) / static_cast<double>(count);
  if (count > 0 && has_accuracy(manifest_.model.task)) {
    evaluation.accuracy = static_cast<double>(std::min(correct, count)) / static_cast<double>(count);
  }
  wants_evaluation_ = false;
  present_.reset();
}

void Gatherings::abandon(const Gathering& gathering, std::string_view why) {
  const auto round = chain_.round().value;
  notice_ = {format_text("{}round {} begins again, as {}", gathering.scores ? "the evaluation after " : "",
                         gathering.scores ? round : round + 1, why),
             true};
  needs_emptying_ = !gathering.scores && gathering.phase >= Phase::working;
  present_.reset();
}

std::optional<std::uint32_t> Gatherings::owing(const Worker& worker) const {
  if (!present_ || present_->summed) return std::nullopt;
  for (const auto place : present_->asked) {
    const auto& member = present_->members[place];
    if (member.worker == worker && !member.quit && member.done != present_->phase) return place;
  }
  return std::nullopt;
}

bool Gatherings::awaits_response(const Worker& worker) const {
  if (!present_) return false;
  if (present_->phase != Phase::calling)
    return owing(worker) && (present_->phase != Phase::working || present_->scores);
  return present_->members.size() < manifest_.training.units_per_round &&
         std::ranges::none_of(present_->members, [&](const Member& each) { return each.worker.key == worker.key; });
}

std::optional<Summons> Gatherings::summons_for(const Worker& worker) const {
  const auto place = owing(worker);
  if (!present_ || (!place && !awaits_response(worker))) return std::nullopt;
  const auto& gathering = *present_;
  Summons summons{.gathering = gathering.id, .phase = gathering.phase, .scores = gathering.scores};
  if (!place || !manifest_.has_secure_sum()) return summons;
  for (const auto other : gathering.asked) {
    const auto& member = gathering.members[other];
    if (gathering.phase == Phase::sharing) summons.adverts.push_back(member.advert);
    if (gathering.phase == Phase::working) summons.boxes.push_back(member.boxes[*place]);
  }
  if (gathering.phase != Phase::sharing) summons.places = gathering.asked;
  return summons;
}

void Gatherings::enrol(Gathering& gathering, const Worker& worker, const Response& response, Time now) {
  const auto advert = response.advert.value_or(Signed());
  if (manifest_.has_secure_sum() &&
      (advert.signer.bytes != worker.key.bytes || !open_advert(advert, campaign_.id, gathering.id))) {
    return;
  }
  gathering.members.push_back({.worker = worker, .attempts = response.attempts, .advert = advert});
  gathering.since = now;
  if (accountant_) attempts_ = std::max(attempts_, response.attempts);
}

void Gatherings::handle_response(const Worker& worker, const Response& response, Time now) {
  if (!present_ || response.gathering != present_->id || response.phase != present_->phase) return;
  auto& gathering = *present_;
  if (response.phase == Phase::calling && awaits_response(worker)) return enrol(gathering, worker, response, now);
  const auto place = owing(worker);
  if (!place) return;
  auto& member = gathering.members[*place];
  if (response.phase == Phase::sharing && response.boxes.size() == gathering.members.size()) {
    member.boxes = response.boxes;
  } else if (response.phase == Phase::working && gathering.scores && response.tally) {
    auto& [loss, correct, count] = gathering.tally;
    loss += response.tally->loss;
    correct += response.tally->correct;
    count += response.tally->count;
  } else if (response.phase == Phase::unmasking && response.shares.size() == gathering.sharers.size()) {
    gathering.revealed[*place] = response.shares;
  } else {
    member.quit = true;
    return;
  }
  member.done = response.phase;
}

std::optional<Unit> Gatherings::lease(const Worker& worker, const std::optional<Computed>& computed, Time /*now*/) {
  const auto place = owing(worker);
  if (!place || !present_ || present_->phase != Phase::working || present_->scores) return std::nullopt;
  if (computed && computed->round == chain_.round()) return std::nullopt;
  return unit_for(manifest_.training, chain_.base(), chain_.round(), *place);
}

bool Gatherings::takes(const Submission& submission) const {
  if (!present_ || present_->phase != Phase::working || present_->scores || present_->summed) return false;
  const auto slot = submission.unit().slot;
  return submission.contribution.gathering == present_->id && std::ranges::contains(present_->asked, slot) &&
         present_->members[slot].worker.key == submission.volunteer();
}

void Gatherings::fill(const Unit& unit, const VolunteerKey& /*volunteer*/, Time /*now*/) {
  if (!present_) return;
  auto& member = present_->members.at(unit.slot);
  member.done = Phase::working;
  if (accountant_) attempts_ = std::max(attempts_, member.attempts + 1);
}

void Gatherings::release(const Worker& worker) {
  heard_.erase(worker);
  if (!present_) return;
  for (auto& member : present_->members) member.quit = member.quit || member.worker == worker;
}

void Gatherings::complete(RoundDetails& details) const {
  if (accountant_) details.attempts = attempts_;
  if (!present_ || !manifest_.has_secure_sum()) return;
  details.unmasking = present_->unmasking;
  // Without every term, even a banned key's, the masks would not cancel.
  for (auto& merged : details.merged) merged = {.contribution = merged.contribution};
}

void Gatherings::open_round(Duration /*shortest*/, Time /*now*/) {
  needs_emptying_ = false;
  present_.reset();
}

std::optional<double> Gatherings::epsilon_spent() const {
  return accountant_.transform([this](const Accountant& each) { return each.epsilon_after(attempts_); });
}

std::string Gatherings::lacking() const {
  const std::size_t needed =
      chain_.round().value == 0 ? manifest_.training.units_per_round : manifest_.privacy.threshold;
  if (!present_ || is_under_way() || std::max(present_->members.size(), heard_.size()) >= needed) return {};
  return format_text("{} to join, as this round needs {}", say_count(needed - heard_.size(), "more member"), needed);
}

std::string Gatherings::unfinished() const {
  const auto count = std::ranges::count_if(std::views::keys(heard_), [this](auto& each) { return !!owing(each); });
  return count == 0 ? "" : say_count(count, "part");
}

}  // namespace potluck
