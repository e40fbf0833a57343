#include "unit/showcase.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "chat/chat_format.h"
#include "data/shards.h"
#include "unit/writer.h"

namespace potluck {
namespace {

constexpr std::size_t text_examples = 4;
constexpr std::size_t record_examples = 12;
constexpr std::size_t example_tokens = 200;
constexpr std::size_t example_columns = 8;
constexpr std::size_t answer_bytes = 4000;

// A word's token holds more text than a character's, and its model is slower.
constexpr std::uint32_t small_vocabulary = 1000;
constexpr std::uint64_t sample_words = 48;

std::string fit_to_show(std::string_view text) { return shortened(well_formed(text), answer_bytes); }

std::string say_value(const Encoding& encoding, float standardised) {
  const auto label = std::ranges::find(encoding.columns, ColumnKind::label, &ColumnSpec::kind);
  return format_text("{:.5g}", label->mean + label->deviation * standardised);
}

std::string say_row(const Encoding& encoding, ByteView record) {
  ByteReader reader(record);
  std::string text;
  for (std::size_t count = 0; const auto& column : encoding.columns) {
    if (column.kind != ColumnKind::numeric && column.kind != ColumnKind::categorical) continue;
    if (count++ == example_columns) return text + ", …";
    std::string value = "?";
    if (column.kind == ColumnKind::numeric) {
      const auto number = column.mean + column.deviation * reader.read<float>();
      if (!column.gaps || reader.read<float>() == 0) value = format_text("{:.4g}", number);
    } else if (const auto category = reader.read<std::uint32_t>(); category < column.categories.size()) {
      value = shortened(column.categories[category], 40);
    }
    text += format_text("{}{}{}: {}", text.empty() ? "" : ", ", encoding.header ? "" : "column ",
                        shortened(column.name, 40), value);
  }
  return text;
}

Result<Example> record_example(const Manifest& manifest, ByteView record, Batch& batch) {
  const auto& encoding = manifest.data.encoding;
  Random random(0, Stream::augmentation);
  TRY(add_shard_record(batch, record, manifest.model, encoding, {}, random));
  Example example;
  if (encoding.kind == DataKind::table) example.text = say_row(encoding, record);
  if (encoding.kind == DataKind::images) example.levels = copy_of(record.subspan(sizeof(std::uint32_t)));
  if (manifest.model.task == Task::classify) example.truth = fit_to_show(encoding.classes.at(batch.labels.back()));
  if (manifest.model.task == Task::regress) example.truth = say_value(encoding, batch.answers.back());
  return example;
}

Example text_example(const Manifest& manifest, const Tokenizer& tokenizer, Tokens tokens) {
  tokens.resize(std::min(tokens.size(), example_tokens));
  Example example{.text = fit_to_show(tokenizer.decode(tokens))};
  if (manifest.model.task != Task::masked) return example;
  // Half of the context, as the text may take more tokens when it is encoded again.
  const auto kept = std::span(tokens).first(std::min<std::size_t>(tokens.size(), manifest.model.context / 2));
  const auto middle = kept.size() / 2;
  example.truth = fit_to_show(tokenizer.decode(kept.subspan(middle, 1)));
  example.question = fit_to_show(format_text("{}{}{}", tokenizer.decode(kept.first(middle)), blank_mark,
                                             tokenizer.decode(kept.subspan(middle + 1))));
  return example;
}

// The likeliest, and its chance.
Result<std::pair<std::size_t, double>> best_of(std::span<const float> logits) {
  const auto best = std::ranges::max_element(logits);
  double total = 0;
  for (const auto logit : logits) total += std::exp(logit - *best);
  if (!std::isfinite(total)) return fail(Cause::not_finite, "the model's output is not finite");
  return std::pair(static_cast<std::size_t>(best - logits.begin()), 1 / total);
}

Result<Guess> fill_blank(const Oracle& oracle, const Tokenizer& tokenizer, const TokenizerSpec& spec,
                         std::string_view text) {
  const auto at = text.find(blank_mark);
  if (at == std::string_view::npos) return fail(Cause::input, "write {} where the model should guess.", blank_mark);
  const auto token = [](std::optional<std::uint32_t> id) { return static_cast<Token>(id.value_or(0)); };
  Batch batch{.samples = 1, .tokens = {token(spec.first)}};
  batch.tokens.append_range(TRY(tokenizer.encode(text.substr(0, at), "the text")));
  const auto place = batch.tokens.size();
  batch.tokens.push_back(token(spec.mask));
  batch.tokens.append_range(TRY(tokenizer.encode(text.substr(at + blank_mark.size()), "the text")));
  batch.tokens.push_back(token(spec.separator));
  const auto& model = oracle.manifest.model;
  if (batch.tokens.size() > model.context)
    return fail(Cause::input, "the model reads at most {} tokens. Write less.", model.context);
  batch.segments.resize(batch.tokens.size());
  const auto logits = TRY(oracle.engine.predict(batch, oracle.stop));
  const auto [best, chance] = TRY(best_of(std::span(logits).subspan(place * model.vocabulary, spec.vocabulary)));
  return Guess{.text = fit_to_show(tokenizer.decode(Tokens{static_cast<Token>(best)})), .chance = chance};
}

}  // namespace

Result<Showcase> Showcase::load(const Manifest& manifest, BlobSource& blobs,
                                const std::optional<Tokenizer>& tokenizer) {
  const auto& data = manifest.data;
  if (!data.is_at_hub()) return Showcase();
  const auto layout = ShardLayout::of(data.encoding, manifest.model.context, data.visit > 0);
  const auto shard = TRY(LoadedShard::load(blobs, data.train.front(), layout));
  const auto count = std::min(shard.size(), tokenizer ? text_examples : record_examples);
  Showcase showcase;
  for (std::size_t i = 0; i < count; ++i) {
    const auto at = i * shard.size() / count;
    if (!tokenizer) {
      showcase.examples.push_back(TRY(record_example(manifest, shard.samples(at), showcase.batch)));
      continue;
    }
    const auto sample =
        shard.samples(at, layout.form == ShardForm::text ? std::min(example_tokens, shard.size() - at) : 1);
    auto tokens = layout.form == ShardForm::conversations ? unpack_conversation(sample, layout.vocabulary).tokens
                                                          : unpack_tokens(sample, layout.vocabulary);
    showcase.examples.push_back(text_example(manifest, *tokenizer, std::move(tokens)));
  }
  showcase.batch.labels.clear();
  showcase.batch.answers.clear();
  return showcase;
}

Result<Guess> Oracle::answer(std::string_view text, std::uint64_t seed) const {
  const auto& spec = manifest.data.encoding.tokenizer;
  if (!tokenizer || !spec) return fail(Cause::input, "this model reads no text.");
  if (manifest.model.task == Task::masked) return fill_blank(*this, *tokenizer, *spec, text);
  Sampling sampling{.seed = seed};
  if (tokenizer->vocabulary() > small_vocabulary) sampling.tokens = sample_words;
  Writer writer(engine, manifest.model, *tokenizer, sampling);
  if (manifest.data.encoding.kind == DataKind::text) {
    return Guess{.text = fit_to_show(TRY(writer.write(TRY(writer.opening(text)), {}, {}, stop)))};
  }
  const auto format = TRY(ChatFormat::of(*tokenizer));
  const auto prompt = TRY(format.prompt({{.role = "user", .content = std::string(text)}}));
  return Guess{.text = fit_to_show(trimmed(TRY(writer.write(prompt, format.reply_ends(), {}, stop))))};
}

Result<std::vector<Guess>> Oracle::label(const Batch& batch) const {
  const auto& [model, encoding] = std::tie(manifest.model, manifest.data.encoding);
  const auto logits = TRY(engine.predict(batch, stop));
  std::vector<Guess> guesses;
  for (std::size_t i = 0; i < batch.samples; ++i) {
    const auto row = std::span(logits).subspan(i * model.outputs, model.outputs);
    const auto [best, chance] = TRY(best_of(row));
    guesses.push_back(model.task == Task::regress
                          ? Guess{.text = say_value(encoding, row[0])}
                          : Guess{.text = fit_to_show(encoding.classes.at(best)), .chance = chance});
  }
  return guesses;
}

Result<std::vector<Guess>> Oracle::answer(const Showcase& showcase) const {
  const auto task = manifest.model.task;
  if (task == Task::classify || task == Task::regress) return label(showcase.batch);
  std::vector<Guess> guesses;
  guesses.reserve(manifest.policy.prompts.size() + showcase.examples.size());
  for (const auto& prompt : manifest.policy.prompts) guesses.push_back(TRY(answer(prompt)));
  if (task != Task::masked) return guesses;
  for (const auto& example : showcase.examples) guesses.push_back(TRY(answer(example.question)));
  return guesses;
}

}  // namespace potluck
