// What a template computes with. Within the interpreter a failure is thrown; Template yields it as an error.
#pragma once

#include <memory>
#include <stdexcept>
#include <variant>
#include <vector>

#include "base/error.h"
#include "chat/limits.h"

namespace potluck::jinja {

// Characters, each of which says in its high bits where it came from. So a reply is found in the output, however the
// template has cut and joined it.
using Text = std::u32string;
using TextView = std::u32string_view;

inline constexpr char32_t from_message = 1U << 24;
inline constexpr char32_t from_reply = 1U << 25;
inline constexpr char32_t origin_bits = from_message | from_reply;
constexpr char32_t code_of(char32_t letter) { return letter & ~origin_bits; }

Text letters_of(std::string_view utf8, char32_t origin = 0);
std::string utf8_of(TextView text);
bool is_space(char32_t letter);  // as Python has it
bool same_letters(TextView a, TextView b);

struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

[[noreturn]] void refuse(std::string_view what);  // throws "WHAT is not supported"

class Budget {
 public:
  explicit Budget(std::uint64_t steps) : allowed_(steps) {}

  // Call it before the work, or before the memory is taken.
  void spend(std::uint64_t steps);
  void spend_on_items(std::uint64_t count) { spend(8 * count); }

 private:
  std::uint64_t allowed_;
  std::uint64_t spent_ = 0;
};

struct Collection;

// Cheap to copy. What it points to never changes.
struct Value {
  enum class Type { undefined, none, boolean, integer, text, list, mapping, loop, space };

  Type type = Type::undefined;
  std::int64_t number = 0;  // also a loop's index, and which of the renderer's namespaces
  std::shared_ptr<const Text> letters;
  std::shared_ptr<const Collection> collection;  // also what a loop goes over

  static Value none() { return {.type = Type::none}; }
  static Value boolean(bool truth) { return {.type = Type::boolean, .number = truth ? 1 : 0}; }
  static Value integer(std::int64_t number) { return {.type = Type::integer, .number = number}; }
  static Value of(Text text);
  static Value of(std::string_view utf8) { return of(letters_of(utf8)); }
  static Value list(std::vector<Value> items);
  static Value mapping(std::vector<Value> keys, std::vector<Value> items);

  bool is(Type wanted) const { return type == wanted; }
  bool is_number() const { return is(Type::integer) || is(Type::boolean); }
  bool truth() const;
  std::string_view type_name() const;

  // Each throws if the value is of another type.
  std::int64_t as_number() const;
  const Text& as_text() const;
};

using Values = std::vector<Value>;

struct Collection {
  Values keys;  // a mapping's
  Values items;
  int depth = 1;
};

bool equal(const Value& a, const Value& b, Budget& budget);

// As `{{ value }}` shows it.
Text printed(const Value& value, Budget& budget);

// What a `for` goes over, as a list.
Value listed(const Value& value, Budget& budget);

// `value[key]`, which is undefined if there is no such item.
Value item_of(const Value& value, const Value& key, Budget& budget);

std::size_t find_text(TextView text, TextView part, Budget& budget);

// As Python's json.dumps writes it.
Text json_text(const Value& value, const Value& indent, Budget& budget);

}  // namespace potluck::jinja
