#include "chat/expressions.h"

#include <algorithm>
#include <array>

namespace potluck::jinja {
namespace {

using Kind = Node::Kind;

// From the loosest. A `not` in front binds between the second and the third.
constexpr auto operator_levels = std::to_array<std::array<std::string_view, 8>>({
    {"or"},
    {"and"},
    {"==", "!=", "<", "<=", ">", ">=", "in", "not"},
    {"+", "-"},
    {"~"},
    {"*", "/", "//", "%", "**"},
});
constexpr std::size_t comparison_level = 2;

}  // namespace

const Word& ExpressionParser::take() {
  const auto& word = peek();
  line_ = word.line;
  ++at_;
  return word;
}

bool ExpressionParser::skip(std::string_view spelling) {
  if (peek().spelling != spelling) return false;
  take();
  return true;
}

void ExpressionParser::reject(std::string_view wanted) const {
  line_ = peek().line;
  if (peek().spelling.empty() || peek().spelling == "%}") throw Failure(format_text("{} is missing", wanted));
  throw Failure(format_text("`{}` stands where {} is needed", peek().spelling, wanted));
}

void ExpressionParser::expect(std::string_view spelling) {
  if (!skip(spelling)) reject(spelling == "%}" ? "the end of the tag" : format_text("`{}`", spelling));
}

std::string ExpressionParser::take_name() {
  if (peek().kind != Word::Kind::name) reject("a name");
  return take().spelling;
}

void ExpressionParser::add_part(Node& whole, Node part) {
  whole.depth = std::max(whole.depth, part.depth + 1);
  Nesting::check(whole.depth);
  whole.parts.push_back(std::move(part));
}

// NOLINTBEGIN(misc-no-recursion): within limits::template_depth

Node ExpressionParser::expression() {
  const auto nesting = nest();
  auto value = binary(0);
  while (skip("if")) {
    auto condition = binary(0);
    auto otherwise = skip("else") ? expression() : literal({});
    value = node(Kind::choice, "", std::move(condition), std::move(value), std::move(otherwise));
  }
  return value;
}

Node ExpressionParser::binary(std::size_t level) {
  if (level == operator_levels.size()) return with_filters(unary());
  if (level == comparison_level && skip("not")) {
    const auto nesting = nest();
    return node(Kind::negation, "", binary(level));
  }
  auto left = binary(level + 1);
  for (int count = 0; !peek().spelling.empty() && std::ranges::contains(operator_levels.at(level), peek().spelling);
       ++count) {
    if (level == comparison_level && count > 0) refuse("a chain of comparisons");
    const bool negated = skip("not");
    if (negated) expect("in");
    auto sign = negated ? "in" : take().spelling;
    left = node(Kind::binary, std::move(sign), std::move(left), binary(level + 1));
    if (negated) left = node(Kind::negation, "", std::move(left));
  }
  return left;
}

Node ExpressionParser::unary() {
  if (peek().spelling != "-" && peek().spelling != "+") return with_suffixes(primary());
  const auto nesting = nest();
  auto sign = take().spelling;
  return node(Kind::binary, std::move(sign), literal(Value::integer(0)), unary());
}

Node ExpressionParser::primary() {
  if (peek().kind == Word::Kind::literal) {
    const auto& first = take().value;
    if (!first.letters) return literal(first);
    auto text = *first.letters;
    while (peek().kind == Word::Kind::literal) text += take().value.as_text();
    return literal(Value::of(std::move(text)));
  }
  if (skip("true") || skip("True")) return literal(Value::boolean(true));
  if (skip("false") || skip("False")) return literal(Value::boolean(false));
  if (skip("none") || skip("None")) return literal(Value::none());
  if (peek().kind == Word::Kind::name) return node(Kind::variable, take_name());
  if (skip("[")) return items(node(Kind::list, ""), "]");
  if (skip("{")) return items(node(Kind::mapping, ""), "}");
  if (!skip("(")) reject("a value");
  if (skip(")")) return node(Kind::list, "");
  auto inner = expression();
  if (skip(",")) return items(node(Kind::list, "", std::move(inner)), ")");
  expect(")");
  return inner;
}

Node ExpressionParser::items(Node list, std::string_view close) {
  while (!skip(close)) {
    add_part(list, expression());
    if (list.kind == Kind::mapping) {
      expect(":");
      add_part(list, expression());
    }
    if (peek().spelling != close) expect(",");
  }
  return list;
}

Node ExpressionParser::with_arguments(Node call) {
  if (!skip("(")) return call;
  while (!skip(")")) {
    if (peek(1).spelling == "=") {
      auto name = take_name();
      take();
      add_part(call, node(Kind::keyword, std::move(name), expression()));
    } else {
      add_part(call, expression());
    }
    if (peek().spelling != ")") expect(",");
  }
  return call;
}

Node ExpressionParser::with_suffixes(Node subject) {
  while (true) {
    if (subject.kind == Kind::variable && peek().spelling == "(") {
      subject = with_arguments(node(Kind::call, subject.name));
    } else if (skip("[")) {
      subject = subscript(std::move(subject));
    } else if (!skip(".")) {
      return subject;
    } else if (peek().kind == Word::Kind::literal) {
      subject = node(Kind::item, "", std::move(subject), literal(take().value));
    } else if (peek(1).spelling == "(") {
      subject = with_arguments(node(Kind::method, take_name(), std::move(subject)));
    } else {
      subject = node(Kind::attribute, take_name(), std::move(subject));
      subject.value = Value::of(subject.name);
    }
  }
}

Node ExpressionParser::subscript(Node subject) {
  const auto bound = [&] {
    return peek().spelling == ":" || peek().spelling == "]" ? literal(Value::none()) : expression();
  };
  auto made = node(Kind::item, "", std::move(subject), bound());
  if (skip(":")) {
    made.kind = Kind::slice;
    add_part(made, bound());
    add_part(made, skip(":") ? bound() : literal(Value::none()));
  }
  expect("]");
  return made;
}

Node ExpressionParser::with_filters(Node subject) {
  while (true) {
    if (skip("|")) {
      subject = with_arguments(node(Kind::filter, take_name(), std::move(subject)));
    } else if (skip("is")) {
      subject = test(std::move(subject));
    } else {
      return subject;
    }
  }
}

Node ExpressionParser::test(Node subject) {
  const bool negated = skip("not");
  auto made = with_arguments(node(Kind::test, take_name(), std::move(subject)));
  // One argument needs no brackets, as in `is equalto 3`.
  constexpr auto joining = std::to_array<std::string_view>({"and", "or", "if", "else", "is"});
  const auto& next = peek();
  const bool named = next.kind == Word::Kind::name && !std::ranges::contains(joining, next.spelling);
  if (made.parts.size() == 1 && (named || next.kind == Word::Kind::literal || next.spelling == "[")) {
    add_part(made, with_suffixes(primary()));
  }
  return negated ? node(Kind::negation, "", std::move(made)) : std::move(made);
}

// NOLINTEND(misc-no-recursion)

}  // namespace potluck::jinja
