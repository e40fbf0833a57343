// A whole language model, of which this machine has only the ends: the embedding and the head.
#pragma once

#include "experts/tuning.h"
#include "unit/engine_process.h"

namespace potluck {

// For one thread at a time.
class SplitModel {
 public:
  // All must outlive it. The tuning's values may change between calls to `score`.
  SplitModel(const Split& split, EngineProcess& ends, Pipeline& pipeline, const Tuning& tuning)
      : split_(split), ends_(ends), pipeline_(pipeline), tuning_(tuning) {}

  // The most tokens, beside any prompt's: to go on from, and in a sample to score.
  std::uint32_t positions() const { return split_.sequence_tokens() - tuning_.prompt_tokens; }
  std::uint32_t longest_sample() const { return std::min(positions(), split_.call_tokens() - tuning_.prompt_tokens); }

  // As an Engine's.
  Result<std::vector<float>> next_logits(TokenView tokens, const std::stop_token& stop);

  // Unless `gradient` is empty, it adds that of the summed loss for the tuning's values. It counts nothing as correct.
  Result<Score> score(const Batch& batch, std::span<float> gradient, const std::stop_token& stop);

 private:
  void embed(TokenView tokens, std::vector<float>& into) const;
  // Puts their gradient in place of the blocks' outputs, and yields the summed loss.
  Result<double> score_head(std::span<float> outputs, TokenView targets, const std::stop_token& stop);
  Result<double> score_part(const Batch& batch, std::size_t first, std::uint32_t count, std::span<float> gradient,
                            const std::stop_token& stop);

  const Split& split_;
  EngineProcess& ends_;
  Pipeline& pipeline_;
  const Tuning& tuning_;
  std::mutex mutex_;
  std::vector<std::int32_t> remembered_;  // the tokens of the pipeline's sequence
};

}  // namespace potluck
