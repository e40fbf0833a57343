// For a parser of many kinds of message. An input's first byte says which kind the rest is.
#pragma once

#include <algorithm>

#include "base/fields.h"
#include "parser.h"

namespace potluck::fuzz {

struct Form {
  Result<> (*read)(ByteView bytes);
  Bytes (*seed)();
};

template <const auto& forms>
Result<> read_any_form(ByteView bytes) {
  ByteReader reader(bytes);
  const auto& form = forms.at(reader.read<std::uint8_t>() % forms.size());
  return form.read(reader.rest());
}

template <const auto& forms>
Seeds seed_of_each_form() {
  Seeds seeds;
  for (const auto& form : forms) {
    const auto number = static_cast<std::uint8_t>(seeds.size());
    append(seeds.emplace_back(1, number), form.seed());
  }
  return seeds;
}

// Gives every field of a record a value in its range, so that a seed has the fields that are added later too.
struct Filler {
  template <class T>
  void operator()(const char* name, T& value, Range range = {}) {
    const auto one = std::clamp(1.0, range.low, range.high);
    if constexpr (std::is_arithmetic_v<T>) {
      value = static_cast<T>(one);
    } else if constexpr (std::same_as<T, std::string>) {
      value.assign(static_cast<std::size_t>(one), 'a');
    } else if constexpr (requires { value.emplace(); }) {
      (*this)(name, value.emplace(), range);
    } else if constexpr (requires { value.emplace_back(); }) {
      (*this)(name, value.emplace_back());
    } else if constexpr (requires { value.fields(*this); }) {
      value.fields(*this);
    }
  }
};

template <class Record>
Record filled() {
  Record record;
  Filler()("", record);
  return record;
}

template <auto read, auto write>
Result<> read_and_write_back(ByteView bytes) {
  const Bytes first = write(TRY(read(bytes)));
  require(write(required(read(first), "what is written back parses")) == first, "it parses to the same");
  return {};
}

// `read` takes a ByteView, and `write` yields Bytes.
template <class Record, auto read, auto write>
constexpr Form record_form{read_and_write_back<read, write>, [] { return write(filled<Record>()); }};

}  // namespace potluck::fuzz
