// Each unit is sized so that its result arrives as the round ends. Under `local` the clock ends a round, and under
// `sync` its count of samples does.
#include <algorithm>
#include <cmath>

#include "base/wording.h"
#include "hub/crowd.h"
#include "hub/pacer.h"

namespace potluck {
namespace {

// In shares of a round's length. A shorter unit is not worth its upload.
constexpr double shortest_unit = 0.25;

// A result that is due gets this long. While most of the work is still out, as when a whole crowd is slow together,
// the round waits up to `patience_share` before that.
constexpr double grace_share = 0.1;
constexpr double patience_share = 0.3;
constexpr Duration least_grace{100};

// Until any speed is known, a trial has this many leases' time.
constexpr int trial_leases = 8;

// Newcomers get work in a round that is under way. Where the hub divides a goal of tokens into rounds, that stops once
// it holds this many times its plan or the recipe's round.
constexpr std::uint64_t overfill = 2;

// Of a round's units, so that a crowd which fills it does not keep newcomers unmeasured.
constexpr std::uint64_t kept_for_trials = 128;

Duration lasting(double seconds) { return Duration(std::llround(1000 * std::min(seconds, 1e9))); }

struct Schedule {
  RoundPlan plan;
  Time deadline;
  std::uint64_t samples_before = 0;  // in all earlier rounds

  Duration part(double share) const { return lasting(share * plan.seconds); }
  Duration slack() const { return std::max(part(grace_share), least_grace); }
};

class ElasticPacer final : public Pacer {
 public:
  ElasticPacer(const Campaign& campaign, const Chain& chain, std::uint64_t seed)
      : campaign_(campaign),
        manifest_(campaign.manifest),
        chain_(chain),
        lease_(lease_time(manifest_.policy)),
        crowd_(lease_),
        next_slot_(static_cast<std::uint32_t>(seed)),
        next_sample_(samples_done()) {}

  void open_round(Duration shortest, Time now) override {
    if (closed_at_) merge_seconds_.add(seconds_of(now - *closed_at_));
    closed_at_.reset();
    shortest_ = shortest;

    filled_ = {};
    half_filled_.reset();
    present_ = std::exchange(next_, std::nullopt);
    if (present_) present_->deadline = std::max(present_->deadline, now + present_->part(0.5));
  }

  void close_round(Time now) override { closed_at_ = closed_at_.value_or(now); }

  bool can_close(Time now) override {
    crowd_.sweep(chain_.round(), now);
    if (filled_.units == 0) return false;
    if (filled_.units >= limits::units_per_round) return true;
    if (syncs()) return filled_.samples >= manifest_.samples_per_round();
    if (awaited().units == 0 && filled_.samples >= samples_left(samples_done()).value_or(UINT64_MAX)) return true;
    // While every machine is at work on it, closing a round would help nobody.
    return present_ && is_due(*present_, now) && !crowd_.all_compute(chain_.round());
  }

  void hear(const Worker& worker, const std::optional<Computed>& computed, Time now) override {
    crowd_.hear(worker, now);
    if (computed) crowd_.handle_computed(worker, computed->slot, now);
  }

  std::optional<Unit> lease(const Worker& worker, const std::optional<Computed>& computed, Time now) override {
    const auto& machine = crowd_.hear(worker, now);
    crowd_.sweep(chain_.round(), now);
    const auto abandoned = crowd_.abandon(worker, now);
    auto hold = machine.speed.known() ? size_unit(machine, computed, worker != stepper_, now) : size_trial(now);
    if (!hold) return std::nullopt;
    // One result counts for each slot, so asking again and again gains nothing.
    const auto slot = abandoned ? abandoned->slot : next_slot_++;
    auto& unit = hold->unit;
    unit.slot = slot;
    unit.seed = unit_for(manifest_.training, unit.base, unit.round, slot).seed;
    next_sample_ += unit.samples();
    crowd_.hold(worker, *hold);
    return unit;
  }

  bool treats_all_alike() const override { return false; }

  void renew(const Worker& worker, const Unit& unit, Time now) override {
    const auto& machine = crowd_.hear(worker, now);
    if (machine.speed.known() || machine.computing || !machine.sending.empty() || crowd_.is_held(unit.slot)) return;
    note_samples(unit);
    crowd_.hold(worker, {.unit = unit, .lapses = trial_lapses(now), .trial = true});
  }

  void release(const Worker& worker) override { crowd_.remove(worker); }

  void keep_from_overlap(const std::optional<Worker>& worker) override { stepper_ = worker; }

  void fill(const Unit& unit, const VolunteerKey& /*volunteer*/, Time now) override {
    crowd_.handle_delivered(unit.slot, now);
    note_samples(unit);
    ++filled_.units;
    filled_.samples += unit.samples();
    if (filled_.samples < awaited().samples) {
      half_filled_.reset();
    } else if (!half_filled_) {
      half_filled_ = now;
    }
  }

