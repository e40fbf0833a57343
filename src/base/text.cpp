#include "base/text.h"

#include <unicode/ucnv.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <memory>

#include "base/files.h"

namespace potluck {
namespace {

constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";
constexpr char32_t replacement = 0xFFFD;

std::size_t line_at(std::string_view text, std::size_t offset) {
  return 1 + static_cast<std::size_t>(std::ranges::count(text.substr(0, offset), '\n'));
}

Result<std::string> convert(std::string_view raw, const char* encoding, std::string_view name) {
  using Converter = std::unique_ptr<UConverter, decltype(&ucnv_close)>;
  UErrorCode status = U_ZERO_ERROR;
  const Converter from(ucnv_open(encoding, &status), ucnv_close);
  ucnv_setToUCallBack(from.get(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  INVARIANT(U_SUCCESS(status), "ICU lacks {}", encoding);
  std::string text;
  text.reserve(raw.size());
  const char* next = raw.data();
  const char* const end = next + raw.size();
  while (next < end) {
    const auto character = ucnv_getNextUChar(from.get(), &next, end, &status);
    if (U_FAILURE(status) != 0) {
      return fail(Cause::input, "{}:{}: this is not valid {}. Save the file again as UTF-8.", name,
                  line_at(text, text.size()), encoding);
    }
    text += to_utf8(static_cast<char32_t>(character));
  }
  return text;
}

// UTF-16 without a mark shows itself by a zero in every other byte of its ASCII characters.
const char* wide_encoding(std::string_view raw) {
  using namespace std::string_view_literals;
  if (raw.starts_with("\xFF\xFE\0\0"sv)) return "UTF-32LE";
  if (raw.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32BE";
  if (raw.starts_with("\xFF\xFE")) return "UTF-16LE";
  if (raw.starts_with("\xFE\xFF")) return "UTF-16BE";
  const auto start = raw.substr(0, 4096);
  std::array<std::size_t, 2> zeros{};
  for (std::size_t i = 0; i < start.size(); ++i) zeros[i % 2] += start[i] == '\0' ? 1 : 0;
  if (zeros[1] > start.size() / 4 && zeros[0] <= zeros[1] / 16) return "UTF-16LE";
  if (zeros[0] > start.size() / 4 && zeros[1] <= zeros[0] / 16) return "UTF-16BE";
  return nullptr;
}

Result<std::string> to_unicode(std::string_view raw, std::string_view name) {
  if (const char* wide = wide_encoding(raw)) return convert(raw, wide, name);
  if (raw.contains('\0')) return std::string(raw);
  std::optional<std::size_t> first_bad;
  std::size_t bad = 0;
  std::size_t good = 0;
  for (auto rest = raw; !rest.empty();) {
    const auto offset = raw.size() - rest.size();
    const auto character = take_character(rest);
    if (character == not_a_character) {
      first_bad = first_bad.value_or(offset);
      ++bad;
    } else if (character >= 0x80) {
      ++good;
    }
  }
  if (!first_bad) return std::string(raw);
  // Windows-1252 forms a valid UTF-8 sequence only by rare chance, so more than a few mean a mixture.
  if (good * 20 < bad) return convert(raw, "windows-1252", name);
  return fail(Cause::input, "{}:{}: this line is not UTF-8, though others are. Mend it, and save the file as UTF-8.",
              name, line_at(raw, *first_bad));
}

void unify_line_ends(std::string& text) {
  std::size_t kept = 0;
  bool after_return = false;
  for (const char c : text) {
    if (c != '\n' || !after_return) text[kept++] = c == '\r' ? '\n' : c;
    after_return = c == '\r';
  }
  text.resize(kept);
}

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
  auto text = TRY(to_unicode(text_of(bytes), name));
  while (text.starts_with(utf8_mark)) text.erase(0, utf8_mark.size());
  if (text.ends_with('\x1A')) text.pop_back();  // the end-of-file mark that DOS tools append
  unify_line_ends(text);
  if (const auto zero = text.find('\0'); zero != std::string::npos) {
    return fail(Cause::input, "{}:{}: a zero byte: this is not plain text. Unpack it or save it as text.", name,
                line_at(text, zero));
  }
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

std::optional<std::uint64_t> parse_count(std::string_view digits) {
  std::uint64_t count = 0;
  const auto [end, code] = std::from_chars(digits.begin(), digits.end(), count);
  return code == std::errc() && end == digits.end() ? std::optional(count) : std::nullopt;
}

}  // namespace potluck
