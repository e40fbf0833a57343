// Reads each type of value in a campaign file. Only campaign_toml.cpp includes it, as toml++ is slow to compile.
#pragma once

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/wording.h"
#include "spec/model.h"
#include "spec/quantity.h"
#include "spec/toml.h"

namespace potluck {

inline std::string say_range(Range range) { return format_text("from {} to {}", range.low, range.high); }

inline std::string say_whole_range(Range range) {
  return format_text("from {} to {}", say_count(static_cast<std::uint64_t>(range.low)),
                     say_count(static_cast<std::uint64_t>(range.high)));
}

// A value's one spelling, or what it should have been.
using SpeltValue = std::expected<std::string, std::string>;

inline SpeltValue read_value(const toml::node& node, bool& into, Range /*range*/) {
  if (!node.is_boolean()) return std::unexpected("true or false, without quotes");
  into = node.value_or(false);
  return format_text("{}", into);
}

inline SpeltValue read_value(const toml::node& node, double& into, Range range) {
  into = node.is_number() ? node.value_or(std::nan("")) : std::nan("");
  if (!range.holds(into)) return std::unexpected("a number " + say_range(range));
  return format_text("{}", into);
}

// People write 3e6 for a count, and TOML calls that a float.
template <std::unsigned_integral T>
SpeltValue read_value(const toml::node& node, T& into, Range range) {
  double number = 0;
  if (!read_value(node, number, range) || number != std::floor(number)) {
    return std::unexpected("a whole number " + say_whole_range(range));
  }
  into = static_cast<T>(number);
  return std::to_string(into);
}

inline SpeltValue read_value(const toml::node& node, std::string& into, Range range) {
  // A column goes by its number as well as its name.
  into = node.is_integer() ? std::to_string(node.value_or(std::int64_t{0})) : node.value_or(std::string());
  if ((!node.is_string() && !node.is_integer()) || !range.holds(static_cast<double>(into.size())) ||
      into.contains('\0')) {
    return std::unexpected(format_text("text in quotes, {} bytes long", say_whole_range(range)));
  }
  return into;
}

template <class Enum>
  requires std::is_enum_v<Enum>
SpeltValue read_value(const toml::node& node, Enum& into, Range /*range*/) {
  const auto names = names_of(into);
  std::string word(trimmed(node.value_or(std::string())));
  word = ascii_lowered(word);
  const auto found = std::ranges::find(names, word);
  if (found == names.end()) return std::unexpected(say_choices(names));
  into = static_cast<Enum>(found - names.begin());
  return word;
}

// One item stands for a list of one.
template <class T>
SpeltValue read_value(const toml::node& node, std::vector<T>& into, Range range) {
  const auto* list = node.as_array();
  const auto count = list == nullptr ? 1 : list->size();
  if (!range.holds(static_cast<double>(count)))
    return std::unexpected(format_text("a list {} long", say_whole_range(range)));
  const Range each{1, std::same_as<T, std::string> ? 4096 : 32'768};
  std::string spelling;
  into.clear();
  for (std::size_t i = 0; i < count; ++i) {
    const auto item = read_value(list == nullptr ? node : *list->get(i), into.emplace_back(), each);
    if (!item) return std::unexpected("a list, each item " + item.error());
    spelling += *item + "\n";
  }
  return spelling;
}

// Each layer is then read as a table of its own.
inline SpeltValue read_value(const toml::node& node, std::vector<LayerSpec>& into, Range range) {
  const auto* list = node.as_array();
  if (list == nullptr || !list->is_array_of_tables() || !range.holds(static_cast<double>(list->size()))) {
    return std::unexpected(format_text("up to {} tables, each headed [[model.layer]]", range.high));
  }
  into.resize(list->size());
  return std::to_string(into.size());
}

template <class T>
SpeltValue read_value(const toml::node& node, std::optional<T>& into, Range range) {
  return read_value(node, into.emplace(), range);
}

// A budget is text with its unit.
inline SpeltValue read_key(std::string_view key, const toml::node& node, std::uint64_t& into, Range range) {
  const bool link = key == "uplink" || key == "downlink";
  if (!link && key != "hub_traffic") return read_value(node, into, range);
  const auto amount = (link ? parse_bits_a_second : parse_bytes_a_month)(node.value_or(std::string()));
  if (!amount) return std::unexpected(amount.error());
  if (*amount < 1 || *amount > range.high) {
    return std::unexpected(
        link ? "from 1 bit/s to " + say_rate(range.high)
             : format_text("from 1 B to {} a month", say_bytes(static_cast<std::uint64_t>(range.high))));
  }
  into = static_cast<std::uint64_t>(std::round(*amount));
  return std::to_string(into);
}

SpeltValue read_key(std::string_view /*key*/, const toml::node& node, auto& into, Range range) {
  return read_value(node, into, range);
}

inline std::string say_node(const toml::node& node) {
  if (node.is_string()) return format_text("\"{}\"", printable(shortened(node.value_or(std::string()), 40)));
  if (node.is_boolean()) return node.value_or(false) ? "true" : "false";
  if (node.is_integer()) return std::to_string(node.value_or(std::int64_t{0}));
  if (node.is_number()) return format_text("{}", node.value_or(0.0));
  if (node.is_array()) return "this list";
  return node.is_table() ? "a table" : "a date or time";
}

}  // namespace potluck
