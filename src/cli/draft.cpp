#include "cli/draft.h"

#include <examples.h>

#include <ranges>

#include "base/text.h"
#include "spec/model_keys.h"

namespace potluck {
namespace {

constexpr auto preset_names = names_of(Preset());

}  // namespace

std::vector<std::string_view> template_names() {
  std::vector<std::string_view> names(std::from_range, std::views::keys(example_files));
  names.append_range(preset_names);
  return names;
}

std::string toml_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    quoted += code < 0x20 || code == 0x7F || c == '"' || c == '\\' ? format_text("\\u{:04X}", code) : std::string(1, c);
  }
  return quoted + '"';
}

std::string toml_list(std::span<const std::string> texts) {
  if (texts.size() == 1) return "[" + toml_string(texts.front()) + "]";
  std::string list = "[\n";
  for (const auto& text : texts) list += format_text("  {},\n", toml_string(text));
  return list + "]";
}

Draft::Draft(std::string_view template_name) {
  const bool preset = std::ranges::contains(preset_names, template_name);
  const auto* example = std::ranges::find(example_files, preset ? "gpt2" : template_name, &ExampleFile::first);
  INVARIANT(example != example_files.end(), "no template {}", template_name);
  std::string table;
  for (const auto part : std::views::split(trimmed(example->second), '\n')) {
    const std::string_view text(part);
    if (text.starts_with(' ') || text == "]") {
      lines_.back().text += format_text("\n{}", text);
      continue;
    }
    if (text.starts_with('['))
      table = text.substr(text.find_first_not_of('['), text.find_first_of(".]") - text.find_first_not_of('['));
    const bool plain = text.empty() || text.starts_with('#') || text.starts_with('[');
    lines_.push_back(
        {.table = table, .key = std::string(plain ? "" : text.substr(0, text.find(' '))), .text = std::string(text)});
  }
  if (!preset) return;
  lines_.front().text = format_text("# A GPT-2 of the size `{}`, with a tokenizer trained on the text.", template_name);
  remove("model", std::to_array<std::string_view>({"layers", "heads", "width", "context"}));
  set("model", "preset", toml_string(template_name));
  set("data", "vocabulary", "32768");
  set("training", "learning_rate", "0.0005");
}

void Draft::set(std::string_view table, std::string_view key, std::string_view value, std::string_view old_key) {
  Line line{.table = std::string(table), .key = std::string(key), .text = format_text("{} = {}", key, value)};
  const auto old = std::ranges::find_if(lines_, [&](const Line& each) {
    return each.table == table && !each.key.empty() && (each.key == key || each.key == old_key);
  });
  if (old != lines_.end()) {
    if (const auto comment = old->text.find("  # "); comment != std::string::npos && old->key == key) {
      line.text += old->text.substr(comment);
    }
    *old = std::move(line);
    return;
  }
  auto place = std::ranges::find(lines_, table, &Line::table);
  if (place == lines_.end())
    lines_.append_range(std::array{Line(), Line{.table = line.table, .text = format_text("[{}]", table)}});
  place = std::find_if(std::ranges::find(lines_, table, &Line::table), lines_.end(),
                       [](const Line& each) { return each.text.empty(); });
  lines_.insert(place, std::move(line));
}

void Draft::remove(std::string_view table, std::span<const std::string_view> keys) {
  std::erase_if(lines_, [&](const Line& line) { return line.table == table && std::ranges::contains(keys, line.key); });
}

void Draft::start_from(const std::string& base, const ModelSpec& model) {
  const auto kept = std::to_array<std::string_view>({"from", "task", "context", "lora_rank", "lora_alpha"});
  const bool tunes = std::ranges::contains(lines_, "from", &Line::key);
  std::erase_if(lines_, [&](const Line& line) {
    return line.table == "model" &&
           (line.text.starts_with("[[") || (!line.key.empty() && !std::ranges::contains(kept, line.key)));
  });
  set("model", "from", toml_string(base));
  remove("model", std::to_array<std::string_view>({"context"}));
  // Shorter samples than a published model's own keep a unit within a home computer's memory.
  if (model.input == Input::text) set("model", "context", std::to_string(std::min(model.context, 256U)));
  remove("data", std::to_array<std::string_view>({"tokenizer", "vocabulary"}));
  if (tunes) return;
  lines_.front().text = "# Goes on training a model that exists.";
  remove("training", std::to_array<std::string_view>({"learning_rate"}));
}

std::string Draft::toml() const {
  std::string text =
      "# `potluck check` tells what this campaign costs. Once a hub has started it, only `potluck amend` changes it.\n";
  for (const auto& line : lines_) {
    if (!line.text.empty() || !text.ends_with("\n\n")) text += line.text + "\n";
  }
  return text;
}

Result<Campaign> Draft::try_out(const std::stop_token& stop, const std::string& proxy) const {
  const auto text = toml();
  if (well_formed(text) != text) return fail(Cause::input, "a name that you gave is not UTF-8. Rename it.");
  constexpr std::string_view unwritten = "(draft)";
  auto setup =
      parse_campaign_file(text, unwritten).and_then([&](const auto& file) { return set_up(file, stop, proxy); });
  if (setup) return Campaign::from(setup->manifest);
  auto& message = setup.error().message;
  if (message.starts_with(unwritten)) message.erase(0, message.find(' ') + 1);
  return std::unexpected(setup.error());
}

}  // namespace potluck