  void reopen(const Unit& unit) override {
    closed_at_.reset();
    --filled_.units;
    filled_.samples -= unit.samples();
  }

  std::string unfinished() const override { return awaited().units == 0 ? "" : say_count(awaited().units, "unit"); }

 private:
  bool syncs() const { return manifest_.training.rule == Rule::sync; }
  std::uint64_t samples_done() const { return chain_.head().tokens / manifest_.tokens_per_sample(); }
  Crowd::Awaited awaited() const { return crowd_.awaited({}, chain_.round()); }
  std::uint64_t pledged() const { return filled_.samples + awaited().samples; }

  std::optional<std::uint64_t> samples_left(std::uint64_t done) const {
    return goal_samples(manifest_).transform([done](std::uint64_t all) { return all - std::min(all, done); });
  }

  bool is_due(const Schedule& schedule, Time now) const {
    if (awaited().units == 0 &&
        (filled_.samples >= schedule.plan.samples || now >= schedule.deadline - schedule.part(shortest_unit))) {
      return true;
    }
    const auto latest = schedule.deadline + schedule.part(patience_share);
    return now >= std::clamp(half_filled_.value_or(latest), schedule.deadline, latest) + schedule.slack();
  }

  // After a restart, the walk goes on from what comes in.
  void note_samples(const Unit& unit) {
    if (unit.placing) next_sample_ = std::max(next_sample_, unit.placing->start + unit.samples());
  }

  Time trial_lapses(Time now) const {
    return present_ ? std::max(now, present_->deadline) + present_->slack() : now + trial_leases * lease_;
  }

  Schedule schedule_from(Time start, std::uint64_t samples_before, Time now) const {
    const RoundBounds bounds{.samples_left = samples_left(samples_before),
                             .shortest_seconds = seconds_of(shortest_),
                             .merge_seconds = merge_seconds_.value()};
    const auto plan = plan_round(manifest_, crowd_.gaits(now), bounds);
    return {.plan = plan, .deadline = start + lasting(plan.seconds), .samples_before = samples_before};
  }

  // How many more samples the open round, or the one after it, may be leased.
  std::uint64_t room(const Schedule* schedule, bool ahead, std::uint64_t units) const {
    const auto out = ahead ? crowd_.awaited(chain_.round().next(), chain_.round().next()) : awaited();
    if (out.units + (ahead ? 0 : filled_.units) >= units || (closed_at_ && !ahead)) return 0;
    auto most = syncs() ? manifest_.samples_per_round() : UINT64_MAX;
    if (!syncs() && schedule != nullptr && manifest_.goal.tokens && manifest_.training.round_seconds == 0)
      most = overfill * std::max(schedule->plan.samples, manifest_.samples_per_round());
    most = std::min(most, samples_left(samples_done() + (ahead ? pledged() : 0)).value_or(most));
    return most - std::min(most, ahead ? out.samples : pledged());
  }

  Unit draft(const Schedule* schedule, bool ahead, double samples) const {
    const auto& recipe = manifest_.training;
    const auto round = ahead ? chain_.round().next() : chain_.round();
    Placing placing{.start = next_sample_, .first_step = round.value * recipe.local_steps, .ahead = ahead};
    placing.span = recipe.local_steps;
    if (manifest_.goal.tokens) {
      const auto steps_in = [&](std::uint64_t count) {
        const auto share =
            static_cast<double>(count * manifest_.tokens_per_sample()) / static_cast<double>(*manifest_.goal.tokens);
        return static_cast<std::uint64_t>(
            std::round(share * static_cast<double>(manifest_.goal.rounds * recipe.local_steps)));
      };
      placing.first_step = steps_in(schedule != nullptr ? schedule->samples_before : samples_done());
      placing.span = steps_in(schedule != nullptr ? schedule->plan.samples : manifest_.samples_per_round());
    }
    Unit unit{.base = chain_.base(), .round = round, .placing = placing};
    shape_unit(campaign_, samples, schedule != nullptr ? schedule->plan.thinning : 1, unit);
    return unit;
  }

  std::optional<Hold> size_trial(Time now) const {
    const auto* schedule = present_ ? &*present_ : nullptr;
    // In a round that is full, it waits for the next.
    const auto most = static_cast<double>(room(schedule, false, limits::units_per_round));
    if (most == 0) return std::nullopt;
    const auto unit = draft(schedule, false, std::min(trial_samples(manifest_), most));
    return Hold{.unit = unit, .since = now, .lapses = trial_lapses(now), .trial = true};
  }

