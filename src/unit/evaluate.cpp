#include "unit/evaluate.h"

#include "base/text.h"
#include "data/samples.h"

namespace potluck {

Result<> TextScorer::add(std::span<const Token> tokens, const std::stop_token& stop) {
  rest_.append_range(tokens);
  if (rest_.size() <= context_) return {};
  const auto part = TRY(engine_.evaluate(tile_windows(rest_, context_), stop));
  rest_.erase(rest_.begin(), rest_.begin() + static_cast<std::ptrdiff_t>(part.tokens));
  score_ = {.total_loss = score_.total_loss + part.total_loss,
            .correct = score_.correct + part.correct,
            .tokens = score_.tokens + part.tokens};
  return {};
}

Result<std::string> continue_text(EngineProcess& engine, const Tokenizer& tokenizer, std::string_view prompt,
                                  const Sampling& sampling, const std::stop_token& stop) {
  auto tokens = TRY(tokenizer.encode(prompt, "the prompt"));
  if (tokens.empty()) tokens.push_back(tokenizer.opening());
  const auto written = TRY(engine.generate(std::move(tokens), sampling, stop));
  return well_formed(tokenizer.decode(written));
}

Result<Evaluation> evaluate_campaign(EngineProcess& engine, const Manifest& manifest, BlobSource& held_out,
                                     RoundIndex round, const std::stop_token& stop) {
  Evaluation evaluation{.round = round};
  TextScorer scorer(engine, manifest.model.context);
  for (const auto& shard : manifest.data.holdout) {
    const auto tokens = TRY(load_shard(held_out, shard, manifest.data.tokenizer.vocabulary()));
    TRY(scorer.add(tokens, stop));
    evaluation.loss = scorer.score().loss();
    evaluation.accuracy = scorer.score().accuracy();
  }
  // One seed throughout, so that samples differ only as the model does.
  const auto& prompt = manifest.policy.prompt;
  evaluation.sample = prompt + TRY(continue_text(engine, Tokenizer(manifest.data.tokenizer), prompt, {}, stop));
  return evaluation;
}

}  // namespace potluck
