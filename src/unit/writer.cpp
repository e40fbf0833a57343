#include "unit/writer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.h"

namespace potluck {
namespace {

// Enough that a decoder treats the next token as it would within the whole text.
constexpr std::size_t decoding_context = 4;

// Turns tokens into text as they come. A token may end within a character, whose first bytes are then held back.
class Spelling {
 public:
  Spelling(const Tokenizer& tokenizer, std::span<const Token> before)
      : tokenizer_(tokenizer), recent_(std::from_range, before.last(std::min(before.size(), decoding_context))) {}

  std::string add(Token token) {
    const auto known = tokenizer_.decode(recent_).size();
    recent_.push_back(token);
    const auto text = tokenizer_.decode(recent_);
    held_ += std::string_view(text).substr(std::min(known, text.size()));
    if (recent_.size() > decoding_context) recent_.erase(recent_.begin());
    const auto whole = held_.size() - unfinished_bytes();
    auto ready = well_formed(std::string_view(held_).substr(0, whole));
    held_.erase(0, whole);
    return ready;
  }

  std::string rest() const { return well_formed(held_); }

 private:
  std::size_t unfinished_bytes() const {
    for (std::size_t count = 1; count <= std::min<std::size_t>(3, held_.size()); ++count) {
      const auto ones =
          static_cast<std::size_t>(std::countl_one(static_cast<std::uint8_t>(held_[held_.size() - count])));
      if (ones != 1) return ones > count ? count : 0;
    }
    return 0;
  }

  const Tokenizer& tokenizer_;
  Tokens recent_;
  std::string held_;
};

}  // namespace

Token pick_token(std::span<const float> logits, const Sampling& sampling, double fraction) {
  const auto best = std::ranges::max_element(logits);
  if (sampling.temperature == 0) return static_cast<Token>(best - logits.begin());
  Tokens order(logits.size());
  std::ranges::iota(order, 0);
  if (sampling.top_p < 1) std::ranges::stable_sort(order, std::greater(), [&](Token token) { return logits[token]; });
  std::vector<double> running;
  running.reserve(logits.size());
  double total = 0;
  for (const auto token : order) running.push_back(total += std::exp((logits[token] - *best) / sampling.temperature));
  const auto last = std::ranges::lower_bound(running, sampling.top_p * total);
  return order[std::upper_bound(running.begin(), last, fraction * *last) - running.begin()];
}

Writer::Writer(EngineProcess& engine, const ModelSpec& model, const Tokenizer& tokenizer, const Sampling& sampling)
    : Writer(std::bind_front(&EngineProcess::next_logits, &engine), completed(model).positions, tokenizer, sampling) {}

Writer::Writer(NextLogits next_logits, std::size_t positions, const Tokenizer& tokenizer, const Sampling& sampling)
    : next_logits_(std::move(next_logits)),
      positions_(positions),
      tokenizer_(tokenizer),
      sampling_(sampling),
      random_(sampling.seed, Stream::text) {}

Result<Tokens> Writer::opening(std::string_view prompt) const {
  auto tokens = tokenizer_.framed(TRY(tokenizer_.encode(prompt, "the prompt")));
  if (!tokens.empty()) return tokens;
  if (const auto start = tokenizer_.specials().bos) return Tokens{*start};
  tokens = tokenizer_.encode("\n", "").value_or(Tokens());
  return tokens.empty() ? Tokens{0} : tokens;
}

Result<std::string> Writer::write(Tokens tokens, std::span<const Token> ends, const Show& show,
                                  const std::stop_token& stop) {
  Spelling spelling(tokenizer_, tokens);
  std::string text;
  const auto put = [&](const std::string& part) {
    text += part;
    return !show || show(part);
  };
  for (std::uint64_t i = 0; i < sampling_.tokens; ++i) {
    // Dropping the start empties the engine's cache, so a quarter goes at once.
    if (tokens.size() > positions_)
      tokens.erase(tokens.begin(), tokens.end() - static_cast<std::ptrdiff_t>(positions_ * 3 / 4));
    auto logits = TRY(next_logits_(tokens, stop));
    logits.resize(std::min<std::size_t>(logits.size(), tokenizer_.vocabulary()));
    if (!std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); })) {
      return fail(Cause::not_finite, "the model's output is not finite");
    }
    tokens.push_back(pick_token(logits, sampling_, random_.fraction()));
    if (std::ranges::contains(ends, tokens.back()) || !put(spelling.add(tokens.back()))) break;
  }
  put(spelling.rest());
  return text;
}

}  // namespace potluck
