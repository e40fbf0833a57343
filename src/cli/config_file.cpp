#include "cli/config_file.h"

#include <algorithm>
#include <sstream>

#include "base/limits.h"
#include "base/process.h"
#include "base/text.h"
#include "base/wording.h"
#include "spec/toml.h"

namespace potluck {
namespace {

constexpr std::uint64_t config_bytes = 16 * limits::KiB;
constexpr std::int64_t current_format = 1;

// toml++ takes a level of its stack for each part of a dotted key.
constexpr std::ptrdiff_t most_dots = 1000;

std::string key_of(const Option& option) {
  auto key = option.name.substr(2);
  std::ranges::replace(key, '-', '_');
  return key;
}

Result<toml::table> parse_file(const fs::path& file) {
  const auto text = TRY(read_text(file, config_bytes));
  if (std::ranges::count(text, '.') > most_dots) {
    return fail(Cause::input, "{} may have at most {} dots.", file.string(), most_dots);
  }
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    return fail(Cause::input,
                "{}:{}: {}. A line is key = value, with any text in straight quotes (\") and plain spaces.",
                file.string(), error.source().begin.line, error.description());
  }
}

// A list is as its words with commas between.
std::optional<std::string> words_of(const toml::node& node) {
  const auto* list = node.as_array();
  if (list == nullptr) return node.value_exact<std::string>();
  std::string words;
  for (const auto& item : *list) {
    const auto word = item.value_exact<std::string>();
    if (!word) return std::nullopt;
    words += (words.empty() ? "" : ",") + *word;
  }
  return list->empty() ? "none" : words;
}

// Fails with what the value should have been.
std::expected<void, std::string> read_setting(const toml::node& node, const Option& option, bool keep) {
  if (auto* const* text = std::get_if<std::string*>(&option.into)) {
    const auto words = words_of(node);
    if (!option.choices.empty() && !std::ranges::contains(option.choices, words.value_or(""))) {
      return std::unexpected(say_choices(option.choices) + ", in quotes");
    }
    if (!words || (words->empty() && option.never_empty)) return std::unexpected("some text in quotes");
    if (keep) **text = *words;
    return {};
  }
  auto* const* whole = std::get_if<std::uint64_t*>(&option.into);
  const auto number = node.value<double>();
  if (!number || !option.range.holds(*number) || (whole != nullptr && !node.is_integer())) {
    return std::unexpected(format_text("a {}number from {:.10g} to {:.10g}, without quotes or a unit",
                                       whole != nullptr ? "whole " : "", option.range.low, option.range.high));
  }
  if (keep && whole != nullptr) **whole = static_cast<std::uint64_t>(*number);
  if (keep && whole == nullptr) *std::get<double*>(option.into) = *number;
  return {};
}

std::string say_value(const toml::node& node) {
  std::ostringstream text;
  text << toml::node_view(node);
  return printable(shortened(text.str(), 60));
}

}  // namespace

Result<fs::path> user_config_folder() {
  if (const auto set = environment("XDG_CONFIG_HOME")) return fs::path(*set);
  if (const auto user = environment("HOME")) return fs::path(*user) / ".config";
  return fail(Cause::input, "HOME is not set. Set it, or XDG_CONFIG_HOME.");
}

bool is_given(const Option& option) {
  const auto given = [&]<class T>(const T* value) {
    if constexpr (std::is_arithmetic_v<T>) {
      return option.range.holds(static_cast<double>(*value));
    } else {
      return !value->empty();
    }
  };
  return std::visit(given, option.into);
}

Result<std::map<std::string, std::string>> read_config_file(const fs::path& file, const std::vector<Option>& options) {
  const auto table = TRY(parse_file(file));
  if (const auto* format = table.get("format");
      format != nullptr && format->value_exact<std::int64_t>() != current_format) {
    return fail(Cause::input, "{}: `format` must be {}, not {}. A later one needs a newer Potluck.", file.string(),
                current_format, say_value(*format));
  }
  std::vector<std::string> keys(options.size());
  std::ranges::transform(options, keys.begin(), key_of);
  const std::vector<std::string_view> names(keys.begin(), keys.end());
  std::map<std::string, std::string> origins;
  for (const auto& [key, node] : table) {
    if (key == "format") continue;
    const auto origin =
        format_text("{}:{}: `{}`", file.string(), key.source().begin.line, printable(shortened(key, 60)));
    if (node.is_table()) return fail(Cause::input, "{} is a table, and this file has none. Remove that line.", origin);
    const auto index = static_cast<std::size_t>(std::ranges::find(names, key.str()) - names.begin());
    if (index == names.size()) {
      return fail(Cause::input, "{} is not a setting. The nearest is `{}`.", origin, nearest(key, names));
    }
    const auto& option = options[index];
    const bool keep = !is_given(option);
    if (const auto read = read_setting(node, option, keep); !read) {
      return fail(Cause::input, "{} must be {}, not {}.", origin, read.error(), say_value(node));
    }
    if (keep) origins[option.name] = origin;
  }
  return origins;
}

}  // namespace potluck
