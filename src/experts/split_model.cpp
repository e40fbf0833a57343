#include "experts/split_model.h"

#include "mesh/hops.h"

namespace potluck {
namespace {

// The logits of a large vocabulary outweigh all else.
constexpr std::size_t places_at_once = 256;
// So that the hosts of a pipeline work at the same time.
constexpr std::size_t parts_at_once = 4;

}  // namespace

void SplitModel::embed(TokenView tokens, std::vector<float>& into) const {
  const std::size_t width = split_.width();
  const auto table = ends_.weights().subspan(split_.embedding().offset, split_.embedding().size());
  for (const auto token : tokens) {
    INVARIANT(token >= 0 && static_cast<std::size_t>(token) < table.size() / width, "token {}", token);
    into.append_range(table.subspan(static_cast<std::size_t>(token) * width, width));
  }
}

Result<std::vector<float>> SplitModel::next_logits(TokenView tokens, const std::stop_token& stop) {
  auto known = std::exchange(remembered_, {});
  std::vector<float> input;
  if (known.empty() || known.size() >= tokens.size() || !std::ranges::equal(known, tokens.first(known.size()))) {
    known.clear();
    pipeline_.restart();
    input.assign_range(tuning_.prompt());
  }
  embed(tokens.subspan(known.size()), input);
  const auto output = TRY(pipeline_.extend(input, tuning_.adapters(), stop));
  remembered_.assign_range(tokens);
  Batch last{.samples = 1, .values = {std::from_range, std::span(output).last(split_.width())}};
  return TRY(ends_.run_block({.cuts = split_.head_cuts()}, std::move(last), stop)).values;
}

Result<double> SplitModel::score_head(std::span<float> outputs, TokenView targets, const std::stop_token& stop) {
  const std::scoped_lock lock(mutex_);
  double loss = 0;
  for (std::size_t at = 0; at < targets.size(); at += places_at_once) {
    const auto count = std::min(places_at_once, targets.size() - at);
    const auto places = outputs.subspan(at * split_.width(), count * split_.width());
    Batch batch{
        .samples = 1, .targets = {std::from_range, targets.subspan(at, count)}, .values = {std::from_range, places}};
    const auto scored = TRY(ends_.run_block({.cuts = split_.head_cuts()}, std::move(batch), stop));
    std::ranges::copy(scored.values, places.begin());
    loss += scored.answers.front();
  }
  return loss;
}

Result<double> SplitModel::score_part(const Batch& batch, std::size_t first, std::uint32_t count,
                                      std::span<float> gradient, const std::stop_token& stop) {
  const auto length = batch.tokens.size() / batch.samples;
  std::vector<float> input;
  std::vector<std::int32_t> targets;
  for (auto sample = first; sample < first + count; ++sample) {
    input.append_range(tuning_.prompt());
    embed(std::span(batch.tokens).subspan(sample * length, length), input);
    targets.insert(targets.end(), tuning_.prompt_tokens, no_target);
    targets.append_range(std::span(batch.targets).subspan(sample * length, length));
  }
  auto passage = TRY(pipeline_.forward(count, std::move(input), tuning_.adapters(), stop));
  auto outputs = std::exchange(passage.output, {});
  const auto loss = TRY(score_head(outputs, targets, stop));
  if (gradient.empty()) return loss;
  std::vector<float> own(gradient.size());
  const auto of_input = TRY(pipeline_.backward(std::move(passage), std::move(outputs), tuning_.adapters(), own, stop));
  for (std::size_t at = 0; at < of_input.size(); at += of_input.size() / count) {
    for (std::size_t i = 0; i < tuning_.prompt().size(); ++i) own[i] += of_input[at + i];
  }
  const std::scoped_lock lock(mutex_);
  std::ranges::transform(gradient, own, gradient.begin(), std::plus());
  return loss;
}

Result<Score> SplitModel::score(const Batch& batch, std::span<float> gradient, const std::stop_token& stop) {
  const auto length = static_cast<std::uint32_t>(batch.tokens.size() / batch.samples);
  INVARIANT(length <= longest_sample(), "samples of {} tokens", length);
  const std::size_t in_part = split_.call_tokens() / (length + tuning_.prompt_tokens);
  std::vector<double> losses((batch.samples + in_part - 1) / in_part);
  const auto visit = [&](std::size_t part) -> Result<> {
    const auto count = static_cast<std::uint32_t>(std::min(in_part, batch.samples - part * in_part));
    losses[part] = TRY(score_part(batch, part * in_part, count, gradient, stop));
    return {};
  };
  TRY(each_at_once(losses.size(), visit, parts_at_once));
  return Score{.total_loss = std::ranges::fold_left(losses, 0.0, std::plus()),
               .tokens = batch.targets.size() - static_cast<std::size_t>(std::ranges::count(batch.targets, no_target))};
}

}  // namespace potluck
