// Having a model write, one token after another.
#pragma once

#include "base/random.h"
#include "tokenizer/tokenizer.h"
#include "unit/engine_process.h"

namespace potluck {

struct Sampling {
  std::uint64_t tokens = 200;
  double temperature = 0.8;  // 0 takes the likeliest token
  double top_p = 1;          // draws among the likeliest tokens that have this much chance together
  std::uint64_t seed = 0;
};

// `fraction` is in [0, 1). The logits are finite.
Token pick_token(std::span<const float> logits, const Sampling& sampling, double fraction);

class Writer {
 public:
  // Gets valid UTF-8 as it is written, and yields whether to go on.
  using Show = std::function<bool(std::string_view text)>;
  // As EngineProcess::next_logits.
  using NextLogits = std::function<Result<std::vector<float>>(TokenView, const std::stop_token&)>;

  // The engine and the tokenizer must outlive it.
  Writer(EngineProcess& engine, const ModelSpec& model, const Tokenizer& tokenizer, const Sampling& sampling);
  Writer(NextLogits next_logits, std::size_t positions, const Tokenizer& tokenizer, const Sampling& sampling);

  // What a text starts as: the prompt, with what the tokenizer puts before one, and never nothing.
  Result<Tokens> opening(std::string_view prompt) const;

  // Yields the text that follows `tokens`, up to any of `ends`. When the model's positions run out, it forgets the
  // start.
  Result<std::string> write(Tokens tokens, std::span<const Token> ends, const Show& show, const std::stop_token& stop);

 private:
  NextLogits next_logits_;
  std::size_t positions_;
  const Tokenizer& tokenizer_;
  Sampling sampling_;
  Random random_;
};

}  // namespace potluck
