#include "hub/delegates.h"

#include <algorithm>

#include "base/text.h"

namespace potluck {
namespace {

// In leases: one that is silent for so long has left, and one that renews has so long for an errand.
constexpr int absent_leases = 2;
constexpr int errand_leases = 120;
constexpr Duration rest_time = std::chrono::minutes(5);
// A new stepper first does the rounds since the last checkpoint again, so it must be this much faster.
constexpr double worth_a_change = 1.5;

}  // namespace

bool Delegates::is_ready(const Worker& worker, Time now) const {
  const auto found = present_.find(worker);
  return found != present_.end() && now >= found->second.rests_until;
}

void Delegates::rest(const Worker& worker, std::string_view why, Time now) {
  if (const auto found = present_.find(worker); found != present_.end()) found->second.rests_until = now + rest_time;
  notices_.push_back(
      {format_text("trusted key {} did not make the step: {}", worker.key.brief(), printable(why)), true});
}

void Delegates::note_lease(const Worker& worker, const Unit& unit, Time now) {
  if (const auto found = present_.find(worker); found != present_.end()) found->second.unit = {now, unit.samples()};
}

void Delegates::hear(const Worker& worker, const std::optional<Finding>& finding, bool idle, Time now) {
  auto& delegate = present_[worker];
  delegate.heard = now;
  if (const auto unit = idle ? std::exchange(delegate.unit, std::nullopt) : std::nullopt) {
    const auto speed = static_cast<double>(unit->second) / seconds_of(now - unit->first + Duration(1));
    delegate.speed = delegate.speed == 0 ? speed : (3 * delegate.speed + speed) / 4;
  }
  const auto holds = [&](const std::optional<Task>& task) { return task && task->holder == worker; };
  if (finding && step_ && holds(step_) && finding->number == step_->errand.number) handle_step(worker, *finding, now);
  if (finding && evaluation_ && holds(evaluation_) && finding->number == evaluation_->errand.number)
    handle_evaluation(*finding);
  for (auto* task : {&step_, &evaluation_}) {
    if (idle && *task && holds(*task)) (*task)->holder.reset();
  }
}

void Delegates::handle_step(const Worker& worker, const Finding& finding, Time now) {
  if (!finding.step) return rest(worker, finding.problem.value_or("it gave no reason"), now);
  made_ = finding.step;
  maker_ = worker;
  step_.reset();
}

void Delegates::handle_evaluation(const Finding& finding) {
  const auto task = std::exchange(evaluation_, std::nullopt).value_or(Task());
  if (finding.evaluation && finding.evaluation->round == task.errand.path.back().round) {
    evaluated_ = *finding.evaluation;
  } else {
    evaluated_ = fail(finding.diverged ? Cause::not_finite : Cause::failed, "a trusted volunteer says: {}",
                      printable(finding.problem.value_or("")));
  }
}

void Delegates::choose_stepper(Time now) {
  const auto before = stepper_;
  if (stepper_ && !is_ready(*stepper_, now)) stepper_.reset();
  if (stepper_ && step_) return;
  const auto merit = [&](const Worker& worker) {
    return present_.at(worker).speed * (worker == before ? worth_a_change : 1);
  };
  for (const auto& [worker, delegate] : present_) {
    if (is_ready(worker, now) && (!stepper_ || merit(worker) > merit(*stepper_))) stepper_ = worker;
  }
  if (stepper_ == before) return;
  if (step_) step_ = {.errand = step_->errand, .since = now};
  notices_.push_back({stepper_ ? format_text("trusted key {} makes the steps", stepper_->key.brief())
                               : "the hub makes the steps, until a trusted volunteer can"});
}

std::vector<Notice> Delegates::advance(Time now, const std::function<bool(const Worker&)>& gone) {
  const auto lease = lease_time(policy_);
  std::erase_if(present_,
                [&](const auto& each) { return now - each.second.heard > absent_leases * lease || gone(each.first); });
  if (step_ && stepper_ && now - step_->since > errand_leases * lease) rest(*stepper_, "it took too long", now);
  if (policy_.stepper != Stepping::hub) choose_stepper(now);
  if (!stepper_) step_.reset();
  if (evaluation_ && evaluation_->holder && !present_.contains(*evaluation_->holder)) evaluation_->holder.reset();
  if (evaluation_ && (present_.empty() || now - evaluation_->since > errand_leases * lease)) {
    evaluation_.reset();
    evaluated_ = fail(Cause::failed, "no trusted volunteer has finished it");
  }
  return std::exchange(notices_, {});
}

std::optional<Errand> Delegates::next_errand(const Worker& worker, const std::function<std::vector<Entry>()>& path,
                                             Time now) {
  const bool steps = step_ && worker == stepper_ && is_ready(worker, now);
  auto& task = steps ? step_ : evaluation_;
  if (!task || task->holder || !present_.contains(worker) || (!steps && is_spared(worker))) return std::nullopt;
  task->errand.path = path();
  if (task->errand.path.empty()) return std::nullopt;
  task->errand.number = ++number_;
  task->holder = worker;
  return task->errand;
}

void Delegates::want_step(const Brief& brief, Time now) { step_ = {.errand = {.step = brief}, .since = now}; }

std::optional<VolunteerKey> Delegates::close_round(const std::optional<std::string>& passed_over, Time now) {
  step_.reset();
  if (!std::exchange(made_, std::nullopt)) return std::nullopt;
  if (!passed_over) return maker_.key;
  rest(maker_, *passed_over, now);
  return std::nullopt;
}

bool Delegates::want_evaluation(Time now) {
  if (!present_.empty()) evaluation_ = {.errand = {.evaluate = true}, .since = now};
  return !present_.empty();
}

}  // namespace potluck
