// When the hub has the model evaluated, and what it does if training has diverged.
#include <cmath>

#include "hub/hub.h"

namespace potluck {
namespace {

// From one evaluation to the next, a loss that grows by this factor and this much more has diverged.
constexpr double soaring_factor = 2;
constexpr double soaring_margin = 1;

}  // namespace

void Hub::plan_evaluation() {
  const auto& data = campaign_.manifest.data;
  if (!data.is_at_hub() && data.held_share == 0) return;
  if (evaluating_ || unrecorded_ || closing_ || evaluated_ == chain_.round()) return;
  // An evaluator that falls behind skips to the newest weights.
  const auto every = campaign_.manifest.policy.evaluate_every;
  const bool due = every > 0 && (!evaluated_ || chain_.round().value / every > evaluated_->value / every);
  if (!due && !finishing()) return;
  evaluating_ = true;
  evaluated_ = chain_.round();
  if (gatherings_ != nullptr) return gatherings_->want_evaluation();
  actions_.emplace_back(Evaluate{chain_.round()});
}

void Hub::handle_evaluation(const Result<Evaluation>& evaluation) {
  if (!evaluation && evaluation.error().cause != Cause::not_finite && delegates_.want_evaluation(now_)) {
    askers_due_ = now_;
    return;
  }
  take_evaluation(evaluation);
}

void Hub::take_evaluation(const Result<Evaluation>& evaluation) {
  evaluating_ = false;
  if (std::exchange(evaluation_stale_, false)) return;
  const auto last = evaluation_.value_or(Evaluation());
  const auto loss = evaluation ? evaluation->loss : std::nullopt;
  if (evaluation ? !std::isfinite(loss.value_or(0)) : evaluation.error().cause == Cause::not_finite) {
    return handle_divergence("the held-out loss is not finite", last.round, false);
  }
  if (!evaluation)
    return tell(format_text("cannot evaluate, but training goes on: {}", evaluation.error().message), true);
  unrecorded_ = *evaluation;
  evaluated_ = evaluation->round;  // a trusted volunteer takes the newest weights
  goal_met_ = goal_met_ || evaluation->meets(campaign_.manifest.goal);
  if (loss && last.loss && *loss > soaring_factor * *last.loss + soaring_margin) {
    handle_divergence(format_text("the held-out loss rose from {:.3g} to {:.3g}", *last.loss, *loss), last.round,
                      false);
  }
}

void Hub::handle_divergence(const std::string& why, RoundIndex first, bool rolls_back) {
  if (!rolls_back && (warden_.is_healing() || chain_.ended())) return;
  if (warden_.heal_divergence(why, first, rolls_back)) return tell(why + ". Healing it.", true);
  if (rolls_back) return;
  become_paused(
      {Cause::not_finite, format_text("training diverged: {}. Heal those rounds with `potluck heal`, or start "
                                      "again with a lower `learning_rate`.",
                                      why)},
      {});
}

}  // namespace potluck
