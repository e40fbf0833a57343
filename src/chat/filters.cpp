// Filters and methods. To add one, write its function and a line in a table.
#include <unicode/uchar.h>

#include <algorithm>
#include <array>

#include "chat/builtins.h"

namespace potluck::jinja {
namespace {

using Type = Value::Type;

template <bool left, bool right>
Value strip(const Call& call) {
  const auto text = printed(call.subject, call.budget);
  const auto chosen = call.argument(0, "chars");
  const auto goes = [&](char32_t letter) {
    return chosen.letters ? find_text(*chosen.letters, {&letter, 1}, call.budget) != Text::npos : is_space(letter);
  };
  TextView kept = text;
  while (left && !kept.empty() && goes(kept.front())) kept.remove_prefix(1);
  while (right && !kept.empty() && goes(kept.back())) kept.remove_suffix(1);
  return Value::of(Text(kept));
}

enum class Capitals { none, all, first, after_gap, after_non_letter };

template <Capitals capitals>
Value recase(const Call& call) {
  auto text = printed(call.subject, call.budget);
  bool upper = capitals != Capitals::none;
  for (auto& letter : text) {
    const auto code = static_cast<UChar32>(code_of(letter));
    letter = static_cast<char32_t>(upper ? u_toupper(code) : u_tolower(code)) | (letter & origin_bits);
    const bool gap = is_space(letter) || TextView(U"-({[<").contains(code_of(letter));
    upper = capitals == Capitals::all || (capitals == Capitals::after_gap && gap) ||
            (capitals == Capitals::after_non_letter && u_hasBinaryProperty(code, UCHAR_CASED) == 0);
  }
  return Value::of(std::move(text));
}

// Makes at most `cuts` cuts, unless that is negative.
Values split_at(TextView text, TextView separator, const Value& cuts, Budget& budget) {
  if (separator.empty()) refuse("an empty separator");
  Values parts;
  const auto add = [&](TextView part) {
    budget.spend(32 + part.size());
    parts.push_back(Value::of(Text(part)));
  };
  while (!cuts.is_number() || std::ssize(parts) != cuts.number) {
    const auto at = find_text(text, separator, budget);
    if (at == TextView::npos) break;
    add(text.substr(0, at));
    text.remove_prefix(at + separator.size());
  }
  add(text);
  return parts;
}

Value joined(const Values& parts, const Value& separator, Budget& budget) {
  Text text;
  for (const auto& part : parts) {
    budget.spend(1);
    if (&part != parts.data()) text += printed(separator, budget);
    text += printed(part, budget);
  }
  return Value::of(std::move(text));
}

Value split(const Call& call) {
  const auto cuts = call.argument(1, "maxsplit");
  if (const auto separator = call.argument(0, "sep"); separator.letters) {
    return Value::list(split_at(call.subject.as_text(), *separator.letters, cuts, call.budget));
  }
  if (cuts.is_number()) refuse("`split` with a count and no separator");
  auto text = printed(call.subject, call.budget);
  std::ranges::replace_if(text, is_space, U' ');
  auto parts = split_at(text, U" ", cuts, call.budget);
  std::erase_if(parts, [](const Value& part) { return !part.truth(); });
  return Value::list(std::move(parts));
}

Value replace(const Call& call) {
  const auto parts = split_at(printed(call.subject, call.budget), call.argument(0, "old").as_text(),
                              call.argument(2, "count"), call.budget);
  return joined(parts, call.argument(1, "new"), call.budget);
}

template <bool at_end>
Value has_edge(const Call& call) {
  const TextView text = call.subject.as_text();
  const auto given = call.argument(0);
  const auto choices = given.is(Type::list) ? given : Value::list({given});
  return Value::boolean(std::ranges::any_of(choices.collection->items, [&](const Value& choice) {
    const auto size = choice.as_text().size();
    call.budget.spend(1 + size);
    return size <= text.size() && same_letters(text.substr(at_end ? text.size() - size : 0, size), *choice.letters);
  }));
}

Values items_in(const Value& value, Budget& budget) {
  const auto list = listed(value, budget);
  budget.spend_on_items(list.collection->items.size());
  return list.collection->items;
}

Value join_items(const Call& call) {
  return joined(items_in(call.subject, call.budget), call.argument(0, "d"), call.budget);
}

Value join_with(const Call& call) { return joined(items_in(call.argument(0), call.budget), call.subject, call.budget); }

Value length(const Call& call) {
  if (call.subject.letters) return Value::integer(std::ssize(*call.subject.letters));
  return Value::integer(std::ssize(listed(call.subject, call.budget).collection->items));
}

template <int place>
Value item_at(const Call& call) {
  return item_of(listed(call.subject, call.budget), Value::integer(place), call.budget);
}

Value reverse(const Call& call) {
  return apply_slice({call.budget, call.subject, {Value::none(), Value::none(), Value::integer(-1)}});
}

Value fallback(const Call& call) {
  const bool lacking = call.argument(1, "boolean").truth() ? !call.subject.truth() : call.subject.is(Type::undefined);
  if (!lacking) return call.subject;
  const auto given = call.argument(0, "default_value");
  return given.is(Type::undefined) ? Value::of("") : given;
}

Value pairs(const Call& call) {
  if (call.subject.is(Type::undefined)) return Value::list({});
  if (!call.subject.is(Type::mapping)) refuse(format_text("`items` of {}", call.subject.type_name()));
  const auto& [keys, items, depth] = *call.subject.collection;
  call.budget.spend_on_items(4 * keys.size());
  Values all;
  for (std::size_t i = 0; i < keys.size(); ++i) all.push_back(Value::list({keys[i], items[i]}));
  return Value::list(std::move(all));
}

Value values(const Call& call) {
  call.budget.spend_on_items(call.subject.collection->items.size());
  return Value::list(call.subject.collection->items);
}

Value get(const Call& call) {
  auto found = item_of(call.subject, call.argument(0), call.budget);
  if (!found.is(Type::undefined)) return found;
  return call.arguments.size() > 1 ? call.arguments[1] : Value::none();
}

// The name of the filter or test in the argument at `place`, which is short enough for a message.
std::string name_at(const Call& call, std::size_t place) {
  return utf8_of(TextView(call.argument(place).as_text()).substr(0, limits::template_name_bytes));
}

Call passed_on(const Call& call, Value subject, std::size_t first_argument) {
  call.budget.spend_on_items(call.arguments.size());
  return {call.budget, std::move(subject), Values(call.arguments.begin() + first_argument, call.arguments.end())};
}

template <bool keep, bool by_attribute>
Value select_items(const Call& call) {
  constexpr std::size_t test = by_attribute ? 1 : 0;
  if (!call.subject.truth()) return Value::list({});
  auto items = items_in(call.subject, call.budget);
  std::erase_if(items, [&](const Value& item) {
    const auto tested = by_attribute ? item_of(item, call.argument(0), call.budget) : item;
    if (call.arguments.size() <= test) return tested.truth() != keep;
    return apply_test(name_at(call, test), passed_on(call, tested, test + 1)) != keep;
  });
  return Value::list(std::move(items));
}

Value map(const Call& call) {
  if (!call.subject.truth()) return Value::list({});
  const auto filter = call.arguments.empty() ? "" : name_at(call, 0);
  if (filter == "map") refuse("`map` within `map`");
  auto items = items_in(call.subject, call.budget);
  for (auto& item : items) {
    item = filter.empty() ? item_of(item, call.argument(0, "attribute"), call.budget)
                          : apply_filter(filter, passed_on(call, item, 1));
  }
  return Value::list(std::move(items));
}

Value to_json(const Call& call) {
  if (call.argument(0, "ensure_ascii").truth()) refuse("`tojson` with ensure_ascii");
  return Value::of(json_text(call.subject, call.argument(1, "indent"), call.budget));
}

Value to_text(const Call& call) { return Value::of(printed(call.subject, call.budget)); }
Value to_list(const Call& call) { return listed(call.subject, call.budget); }

struct Builtin {
  std::string_view name;
  Value (*function)(const Call&);
  std::size_t max_arguments = 0;
  std::array<std::string_view, 3> keywords;
};

constexpr auto filters = std::to_array<Builtin>({
    {"trim", strip<true, true>, 1, {"chars"}},
    {"lower", recase<Capitals::none>},
    {"upper", recase<Capitals::all>},
    {"capitalize", recase<Capitals::first>},
    {"title", recase<Capitals::after_gap>},
    {"replace", replace, 3, {"old", "new", "count"}},
    {"join", join_items, 1, {"d"}},
    {"length", length},
    {"count", length},
    {"first", item_at<0>},
    {"last", item_at<-1>},
    {"reverse", reverse},
    {"default", fallback, 2, {"default_value", "boolean"}},
    {"d", fallback, 2, {"default_value", "boolean"}},
    {"items", pairs},
    {"select", select_items<true, false>, 2},
    {"reject", select_items<false, false>, 2},
    {"selectattr", select_items<true, true>, 3},
    {"rejectattr", select_items<false, true>, 3},
    {"map", map, 4, {"attribute"}},
    {"tojson", to_json, 2, {"ensure_ascii", "indent"}},
    {"string", to_text},
    {"safe", to_text},
    {"list", to_list},
});

constexpr auto text_methods = std::to_array<Builtin>({
    {"strip", strip<true, true>, 1},
    {"lstrip", strip<true, false>, 1},
    {"rstrip", strip<false, true>, 1},
    {"lower", recase<Capitals::none>},
    {"upper", recase<Capitals::all>},
    {"capitalize", recase<Capitals::first>},
    {"title", recase<Capitals::after_non_letter>},
    {"replace", replace, 3},
    {"split", split, 2, {"sep", "maxsplit"}},
    {"join", join_with, 1},
    {"startswith", has_edge<false>, 1},
    {"endswith", has_edge<true>, 1},
});

constexpr auto mapping_methods = std::to_array<Builtin>({
    {"items", pairs},
    {"keys", to_list},
    {"values", values},
    {"get", get, 2},
});

Value apply(std::span<const Builtin> table, std::string_view what, std::string_view name, const Call& call) {
  const auto builtin = std::ranges::find(table, name, &Builtin::name);
  if (builtin == table.end()) refuse(format_text("the {} `{}`", what, name));
  if (call.arguments.size() > builtin->max_arguments) refuse(format_text("`{}` with so many arguments", name));
  for (const auto& [keyword, value] : call.keywords) {
    if (!std::ranges::contains(builtin->keywords, keyword)) refuse(format_text("`{}` with {}", name, keyword));
  }
  return builtin->function(call);
}

}  // namespace

Value apply_filter(std::string_view name, const Call& call) { return apply(filters, "filter", name, call); }

Value apply_method(std::string_view name, const Call& call) {
  if (call.subject.letters) return apply(text_methods, "method", name, call);
  if (call.subject.is(Type::mapping)) return apply(mapping_methods, "method", name, call);
  refuse(format_text("the method `{}` of {}", name, call.subject.type_name()));
}

}  // namespace potluck::jinja
