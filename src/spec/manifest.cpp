#include "spec/manifest.h"

#include "base/hash.h"
#include "base/json.h"
#include "base/version.h"
#include "base/wording.h"
#include "spec/needs.h"

namespace potluck {
namespace {

// In multiples of the recipe's unit.
constexpr std::uint64_t largest_unit = 256;

bool text_fits(const ModelSpec& model, const Encoding& encoding) {
  if (!encoding.tokenizer || encoding.tokenizer->vocabulary > model.vocabulary) return false;
  const auto& tokenizer = *encoding.tokenizer;
  if (model.task != Task::masked) return encoding.kind == DataKind::text || encoding.kind == DataKind::conversations;
  return encoding.kind == DataKind::text &&
         std::ranges::all_of(std::array{tokenizer.mask, tokenizer.first, tokenizer.separator},
                             [&](const auto& token) { return token && *token < tokenizer.vocabulary; });
}

bool images_fit(const ModelSpec& model, const Encoding& encoding) {
  if (encoding.kind != DataKind::images || !encoding.image) return false;
  const auto& image = *encoding.image;
  return image.side == model.image && image.channels == model.channels && image.channels != 2 &&
         image.mean.size() == image.channels && image.deviation.size() == image.channels &&
         std::ranges::all_of(image.deviation, [](double deviation) { return deviation > 1e-6; });
}

bool table_fits(const ModelSpec& model, const Encoding& encoding) {
  return encoding.kind == DataKind::table && encoding.features() == model.features &&
         std::ranges::count(encoding.columns, ColumnKind::label, &ColumnSpec::kind) == 1;
}

// This comes before all else, as a newer manifest may differ in any other way.
Result<> check_needs(const Json& manifest) {
  const auto needs = manifest.is_object() ? manifest.value("needs", Json()) : Json();
  if (needs.is_null()) return {};
  const auto version = needs.is_string() ? parse_version(needs.get<std::string>()) : std::nullopt;
  if (!version) return fail(Cause::damaged, "manifest.needs is not a version such as {}", product_version);
  if (version <= parse_version(product_version)) return {};
  const auto [major, minor, patch] = *version;
  return fail(Cause::failed, "this campaign needs Potluck {}.{}.{} or later, and this is {}. Install a newer Potluck.",
              major, minor, patch, product_version);
}

}  // namespace

std::uint64_t Manifest::most_samples_per_unit() const {
  if (training.pace == Pace::fixed) return samples_per_unit();
  const auto wanted = training.rule == Rule::sync ? samples_per_round() : largest_unit * samples_per_unit();
  return std::min(wanted, limits::tokens_per_unit / tokens_per_sample());
}

bool fits(const ModelSpec& model, const Encoding& encoding) {
  if (model.input == Input::own) return encoding.kind == DataKind::own && !encoding.tokenizer;
  if (model.input == Input::text) return text_fits(model, encoding);
  if (model.task == Task::classify && encoding.classes.size() != model.outputs) return false;
  if (model.task == Task::regress && model.outputs != 1) return false;
  return model.input == Input::images ? images_fit(model, encoding) : table_fits(model, encoding);
}

Result<Graph> checked_graph(const ModelSpec& model) {
  try {
    return build_graph(model);
  } catch (const BadModel& error) {
    return fail(Cause::input, "{}", error.what());
  }
}

Result<Campaign> Campaign::parse(std::string manifest_text) {
  const auto json = TRY(parse_json(manifest_text, "the manifest"));
  TRY(check_needs(json));
  if (!json.is_object() || json.value("format", Json()) != Manifest::current_format) {
    return fail(Cause::failed, "the manifest is not in format {}. Install a newer Potluck.", Manifest::current_format);
  }
  auto manifest = TRY(record_of<Manifest>(json, "manifest", UnknownFields::refuse));
  if (const auto conflict = find_conflict(manifest)) {
    return fail(Cause::damaged, "the manifest is not valid: {}", conflict->message);
  }
  auto graph = build_graph(manifest.model);
  const auto id = hash_of<CampaignId>(bytes_of(manifest_text));
  return Campaign{
      .id = id, .manifest_text = std::move(manifest_text), .manifest = std::move(manifest), .graph = std::move(graph)};
}

Result<Campaign> Campaign::from(const Manifest& manifest) {
  auto text = print_record(manifest);
  if (text.size() > limits::manifest_bytes) {
    return fail(Cause::input, "the manifest takes {}, over the limit of {}. Use fewer columns, categories or classes.",
                say_bytes(text.size()), say_bytes(limits::manifest_bytes));
  }
  return parse(std::move(text));
}

}  // namespace potluck
