// How good the engine's weights are, and what they write.
#pragma once

#include "ledger/details.h"
#include "unit/engine_process.h"

namespace potluck {

// Scores a text that comes in parts, in windows that do not overlap.
class TextScorer {
 public:
  TextScorer(EngineProcess& engine, std::size_t context) : engine_(engine), context_(context) {}

  Result<> add(std::span<const Token> tokens, const std::stop_token& stop = {});
  const Score& score() const { return score_; }

 private:
  EngineProcess& engine_;
  std::size_t context_;
  Tokens rest_;
  Score score_;
};

// Valid UTF-8, without the prompt.
Result<std::string> continue_text(EngineProcess& engine, const Tokenizer& tokenizer, std::string_view prompt,
                                  const Sampling& sampling, const std::stop_token& stop = {});

// The held-out loss, if the campaign holds text out, and a sample.
Result<Evaluation> evaluate_campaign(EngineProcess& engine, const Manifest& manifest, BlobSource& held_out,
                                     RoundIndex round, const std::stop_token& stop = {});

}  // namespace potluck
