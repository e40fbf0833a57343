// How the hub tells of a campaign.
#include <algorithm>
#include <ranges>

#include "base/wording.h"
#include "hub/hub.h"

namespace potluck {
namespace {

constexpr std::size_t listed_contributors = 20;

}  // namespace

std::string Hub::waiting_for() const {
  if (paused_) return std::format("the hub, which has paused the campaign: {}", paused_->message);
  if (finishing()) return "the hub to evaluate the finished model";
  const auto round = chain_.round().value + 1;
  if (slots_.unfilled() == 0) return std::format("the hub to merge round {}", round);
  return std::format("other volunteers to finish {} of round {}", say_count(slots_.unfilled(), "unit"), round);
}

std::optional<double> Hub::training_loss() const {
  if (last_round_.empty()) return std::nullopt;
  double sum = 0;
  for (const auto& submission : std::views::values(last_round_)) sum += submission.contribution.loss;
  return sum / static_cast<double>(last_round_.size());
}

Status Hub::status() const {
  Status status{.campaign = campaign_.id,
                .name = campaign_.manifest.name,
                .state = chain_.ended() ? State::finished : State::running,
                .round = chain_.round(),
                .goal_rounds = campaign_.manifest.goal.rounds,
                .tokens = chain_.head().tokens,
                .counted = std::string(campaign_.manifest.counted()),
                .training_loss = training_loss(),
                .weights_hash = chain_.head().weights,
                .volunteers = roster_.size(),
                .oldest_round = oldest_round_,
                .traffic = traffic_};
  if (paused_ && !chain_.ended()) {
    status.state = State::paused;
    status.message = paused_->message;
  } else if (!finishing() && problem_) {
    status.message = problem_;
  } else if (!finishing() && roster_.size() == 0) {
    status.message = "waiting for a volunteer to join";
  }
  if (evaluation_) {
    status.loss = evaluation_->loss;
    status.accuracy = evaluation_->accuracy;
    status.evaluated_round = evaluation_->round;
    status.sample = evaluation_->sample;
  }
  status.contributors.resize(std::min(listed_contributors, contributors_.size()));
  std::ranges::partial_sort_copy(std::views::values(contributors_), status.contributors, std::greater(),
                                 &Contributor::tokens, &Contributor::tokens);
  return status;
}

}  // namespace potluck
