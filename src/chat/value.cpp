#include "chat/value.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "base/wording.h"

namespace potluck::jinja {
namespace {

using Type = Value::Type;

Value collect(Type type, Values keys, Values items) {
  int depth = 1;
  for (const auto& item : items) {
    if (item.collection) depth = std::max(depth, item.collection->depth + 1);
  }
  if (depth > limits::template_value_depth) {
    throw Failure(format_text("its values are nested over the limit of {} deep", limits::template_value_depth));
  }
  return {.type = type, .collection = std::make_shared<Collection>(std::move(keys), std::move(items), depth)};
}

void append_quoted(Text& out, TextView text) {
  constexpr TextView escaped = U"\"\\\n\r\t\b\f";
  constexpr std::string_view escapes = R"("\nrtbf)";
  out += U'"';
  for (const auto letter : text) {
    const auto code = code_of(letter);
    if (const auto at = escaped.find(code); at != TextView::npos) {
      out += letters_of(std::string{'\\', escapes[at]}, letter & origin_bits);
    } else if (code < U' ') {
      out += letters_of(format_text("\\u{:04x}", std::uint32_t{code}), letter & origin_bits);
    } else {
      out += letter;
    }
  }
  out += U'"';
}

// NOLINTNEXTLINE(misc-no-recursion): within limits::template_value_depth
void append_json(Text& out, const Value& value, const Value& indent, std::size_t level, Budget& budget) {
  budget.spend_on_items(1);
  if (value.is(Type::text)) {
    budget.spend(6 * value.letters->size());
    return append_quoted(out, *value.letters);
  }
  if (value.is(Type::none) || value.is_number()) {
    const auto* truth = value.truth() ? U"true" : U"false";
    if (value.is(Type::integer)) out += printed(value, budget);
    if (!value.is(Type::integer)) out += value.is(Type::none) ? U"null" : truth;
    return;
  }
  const bool mapping = value.is(Type::mapping);
  if (!mapping && !value.is(Type::list)) throw Failure(format_text("{} has no form in JSON", value.type_name()));
  const auto start_line = [&](std::size_t depth) {
    if (!indent.is_number()) return;
    const auto spaces = depth * std::clamp<std::size_t>(std::max<std::int64_t>(indent.number, 0), 0, 1U << 30);
    budget.spend(spaces);
    out.append(1, U'\n').append(spaces, U' ');
  };
  const TextView brackets = mapping ? U"{}" : U"[]";
  const TextView comma = indent.is_number() ? U"," : U", ";
  const auto& items = value.collection->items;
  out += brackets[0];
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (i > 0) out += comma;
    start_line(level + 1);
    if (mapping) {
      append_json(out, Value::of(printed(value.collection->keys[i], budget)), indent, level, budget);
      out += U": ";
    }
    append_json(out, items[i], indent, level + 1, budget);
  }
  if (!items.empty()) start_line(level);
  out += brackets[1];
}

}  // namespace

Text letters_of(std::string_view utf8, char32_t origin) {
  Text text;
  text.reserve(utf8.size());
  while (!utf8.empty()) {
    const auto code = take_character(utf8);
    text += static_cast<char32_t>((code == not_a_character ? U'\uFFFD' : code) | origin);
  }
  return text;
}

std::string utf8_of(TextView text) {
  std::string utf8;
  for (const auto letter : text) utf8 += to_utf8(code_of(letter));
  return utf8;
}

bool is_space(char32_t letter) {
  const auto code = code_of(letter);
  if (code < 0x80) return (code >= 0x09 && code <= 0x0D) || (code >= 0x1C && code <= 0x20);
  constexpr auto others = std::to_array<char32_t>({0x85, 0xA0, 0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000});
  return (code >= 0x2000 && code <= 0x200A) || std::ranges::contains(others, code);
}

bool same_letters(TextView a, TextView b) { return std::ranges::equal(a, b, {}, code_of, code_of); }

void refuse(std::string_view what) { throw Failure(format_text("{} is not supported", what)); }

void Budget::spend(std::uint64_t steps) {
  if (steps > allowed_ - spent_)
    throw Failure(format_text("it takes over the limit of {}", say_count(allowed_, "step")));
  spent_ += steps;
}

Value Value::of(Text text) { return {.type = Type::text, .letters = std::make_shared<Text>(std::move(text))}; }

Value Value::list(Values items) { return collect(Type::list, {}, std::move(items)); }

