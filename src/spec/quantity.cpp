#include "spec/quantity.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <optional>

#include "base/format.h"
#include "base/text.h"

namespace potluck {
namespace {

constexpr std::string_view prefixes = "kmgtp";

struct Quantity {
  double count = 0;  // of bits or bytes
  std::string prefix;
  std::string unit;  // both in their own case
  std::string period;
};

std::optional<double> seconds_in(const std::string& period) {
  static const std::map<std::string, double> periods{{"s", 1},
                                                     {"sec", 1},
                                                     {"second", 1},
                                                     {"min", 60},
                                                     {"minute", 60},
                                                     {"h", 3600},
                                                     {"hr", 3600},
                                                     {"hour", 3600},
                                                     {"mo", month_seconds},
                                                     {"month", month_seconds},
                                                     {"d", 86'400},
                                                     {"day", 86'400},
                                                     {"week", 604'800},
                                                     {"year", 12 * month_seconds}};
  auto word = ascii_lowered(period);
  for (const std::string_view link : {"/", "per", "an", "a", "p"}) {
    if (!word.starts_with(link)) continue;
    const auto found = periods.find(word.substr(link.size()));
    if (found != periods.end()) return found->second;
  }
  return std::nullopt;
}

// Moves the start of `rest` to the result, if it is this word in either case.
std::string take_word(std::string& rest, std::string_view word) {
  if (!ascii_lowered(rest).starts_with(word)) return {};
  auto taken = rest.substr(0, word.size());
  rest.erase(0, word.size());
  return taken;
}

std::optional<Quantity> split_quantity(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  const std::string whole(text);
  Quantity quantity;
  const auto [end, code] = std::from_chars(whole.data(), whole.data() + whole.size(), quantity.count);
  if (code != std::errc() || !std::isfinite(quantity.count) || quantity.count <= 0) return std::nullopt;
  auto rest = whole.substr(end - whole.data());
  std::erase(rest, ' ');
  for (std::size_t i = 0; i < prefixes.size() && quantity.prefix.empty(); ++i) {
    quantity.prefix = take_word(rest, prefixes.substr(i, 1));
    if (quantity.prefix.empty()) continue;
    quantity.count *= std::pow(take_word(rest, "i").empty() ? 1000 : 1024, i + 1);
  }
  for (const std::string_view unit : {"bits", "bit", "bytes", "byte", "b"}) {
    if (quantity.unit.empty()) quantity.unit = take_word(rest, unit);
  }
  if (quantity.unit.empty()) return std::nullopt;
  quantity.period = rest;
  return quantity;
}

// By the book `b` is a bit and `B` a byte. Where the case is likely to be careless, a guess could be eight times off.
std::optional<double> bits_in_unit(const Quantity& quantity, double seconds) {
  if (quantity.unit.size() > 1) return ascii_lowered(quantity.unit).starts_with("bit") ? 1 : 8;
  if (quantity.unit == "B") return quantity.period == "PS" ? std::nullopt : std::optional(8);
  if (ascii_lowered(quantity.period) == "ps") return 1;
  const bool careless = quantity.prefix == ascii_lowered(quantity.prefix);
  // Lines are sold in bits a second, and volumes in bytes.
  if (seconds == 1) return careless && quantity.prefix != "k" ? std::nullopt : std::optional(1);
  return careless ? std::optional(8) : std::nullopt;
}

// In bits for each `wanted` seconds.
std::expected<double, std::string> parse_rate(std::string_view text, double wanted, std::string_view examples) {
  const auto quantity = split_quantity(text);
  std::optional<double> seconds;
  if (quantity) seconds = quantity->period.empty() && wanted > 1 ? wanted : seconds_in(quantity->period);
  if (!quantity || !seconds)
    return std::unexpected(format_text("a rate with its unit, in quotes, such as {}", examples));
  const auto bits = bits_in_unit(*quantity, *seconds);
  if (!bits) return std::unexpected(format_text("clearly in bits or in bytes, such as {}", examples));
  return quantity->count * *bits * (wanted / *seconds);
}

}  // namespace

std::expected<double, std::string> parse_bits_a_second(std::string_view text) {
  return parse_rate(text, 1, R"("0.2 Mbit/s" or "25 kB/s")");
}

std::expected<double, std::string> parse_bytes_a_month(std::string_view text) {
  return parse_rate(text, month_seconds, R"("1 TB/month" or "30 GB/day")").transform([](double bits) {
    return bits / 8;
  });
}

}  // namespace potluck
