#include "weights/number_types.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace potluck {
namespace {

template <class T>
float from_native(T value) {
  return static_cast<float>(value);
}

float from_bool(std::uint8_t byte) { return byte == 0 ? 0 : 1; }

float from_bfloat16(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

float from_half(std::uint16_t bits) {
  const std::uint32_t sign = (bits & 0x8000U) << 16;
  const std::uint32_t rest = bits & 0x7FFFU;
  if (rest >= 0x7C00) return std::bit_cast<float>(sign | 0x7F800000U | rest << 13);
  // Moved into a float's fields, the bits lack only the difference of the two exponents' biases. So do subnormal ones.
  return std::bit_cast<float>(sign | rest << 13) * 0x1p112F;
}

float from_e5m2(std::uint8_t bits) { return from_half(static_cast<std::uint16_t>(bits << 8)); }

// It has no infinities, and one NaN of each sign.
float from_e4m3(std::uint8_t bits) {
  if ((bits & 0x7FU) == 0x7F) return std::numeric_limits<float>::quiet_NaN();
  return from_half(static_cast<std::uint16_t>((bits & 0x80U) << 8 | (bits & 0x7FU) << 7)) * 0x1p8F;
}

template <class Stored, float (*Convert)(Stored) = from_native<Stored>>
constexpr NumberType number_type(std::string_view name, bool holds_weights = false) {
  const auto widen = [](ByteView from, std::span<float> into) {
    for (std::size_t i = 0; i < into.size(); ++i) {
      Stored value{};
      std::memcpy(&value, &from[i * sizeof(Stored)], sizeof(Stored));
      into[i] = Convert(value);
    }
  };
  return {.name = name, .bytes = sizeof(Stored), .holds_weights = holds_weights, .widen = widen};
}

constexpr std::array number_types{
    number_type<double>("F64", true),
    number_type<float>("F32", true),
    number_type<std::uint16_t, from_half>("F16", true),
    number_type<std::uint16_t, from_bfloat16>("BF16", true),
    number_type<std::uint8_t, from_e5m2>("F8_E5M2"),
    number_type<std::uint8_t, from_e4m3>("F8_E4M3"),
    number_type<std::int64_t>("I64"),
    number_type<std::int32_t>("I32"),
    number_type<std::int16_t>("I16"),
    number_type<std::int8_t>("I8"),
    number_type<std::uint64_t>("U64"),
    number_type<std::uint32_t>("U32"),
    number_type<std::uint16_t>("U16"),
    number_type<std::uint8_t>("U8"),
    number_type<std::uint8_t, from_bool>("BOOL"),
};

}  // namespace

const NumberType* find_number_type(std::string_view name) {
  const auto* const found = std::ranges::find(number_types, name, &NumberType::name);
  return found == number_types.end() ? nullptr : found;
}

}  // namespace potluck
