// A record lists its fields once, with their ranges, and the JSON and TOML readers both work from that list:
//
//   void fields(auto& field) { field("layers", layers, Range{1, 1024}); }
//
// An enum's names come from a function `names_of(Enum)` beside it. C++20, for the engine's own build.
#pragma once

#include <cstddef>
#include <string_view>
#include <type_traits>

namespace potluck {

// Inclusive. For a string or a list, it bounds the length.
struct Range {
  double low = -1e308;
  double high = 1e308;

  constexpr Range() = default;
  template <class Low, class High>
  constexpr Range(Low from, High to) : low(static_cast<double>(from)), high(static_cast<double>(to)) {}

  constexpr bool holds(double value) const { return value >= low && value <= high; }
};

template <class Enum>
  requires std::is_enum_v<Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

}  // namespace potluck
