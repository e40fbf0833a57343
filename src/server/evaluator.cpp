#include "server/evaluator.h"

#include "mixture/hub_experts.h"
#include "unit/evaluate.h"
#include "unit/unit_runner.h"

namespace potluck {
namespace {

// Less than the end waits for its evaluation.
constexpr Duration saving_time = std::chrono::seconds(40);
constexpr Duration saves_glance_time{100};

}  // namespace

Evaluator::Evaluator(const CampaignFolder& folder, const Result<>& room, Device device, std::uint32_t threads)
    : folder_(folder),
      model_(folder.campaign),
      engine_(room.and_then([&] { return engine_for(model_.campaign(), device, threads); })) {}

void Evaluator::start(RoundIndex round, const std::function<Result<std::span<const float>>()>& weights,
                      std::shared_ptr<HubExperts> awaited, Done done) {
  if (awaited) thread_.post([this, hosts = std::move(awaited)] { await_saves(*hosts); });
  // Even a refusal waits its turn, as the end waits for this answer, and so for the hosts.
  if (!engine_) return thread_.post([this, done = std::move(done)] mutable { done(std::unexpected(engine_.error())); });
  const auto values = weights();
  if (!values) return done(std::unexpected(values.error()));
  model_.place(*values, engine_->weights());
  thread_.post([this, round, done = std::move(done)] mutable { done(evaluate(round)); });
}

void Evaluator::await_saves(HubExperts& experts) const {
  const auto deadline = clock_now() + saving_time;
  while (experts.any_held() && clock_now() < deadline && !stop_.stop_requested())
    sleep_for(saves_glance_time, stop_.get_token());
}

void Evaluator::rest() {
  if (engine_) thread_.post([this] { engine_->rest(); });
}

Result<Evaluation> Evaluator::evaluate(RoundIndex round) {
  TRY(model_.add_experts(experts_in(folder_.experts_path(), folder_.campaign.id), engine_->weights()));
  const auto& manifest = folder_.campaign.manifest;
  auto blobs = folder_.blobs();
  if (!showcase_) {
    tokenizer_ = TRY(tokenizer_of(manifest, blobs));
    // The examples stay the same when data is added. The loss is worth having without them.
    showcase_ = Showcase::load(folder_.founding.manifest, blobs, tokenizer_).value_or(Showcase());
  }
  const auto& showcase = *showcase_;
  auto held_out = folder_.held_out();
  auto evaluation = TRY(evaluate_campaign(*engine_, manifest, held_out, tokenizer_, round, stop_.get_token()));
  if (showcase.examples.empty()) return evaluation;
  const Oracle oracle{*engine_, manifest, tokenizer_, stop_.get_token()};
  evaluation.guesses = oracle.answer(showcase).value_or(std::vector<Guess>());
  return evaluation;
}

}  // namespace potluck
