// Jinja's operators, tests and filters, and Python's methods. One that is not here throws Failure with its name.
#pragma once

#include <map>

#include "chat/value.h"

namespace potluck::jinja {

using Variables = std::map<std::string, Value, std::less<>>;

struct Call {
  Budget& budget;
  Value subject;
  Values arguments;
  Variables keywords;

  // By its place or its name; undefined if it was not given.
  Value argument(std::size_t place, std::string_view name = "") const {
    if (place < arguments.size()) return arguments[place];
    const auto found = keywords.find(name);
    return found == keywords.end() ? Value() : found->second;
  }
};

// All but `and` and `or`.
Value apply_operator(std::string_view sign, const Value& left, const Value& right, Budget& budget);

// `subject[start:stop:step]`, with those three as the arguments.
Value apply_slice(const Call& call);
Value make_range(const Call& call);

bool apply_test(std::string_view name, const Call& call);
Value apply_filter(std::string_view name, const Call& call);
Value apply_method(std::string_view name, const Call& call);

}  // namespace potluck::jinja