  std::optional<Hold> size_unit(const Machine& machine, const std::optional<Computed>& computed, bool may_overlap,
                                Time now) {
    // A round that has nothing to show near its end starts again.
    if (present_ && pledged() == 0 && now > present_->deadline - present_->part(0.5)) present_.reset();
    if (!present_) {
      if (closed_at_) return std::nullopt;
      present_ = schedule_from(now, samples_done(), now);
      present_->deadline += lasting(present_->plan.lead);
      crowd_.limit_trials(trial_lapses(now));
    }
    const auto& present = *present_;
    const bool overlaps = may_overlap && present.plan.overlaps(machine.gait());
    // Nobody works two rounds ahead.
    const auto early = [this](const Hold& hold) { return hold.counted && hold.unit.round > chain_.round(); };
    if (std::ranges::any_of(machine.sending, early)) return std::nullopt;
    // Under `sync` a round that is short of samples takes them from anyone, at any time.
    const bool eager = syncs() || pledged() == 0 ||
                       (!overlaps && !machine.leased.contains(chain_.round()) &&
                        now < present.deadline - present.part(1 - shortest_unit));
    if (auto hold = fit(machine, present, false, eager, now)) return hold;
    if (!overlaps || manifest_.goal.reached(chain_.round().next(), 0)) return std::nullopt;
    // A budget may hold this round open for long, and more work from the same weights would only use up the goal.
    const auto before = machine.leased.find(chain_.round().next());
    if (before != machine.leased.end() && before->second > 0) return std::nullopt;
    if (!next_) next_ = schedule_from(std::max(present.deadline, now), samples_done() + pledged(), now);
    auto hold = fit(machine, *next_, true, true, now);
    if (!hold) return hold;
    auto& placing = hold->unit.placing;
    if (placing && computed && computed->round == chain_.round()) placing->after = computed->payload;
    return hold;
  }

  // What the machine can do by the schedule's deadline. If that is too little, it gets a short unit only when `eager`.
  std::optional<Hold> fit(const Machine& machine, const Schedule& schedule, bool ahead, bool eager, Time now) const {
    const auto& plan = schedule.plan;
    const auto gait = machine.gait();
    // One that is shorter than its own upload would only queue behind the last.
    const auto shortest =
        std::max(shortest_unit * plan.seconds, plan.overlaps(gait) || syncs() ? std::min(gait.lag, plan.seconds) : 0);
    auto seconds = seconds_of(schedule.deadline - now) - gait.lag;
    // Under `sync`, shares that fell a few samples short would cost the whole crowd another exchange.
    const auto whole = plan.seconds - gait.lag;
    if (syncs() && seconds > (1 - grace_share) * whole) seconds = std::max(seconds, whole);
    if (seconds < shortest && !eager) return std::nullopt;
    auto samples = std::min(gait.speed, plan.fastest) * std::max(seconds, shortest);

    const auto leased = machine.leased.find(ahead ? chain_.round().next() : chain_.round());
    // A round that only this machine can fill is not left to stand.
    if (leased != machine.leased.end() && pledged() > 0 && !(syncs() && now > schedule.deadline)) {
      const auto allowed = plan.fastest * plan.seconds - static_cast<double>(leased->second);
      if (allowed < plan.fastest * shortest) return std::nullopt;
      samples = std::min(samples, allowed);
    }
    const auto most = room(&schedule, ahead, limits::units_per_round - (syncs() ? 0 : kept_for_trials));
    if (most == 0) return std::nullopt;
    const auto unit = draft(&schedule, ahead, std::min(samples, static_cast<double>(most)));
    const auto due = now + lasting(static_cast<double>(unit.samples()) / gait.speed + gait.lag);
    const auto wait = schedule.slack() + schedule.part(syncs() ? grace_share : patience_share);
    return Hold{
        .unit = unit, .since = now, .lapses = std::max(due, schedule.deadline) + wait, .thinning = plan.thinning};
  }

  const Campaign& campaign_;
  const Manifest& manifest_;
  const Chain& chain_;
  Duration lease_;
  Crowd crowd_;
  std::uint32_t next_slot_;
  std::uint64_t next_sample_;

  std::optional<Schedule> present_;  // from the first lease to a machine that is measured
  std::optional<Schedule> next_;
  Crowd::Awaited filled_;
  std::optional<Time> half_filled_;
  std::optional<Time> closed_at_;
  Duration shortest_{0};

  Measure merge_seconds_;
  std::optional<Worker> stepper_;
};

}  // namespace

std::unique_ptr<Pacer> make_elastic_pacer(const Campaign& campaign, const Chain& chain, std::uint64_t seed) {
  return std::make_unique<ElasticPacer>(campaign, chain, seed);
}

}  // namespace potluck