Value Value::mapping(Values keys, Values items) {
  for (const auto& key : keys) {
    if (!key.is(Type::text) && !key.is(Type::integer)) refuse(format_text("{} as a key", key.type_name()));
  }
  return collect(Type::mapping, std::move(keys), std::move(items));
}

bool Value::truth() const {
  if (letters) return !letters->empty();
  return collection ? !collection->items.empty() : number != 0 || is(Type::space);
}

std::string_view Value::type_name() const {
  constexpr auto names = std::to_array<std::string_view>({"an undefined value", "none", "a boolean", "a number",
                                                          "a string", "a list", "a mapping", "a loop", "a namespace"});
  return names.at(static_cast<std::size_t>(type));
}

std::int64_t Value::as_number() const {
  if (!is_number()) throw Failure(format_text("{} stands where a number is needed", type_name()));
  return number;
}

const Text& Value::as_text() const {
  if (!letters) throw Failure(format_text("{} stands where a string is needed", type_name()));
  return *letters;
}

// NOLINTNEXTLINE(misc-no-recursion): within limits::template_value_depth
bool equal(const Value& a, const Value& b, Budget& budget) {
  budget.spend(1);
  if (a.is_number() && b.is_number()) return a.number == b.number;
  if (a.type != b.type || a.number != b.number) return false;
  if (a.letters) {
    if (a.letters->size() != b.letters->size()) return false;
    const auto differs = std::ranges::mismatch(*a.letters, *b.letters, {}, code_of, code_of).in1;
    budget.spend(differs - a.letters->begin());
    return differs == a.letters->end();
  }
  if (a.collection == b.collection) return true;
  const auto& items = a.collection->items;
  if (items.size() != b.collection->items.size()) return false;
  for (std::size_t i = 0; i < items.size(); ++i) {
    const auto other = a.is(Type::mapping) ? item_of(b, a.collection->keys[i], budget) : b.collection->items[i];
    if (!equal(items[i], other, budget)) return false;
  }
  return true;
}

Text printed(const Value& value, Budget& budget) {
  budget.spend(value.letters ? value.letters->size() : 20);
  if (value.letters) return *value.letters;
  if (value.is(Type::undefined)) return {};
  if (value.is(Type::none)) return U"None";
  if (value.is(Type::boolean)) return value.truth() ? U"True" : U"False";
  if (!value.is(Type::integer)) refuse(format_text("printing {}", value.type_name()));
  return letters_of(std::to_string(value.number));
}

Value listed(const Value& value, Budget& budget) {
  if (value.is(Type::list)) return value;
  if (value.is(Type::undefined)) return Value::list({});
  if (value.is(Type::mapping)) {
    budget.spend_on_items(value.collection->keys.size());
    return Value::list(value.collection->keys);
  }
  if (!value.letters) throw Failure(format_text("{} stands where a list is needed", value.type_name()));
  budget.spend_on_items(4 * value.letters->size());
  Values items;
  for (const auto letter : *value.letters) items.push_back(Value::of(Text(1, letter)));
  return Value::list(std::move(items));
}

// NOLINTNEXTLINE(misc-no-recursion): a key holds no other values
Value item_of(const Value& value, const Value& key, Budget& budget) {
  if (value.is(Type::undefined)) throw Failure("it looks into an undefined value");
  if (value.is(Type::mapping)) {
    // Of two items with one key, the later counts.
    const auto& keys = value.collection->keys;
    for (auto i = keys.size(); i-- > 0;) {
      if (equal(keys[i], key, budget)) return value.collection->items[i];
    }
  }
  if (!key.is_number() || (!value.is(Type::list) && !value.letters)) return {};
  const auto size = value.letters ? std::ssize(*value.letters) : std::ssize(value.collection->items);
  const auto at = key.number < 0 ? key.number + size : key.number;
  if (at < 0 || at >= size) return {};
  return value.letters ? Value::of(Text(1, (*value.letters)[at])) : value.collection->items[at];
}

std::size_t find_text(TextView text, TextView part, Budget& budget) {
  for (std::size_t at = 0; at + part.size() <= text.size(); ++at) {
    const auto* differs = std::ranges::mismatch(part, text.substr(at), {}, code_of, code_of).in1;
    budget.spend(1 + (differs - part.begin()));
    if (differs == part.end()) return at;
  }
  return TextView::npos;
}

Text json_text(const Value& value, const Value& indent, Budget& budget) {
  Text out;
  append_json(out, value, indent, 0, budget);
  return out;
}

}  // namespace potluck::jinja
