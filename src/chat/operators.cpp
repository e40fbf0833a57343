// Operators, slices and tests.
#include <algorithm>
#include <array>

#include "chat/builtins.h"

namespace potluck::jinja {
namespace {

using Type = Value::Type;

// Small enough that no sum of two overflows, and far past any length.
std::int64_t small_number(const Value& value) {
  constexpr std::int64_t bound = 1LL << 40;
  return std::clamp(value.as_number(), -bound, bound);
}

std::int64_t calculate(std::string_view sign, std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  bool overflow = false;
  if (sign == "+") {
    overflow = __builtin_add_overflow(a, b, &result);
  } else if (sign == "-") {
    overflow = __builtin_sub_overflow(a, b, &result);
  } else if (sign == "*") {
    overflow = __builtin_mul_overflow(a, b, &result);
  } else if (sign == "//" || sign == "%") {
    if (b == 0) throw Failure("it divides by zero");
    // Python rounds a quotient down.
    const std::int64_t lower = a % b != 0 && (a < 0) != (b < 0) ? 1 : 0;
    result = sign == "%" ? a % b + lower * b : a / b - lower;
  } else {
    refuse(format_text("the operator `{}`", sign));
  }
  if (overflow || result == INT64_MIN) refuse("a number of over 63 bits");
  return result;
}

bool contains(const Value& whole, const Value& part, Budget& budget) {
  if (whole.letters) return find_text(*whole.letters, part.as_text(), budget) != Text::npos;
  const auto list = listed(whole, budget);
  return std::ranges::any_of(list.collection->items, [&](const Value& item) { return equal(item, part, budget); });
}

std::strong_ordering compare(const Value& left, const Value& right, Budget& budget) {
  if (!left.letters) return left.as_number() <=> right.as_number();
  budget.spend(left.letters->size() + right.as_text().size());
  return utf8_of(*left.letters) <=> utf8_of(*right.letters);
}

Value repeated(const Text& text, std::int64_t times, Budget& budget) {
  Text all;
  for (; times > 0 && !text.empty(); --times) {
    budget.spend(text.size());
    all += text;
  }
  return Value::of(std::move(all));
}

std::int64_t count_steps(std::int64_t start, std::int64_t stop, std::int64_t step) {
  if (step == 0) throw Failure("a step is zero");
  return std::max<std::int64_t>(0, (stop - start + step - (step > 0 ? 1 : -1)) / step);
}

}  // namespace

Value apply_operator(std::string_view sign, const Value& left, const Value& right, Budget& budget) {
  if (sign == "==" || sign == "!=") return Value::boolean(equal(left, right, budget) == (sign == "=="));
  if (sign == "in") return Value::boolean(contains(right, left, budget));
  if (sign.starts_with('<') || sign.starts_with('>')) {
    const auto order = compare(left, right, budget);
    return Value::boolean(std::is_eq(order) ? sign.ends_with('=') : std::is_lt(order) == sign.starts_with('<'));
  }
  if (sign == "~" || (sign == "+" && left.letters && right.letters)) {
    return Value::of(printed(left, budget) + printed(right, budget));
  }
  if (sign == "+" && left.is(Type::list) && right.is(Type::list)) {
    const auto& more = right.collection->items;
    budget.spend_on_items(left.collection->items.size() + more.size());
    auto items = left.collection->items;
    items.insert(items.end(), more.begin(), more.end());
    return Value::list(std::move(items));
  }
  if (sign == "*" && left.letters) return repeated(*left.letters, right.as_number(), budget);
  if (left.is_number() && right.is_number()) return Value::integer(calculate(sign, left.number, right.number));
  refuse(format_text("`{}` between {} and {}", sign, left.type_name(), right.type_name()));
}

Value apply_slice(const Call& call) {
  const auto whole = call.subject.letters ? call.subject : listed(call.subject, call.budget);
  const auto size = whole.letters ? std::ssize(*whole.letters) : std::ssize(whole.collection->items);
  const auto step = call.argument(2).is(Type::none) ? 1 : small_number(call.argument(2));
  const std::int64_t low = step > 0 ? 0 : -1;
  const auto bound = [&](std::size_t place, bool highest) {
    if (call.argument(place).is(Type::none)) return highest ? size + low : low;
    const auto at = small_number(call.argument(place));
    return std::clamp(at < 0 ? at + size : at, low, size + low);
  };
  const auto start = bound(0, step < 0);
  const auto count = count_steps(start, bound(1, step > 0), step);
  const auto cut = [&]<class Sequence>(const Sequence& all) {
    call.budget.spend(count * sizeof(all[0]) / sizeof(char32_t));
    Sequence part;
    part.reserve(static_cast<std::size_t>(count));
    for (std::int64_t i = 0; i < count; ++i) part.push_back(all[start + i * step]);
    return part;
  };
  return whole.letters ? Value::of(cut(*whole.letters)) : Value::list(cut(whole.collection->items));
}

Value make_range(const Call& call) {
  const auto given = call.arguments.size();
  const auto start = given > 1 ? small_number(call.argument(0)) : 0;
  const auto step = given > 2 ? small_number(call.argument(2)) : 1;
  const auto count = count_steps(start, small_number(call.argument(given > 1 ? 1 : 0)), step);
  call.budget.spend_on_items(count);
  Values numbers;
  numbers.reserve(count);
  for (std::int64_t i = 0; i < count; ++i) numbers.push_back(Value::integer(start + i * step));
  return Value::list(std::move(numbers));
}

bool apply_test(std::string_view name, const Call& call) {
  const auto& value = call.subject;
  constexpr auto types = std::to_array<std::string_view>({"undefined", "none", "boolean", "integer", "string"});
  if (const auto* found = std::ranges::find(types, name); found != types.end()) {
    return value.is(static_cast<Type>(found - types.begin()));
  }
  if (name == "defined") return !value.is(Type::undefined);
  if (name == "mapping") return value.is(Type::mapping);
  if (name == "number") return value.is_number();
  if (name == "true" || name == "false") return value.is(Type::boolean) && value.truth() == (name == "true");
  if (name == "iterable" || name == "sequence") return value.letters || value.collection || value.is(Type::undefined);
  if (name == "odd" || name == "even") return (value.as_number() % 2 == 0) == (name == "even");
  if (name == "divisibleby") return calculate("%", value.as_number(), call.argument(0).as_number()) == 0;

  constexpr auto comparisons = std::to_array<std::array<std::string_view, 2>>({{"equalto", "=="},
                                                                               {"eq", "=="},
                                                                               {"ne", "!="},
                                                                               {"lt", "<"},
                                                                               {"le", "<="},
                                                                               {"gt", ">"},
                                                                               {"ge", ">="},
                                                                               {"in", "in"}});
  for (const auto& [word, sign] : comparisons) {
    if (name == word || name == sign) return apply_operator(sign, value, call.argument(0), call.budget).truth();
  }
  refuse(format_text("the test `{}`", name));
}

}  // namespace potluck::jinja
