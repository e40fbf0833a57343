#include "engine/generate.h"

#include <algorithm>
#include <cmath>

#include "base/random.h"

namespace potluck {
namespace {

std::int32_t pick(std::span<const float> logits, double temperature, double fraction) {
  if (!std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); })) {
    throw NotFinite("the model's output is not finite");
  }
  const auto best = std::ranges::max_element(logits);
  if (temperature == 0) return static_cast<std::int32_t>(best - logits.begin());
  std::vector<double> running;
  running.reserve(logits.size());
  double total = 0;
  for (const auto logit : logits) running.push_back(total += std::exp((logit - *best) / temperature));
  running.pop_back();
  return static_cast<std::int32_t>(std::ranges::upper_bound(running, fraction * total) - running.begin());
}

}  // namespace

std::vector<std::int32_t> generate(Engine& engine, std::size_t context, TokenView prompt, const Sampling& sampling) {
  std::vector<std::int32_t> tokens(prompt.begin(), prompt.end());
  Random random(sampling.seed, Stream::text);
  for (std::uint32_t i = 0; i < sampling.tokens; ++i) {
    const auto seen = TokenView(tokens).last(std::min(context, tokens.size()));
    const auto logits = engine.logits(seen);
    const auto last = std::span(logits).last(logits.size() / seen.size());
    tokens.push_back(pick(last, sampling.temperature, random.fraction()));
  }
  return {tokens.end() - sampling.tokens, tokens.end()};
}

}  // namespace potluck
