#include "base/text.h"

#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/files.h"
#include "base/text_decoder.h"

namespace potluck {
namespace {

constexpr char32_t replacement = 0xFFFD;

bool steers_terminal(char32_t c) {
  return c < 0x20 || (c >= 0x7F && c < 0xA0) || (c >= 0x202A && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}

template <class Map>
std::string map_characters(std::string_view text, Map map) {
  std::string mapped;
  while (!text.empty()) {
    const auto character = take_character(text);
    mapped += to_utf8(character == not_a_character ? replacement : map(character));
  }
  return mapped;
}

}  // namespace

Result<std::string> decode_text(ByteView bytes, std::string_view name) {
  std::string text;
  text.reserve(bytes.size());
  TRY(TextDecoder(std::string(name)).feed(text_of(bytes), true, text));
  return text;
}

Result<std::string> read_text(const std::filesystem::path& file, std::uint64_t max_bytes) {
  const auto bytes = read_file(file, max_bytes);
  if (!bytes) return fail(Cause::input, "{}", bytes.error().message);
  return decode_text(*bytes, file.string());
}

char32_t take_character(std::string_view& text) {
  const auto bytes = bytes_of(text);
  const auto length = static_cast<std::int32_t>(std::min<std::size_t>(bytes.size(), U8_MAX_LENGTH));
  std::int32_t used = 0;
  UChar32 character = 0;
  const auto* start = bytes.data();
  U8_NEXT(start, used, length, character);  // NOLINT(bugprone-inc-dec-in-conditions): within ICU's macro
  text.remove_prefix(static_cast<std::size_t>(used));
  return character < 0 ? not_a_character : static_cast<char32_t>(character);
}

std::string to_utf8(char32_t character) {
  std::array<std::uint8_t, U8_MAX_LENGTH> bytes{};
  std::size_t used = 0;
  U8_APPEND_UNSAFE(bytes, used, character);
  return std::string(text_of(std::span(bytes).first(used)));
}

std::size_t count_characters(std::string_view valid_text) {
  return static_cast<std::size_t>(std::ranges::count_if(valid_text, [](char c) { return !U8_IS_TRAIL(c); }));
}

std::string well_formed(std::string_view text) {
  return map_characters(text, [](char32_t c) { return c; });
}

std::string printable_lines(std::string_view text) {
  return map_characters(text,
                        [](char32_t c) { return c != '\n' && c != '\t' && steers_terminal(c) ? replacement : c; });
}

std::string printable(std::string_view text) {
  return map_characters(text, [](char32_t c) { return steers_terminal(c) ? replacement : c; });
}

std::string shortened(std::string_view text, std::size_t max_bytes) {
  if (text.size() <= max_bytes) return std::string(text);
  while (max_bytes > 0 && U8_IS_TRAIL(text[max_bytes])) --max_bytes;
  return std::string(text.substr(0, max_bytes));
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  const auto first = text.find_first_not_of(space);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(space) - first + 1);
}

std::pair<std::string_view, std::string_view> split_once(std::string_view text, char mark) {
  const auto at = text.find(mark);
  if (at == std::string_view::npos) return {text, std::string_view()};
  return {text.substr(0, at), text.substr(at + 1)};
}

std::string ascii_lowered(std::string_view text) {
  std::string lowered(text);
  for (char& c : lowered) c = static_cast<char>(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
  return lowered;
}

std::optional<std::uint64_t> parse_count(std::string_view digits) {
  std::uint64_t count = 0;
  const auto [end, code] = std::from_chars(digits.begin(), digits.end(), count);
  return code == std::errc() && end == digits.end() ? std::optional(count) : std::nullopt;
}

}  // namespace potluck
