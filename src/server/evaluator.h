// The hub's own engine, on a thread of its own, so that an evaluation never holds up a round.
#pragma once

#include "base/threads.h"
#include "mixture/saved_expert.h"
#include "server/campaign_folder.h"
#include "unit/showcase.h"

namespace potluck {

class HubExperts;

class Evaluator {
 public:
  using Done = std::move_only_function<void(Result<Evaluation>)>;

  // The folder must outlive it. Without `room`, it answers with why not.
  Evaluator(const CampaignFolder& folder, const Result<>& room, Device device, std::uint32_t threads);
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;
  ~Evaluator() { stop_.request_stop(); }

  // Call it only once the last evaluation is done. It copies the weights before it returns, and calls `done` on any
  // thread. Hosted experts are taken as they were last saved, after a wait for any `awaited` hosts to leave.
  void start(RoundIndex round, const std::function<Result<std::span<const float>>()>& weights,
             std::shared_ptr<HubExperts> awaited, Done done);

  // Frees the engine's memory until it is next needed.
  void rest();

 private:
  void await_saves(HubExperts& experts) const;
  Result<Evaluation> evaluate(RoundIndex round);

  const CampaignFolder& folder_;
  WholeModel model_;
  std::optional<Tokenizer> tokenizer_;
  std::optional<Showcase> showcase_;  // loaded with the tokenizer
  Result<EngineProcess> engine_;
  std::stop_source stop_;
  TaskThread thread_;
};

}  // namespace potluck
