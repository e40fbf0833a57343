#include "spec/manifest.h"

#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"
#include "base/wording.h"

namespace potluck {
namespace {

bool rises(std::string_view alphabet) {
  for (char32_t last = 0; !alphabet.empty();) {
    const auto next = take_character(alphabet);
    if (next <= std::exchange(last, next)) return false;
  }
  return true;
}

std::optional<Conflict> find_data_conflict(const Manifest& manifest) {
  const auto& data = manifest.data;
  const auto vocabulary = data.tokenizer.vocabulary();
  if (vocabulary == 0 || vocabulary > limits::vocabulary || !rises(data.tokenizer.alphabet)) {
    return Conflict{"data.tokenizer", "the alphabet is empty, too large or out of order. Use the tokenizer `bytes`."};
  }
  const auto too_short = [&](const Shard& shard) { return shard.tokens <= manifest.model.context; };
  if (std::ranges::any_of(data.train, too_short) || std::ranges::any_of(data.holdout, too_short)) {
    return Conflict{"data.train", "a shard is shorter than the context. Add text, or lower `context`."};
  }
  for (std::string_view rest = manifest.policy.prompt; data.tokenizer.kind == TokenizerKind::chars && !rest.empty();) {
    const auto character = to_utf8(take_character(rest));
    if (data.tokenizer.alphabet.contains(character)) continue;
    return Conflict{
        "policy.prompt",
        std::format("`prompt` has `{}`, which is not in the text. Take it out, or use the tokenizer `bytes`.",
                    printable(character))};
  }
  if (data.holdout.empty() && (manifest.goal.loss || manifest.goal.accuracy)) {
    return Conflict{"data.holdout", "a goal of loss or accuracy needs held-out text. Set `holdout` above 0."};
  }
  return std::nullopt;
}

}  // namespace

std::uint32_t TokenizerSpec::vocabulary() const {
  if (kind == TokenizerKind::bytes) return 256;
  return static_cast<std::uint32_t>(count_characters(alphabet));
}

std::optional<Conflict> find_conflict(const Manifest& manifest) {
  const auto& model = manifest.model;
  if (model.width % model.heads != 0) {
    const auto below = std::max(model.width / model.heads, 1U) * model.heads;
    return Conflict{"model.heads", std::format("`heads` ({}) must divide `width` ({}). Try width = {}.", model.heads,
                                               model.width, below)};
  }
  if (auto conflict = find_data_conflict(manifest)) return conflict;
  if (const auto size = build_graph(model, manifest.data.tokenizer.vocabulary()).size(); size > limits::parameters) {
    return Conflict{"model.width", std::format("the model has {} parameters, over the limit of {}. Lower `width` or "
                                               "`layers`.",
                                               say_count(size), say_count(limits::parameters))};
  }
  if (manifest.tokens_per_unit() > limits::tokens_per_unit) {
    return Conflict{"training.batch",
                    std::format("a unit has {} tokens, over the limit of {}. Lower `batch` or `local_steps`.",
                                say_count(manifest.tokens_per_unit()), say_count(limits::tokens_per_unit))};
  }
  if (manifest.policy.evaluate_every == 0 && (manifest.goal.loss || manifest.goal.accuracy)) {
    return Conflict{"policy.evaluate_every", "a goal of loss or accuracy needs `evaluate_every` above 0."};
  }
  return std::nullopt;
}

Result<Campaign> Campaign::parse(std::string manifest_text) {
  const auto json = TRY(parse_json(manifest_text, "the manifest"));
  if (!json.is_object() || json.value("format", Json()) != Manifest::current_format) {
    return fail(Cause::failed, "the manifest is not in format {}. Install a newer Potluck.", Manifest::current_format);
  }
  auto manifest = TRY(record_of<Manifest>(json, "manifest", UnknownFields::refuse));
  if (const auto conflict = find_conflict(manifest)) {
    return fail(Cause::damaged, "the manifest is not valid: {}", conflict->message);
  }
  auto graph = build_graph(manifest.model, manifest.data.tokenizer.vocabulary());
  const auto id = hash_of<CampaignId>(bytes_of(manifest_text));
  return Campaign{
      .id = id, .manifest_text = std::move(manifest_text), .manifest = std::move(manifest), .graph = std::move(graph)};
}

Result<Campaign> Campaign::from(const Manifest& manifest) { return parse(print_record(manifest)); }

}  // namespace potluck
