// Records (see base/fields.h) to and from JSON. Slow to compile: include it from few files, and from no header.
#pragma once

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/fields.h"
#include "base/ids.h"

namespace potluck {

using Json = nlohmann::json;

// Refuses nesting deeper than limits::json_depth. `what` is for messages.
Result<Json> parse_json(std::string_view text, std::string_view what);

// Ill-formed UTF-8 becomes U+FFFD.
std::string print_json(const Json& json, int indent = -1);

// A message may gain fields that an older reader skips. A manifest may not: each field changes the arithmetic.
enum class UnknownFields { skip, refuse };

namespace json_detail {

template <class T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;
template <class T>
concept List = std::same_as<T, std::vector<typename T::value_type>>;
template <class T>
concept Hex = requires(T id) { id.hex(); };
template <class T>
concept Counted = requires(T index) { index.next(); };

// Keeps the first problem, with the path to it.
class Reader {
 public:
  Reader(const Json& object, UnknownFields unknown) : object_(object), unknown_(unknown) {}

  template <class T>
  void operator()(const char* name, T& into, Range range = {}) {
    if (!problem_.empty()) return;
    const auto found = object_.find(name);
    if (found != object_.end()) seen_.emplace_back(name);
    const bool absent = found == object_.end() || found->is_null();
    if constexpr (Optional<T>) {
      if (!absent) problem_ = read(*found, into.emplace(), range, unknown_);
    } else {
      problem_ = absent ? " is missing" : read(*found, into, range, unknown_);
    }
    if (!problem_.empty()) problem_ = "." + std::string(name) + problem_;
  }

  // Yields the problem, or nothing.
  template <class T>
  static std::string read(const Json& json, T& into, Range range, UnknownFields unknown) {
    if constexpr (std::is_arithmetic_v<T>) {
      return read_number(json, into, range);
    } else if constexpr (Counted<T>) {
      return read_number(json, into.value, range);
    } else if constexpr (std::is_enum_v<T> || Hex<T> || std::same_as<T, std::string>) {
      return json.is_string() ? read_word(json.get_ref<const std::string&>(), into, range) : " is not a string";
    } else if constexpr (List<T>) {
      if (!json.is_array() || !range.holds(static_cast<double>(json.size()))) return " is not a list of valid length";
      into.clear();
      for (const auto& item : json) {
        if (auto problem = read(item, into.emplace_back(), {}, unknown); !problem.empty()) return problem;
      }
      return {};
    } else {
      if (!json.is_object()) return " is not an object";
      Reader reader(json, unknown);
      into.fields(reader);
      return reader.finish();
    }
  }

 private:
  template <class T>
  static std::string read_number(const Json& json, T& into, Range range) {
    if constexpr (std::same_as<T, bool>) {
      if (!json.is_boolean()) return " is not true or false";
    } else {
      if (std::is_unsigned_v<T> ? !json.is_number_unsigned() : !json.is_number()) return " is not a valid number";
      if (std::is_integral_v<T> && !json.is_number_integer()) return " is not a whole number";
      const Range fits(std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max());
      if (!range.holds(json.get<double>()) || !fits.holds(json.get<double>())) return " is out of range";
    }
    into = json.get<T>();
    return {};
  }

  template <class T>
  static std::string read_word(const std::string& word, T& into, Range range) {
    if constexpr (std::is_enum_v<T>) {
      const auto names = names_of(into);
      const auto found = std::ranges::find(names, word);
      if (found == names.end()) return " has a value that this version of Potluck does not know";
      into = static_cast<T>(found - names.begin());
    } else if constexpr (Hex<T>) {
      const auto parsed = T::parse(word);
      if (!parsed) return " is not hexadecimal of the right length";
      into = *parsed;
    } else {
      if (!range.holds(static_cast<double>(word.size()))) return " is too long or too short";
      into = word;
    }
    return {};
  }

  std::string finish() const;

  const Json& object_;
  UnknownFields unknown_;
  std::vector<std::string_view> seen_;
  std::string problem_;
};

}  // namespace json_detail

template <class T>
Json json_of(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return name_of(value);
  } else if constexpr (std::is_arithmetic_v<T> || std::same_as<T, std::string>) {
    return value;
  } else if constexpr (json_detail::Optional<T>) {
    return value ? json_of(*value) : Json();
  } else if constexpr (json_detail::Hex<T>) {
    return value.hex();
  } else if constexpr (json_detail::Counted<T>) {
    return value.value;
  } else if constexpr (json_detail::List<T>) {
    auto list = Json::array();
    for (const auto& item : value) list.push_back(json_of(item));
    return list;
  } else {
    auto object = Json::object();
    const auto write = [&](const char* name, const auto& field, Range = {}) { object[name] = json_of(field); };
    // One `fields` serves reading and writing, and `write` changes nothing.
    const_cast<T&>(value).fields(write);
    return object;
  }
}

template <class T>
Result<T> record_of(const Json& json, std::string_view what, UnknownFields unknown = UnknownFields::skip) {
  T value{};
  const auto problem = json_detail::Reader::read(json, value, {}, unknown);
  if (!problem.empty()) return fail(Cause::damaged, "{}{}", what, problem);
  return value;
}

template <class T>
Result<T> parse_record(std::string_view text, std::string_view what, UnknownFields unknown = UnknownFields::skip) {
  return parse_json(text, what).and_then([&](const Json& json) { return record_of<T>(json, what, unknown); });
}

template <class T>
std::string print_record(const T& value, int indent = -1) {
  return print_json(json_of(value), indent);
}

}  // namespace potluck
