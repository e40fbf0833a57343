#include "tokenizer/characters.h"

#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/uniset.h>

#include <algorithm>
#include <array>

#include "tokenizer/limits.h"

namespace potluck::tokenizing {
namespace {

constexpr auto visible_bytes = [] {
  std::array<char32_t, 256> shown{};
  char32_t spare = 0x100;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    shown[byte] = visible ? byte : spare++;
  }
  return shown;
}();

constexpr auto hidden_bytes = [] {
  std::array<int, std::ranges::max(visible_bytes) + 1> bytes{};
  bytes.fill(-1);
  for (int byte = 0; byte < 256; ++byte) bytes[visible_bytes[byte]] = byte;
  return bytes;
}();

bool in_categories(char32_t c, std::uint32_t mask) { return (U_GET_GC_MASK(static_cast<UChar32>(c)) & mask) != 0; }

bool is_joiner(char32_t c) { return c == 0x200C || c == 0x200D; }

// For any thread to read.
class CharacterSet {
 public:
  explicit CharacterSet(const char* pattern) {
    UErrorCode status = U_ZERO_ERROR;
    set_.applyPattern(icu::UnicodeString::fromUTF8(pattern), status).freeze();
    INVARIANT(U_SUCCESS(status), "ICU cannot read {}", pattern);
  }

  bool has(char32_t c) const { return set_.contains(static_cast<UChar32>(c)) != 0; }
  const icu::UnicodeSet& set() const { return set_; }

 private:
  icu::UnicodeSet set_;
};

const icu::Normalizer2& icu_normalizer(NormalForm form) {
  using icu::Normalizer2;
  constexpr std::array instances{Normalizer2::getNFCInstance, Normalizer2::getNFDInstance, Normalizer2::getNFKCInstance,
                                 Normalizer2::getNFKDInstance};
  UErrorCode status = U_ZERO_ERROR;
  const Normalizer2* (*const instance)(UErrorCode&) = instances.at(std::to_underlying(form));
  const auto* normalizer = instance(status);
  INVARIANT(U_SUCCESS(status), "ICU lacks a normal form: {}", u_errorName(status));
  return *normalizer;
}

// ICU takes quadratic time to order a run of marks, so it gets the text in pieces.
std::size_t piece_bytes(std::string_view text, const icu::Normalizer2& normalizer) {
  auto rest = text.substr(character_start(text, limits::combining_run_bytes));
  while (!rest.empty() && text.size() - rest.size() < 2 * limits::combining_run_bytes &&
         normalizer.hasBoundaryBefore(static_cast<UChar32>(first_character(rest))) == 0) {
    next_character(rest);
  }
  return text.size() - rest.size();
}

}  // namespace

std::size_t character_start(std::string_view text, std::size_t offset) {
  if (offset >= text.size()) return text.size();
  for (int back = 0; back < 3 && offset > 0 && continues_character(text[offset]); ++back) --offset;
  return offset;
}

char32_t first_character(std::string_view text) { return text.empty() ? not_a_character : next_character(text); }

char32_t last_character(std::string_view text) {
  if (text.empty()) return not_a_character;
  text.remove_prefix(character_start(text, text.size() - 1));
  const auto character = next_character(text);
  return text.empty() ? character : not_a_character;
}

std::size_t valid_bytes(std::string_view text) {
  for (auto rest = text; !rest.empty();) {
    const auto offset = text.size() - rest.size();
    if (next_character(rest) == not_a_character) return offset;
  }
  return text.size();
}

std::string_view without_leading_space(std::string_view text) {
  while (is_space(first_character(text))) next_character(text);
  return text;
}

std::string_view without_trailing_space(std::string_view text) {
  while (is_space(last_character(text))) text = text.substr(0, character_start(text, text.size() - 1));
  return text;
}

bool is_space(char32_t c) {
  return c < 0x80 ? c == ' ' || (c >= '\t' && c <= '\r') : u_isUWhiteSpace(static_cast<UChar32>(c)) != 0;
}

bool is_numeric(char32_t c) { return c < 0x80 ? c >= '0' && c <= '9' : in_categories(c, U_GC_N_MASK); }

bool is_in_word(char32_t c) {
  return u_isUAlphabetic(static_cast<UChar32>(c)) != 0 || clings(c) || in_categories(c, U_GC_ND_MASK | U_GC_PC_MASK);
}

bool clings(char32_t c) { return c >= 0x300 && (in_categories(c, U_GC_M_MASK) || is_joiner(c)); }

// Characters listed by number have changed their category since the library's tables were made.
bool is_punctuation(char32_t c) {
  static const CharacterSet set(R"([[[:P:]&[:age=8.0:]][[:S:]&[:ascii:]]\u166D\U000111C9])");
  return set.has(c);
}

bool is_control(char32_t c) {
  static const CharacterSet set(R"([[[:Cc:][:Cf:][:Co:]]&[:age=8.0:]])");
  return set.has(c);
}

bool is_mark(char32_t c) {
  static const CharacterSet set(R"([[[:M:]&[:age=9.0:]-[\U000111C9]]\u1CF2\u1CF3])");
  return set.has(c);
}

bool is_nonspacing_mark(char32_t c) {
  static const CharacterSet set(R"([[[:Mn:]&[:age=8.0:]-[\u1885\u1886\uA9BD\U000111C9]]\u1734\U0001171E])");
  return set.has(c);
}

std::string in_normal_form(std::string_view valid_text, NormalForm form) {
  static const CharacterSet known("[:age=9.0:]");
  const icu::FilteredNormalizer2 normalizer(icu_normalizer(form), known.set());
  std::string normal;
  icu::StringByteSink sink(&normal);
  while (!valid_text.empty()) {
    const auto bytes = piece_bytes(valid_text, normalizer);
    UErrorCode status = U_ZERO_ERROR;
    normalizer.normalizeUTF8(0, valid_text.substr(0, bytes), sink, nullptr, status);
    INVARIANT(U_SUCCESS(status), "ICU cannot normalize: {}", u_errorName(status));
    valid_text.remove_prefix(bytes);
  }
  return normal;
}

void append_visible(std::string& to, std::string_view bytes) {
  for (const auto byte : bytes_of(bytes)) {
    const auto shown = visible_bytes[byte];
    if (shown >= 0x80) to += static_cast<char>(0xC0 | shown >> 6);
    to += static_cast<char>(shown >= 0x80 ? 0x80 | (shown & 0x3F) : shown);
  }
}

std::string as_visible(std::string_view bytes) {
  std::string visible;
  append_visible(visible, bytes);
  return visible;
}

std::string visible_byte(std::uint8_t byte) { return to_utf8(visible_bytes[byte]); }

std::optional<std::string> bytes_of_visible(std::string_view visible) {
  std::string bytes;
  while (!visible.empty()) {
    const auto character = next_character(visible);
    if (character >= hidden_bytes.size() || hidden_bytes[character] < 0) return std::nullopt;
    bytes += static_cast<char>(hidden_bytes[character]);
  }
  return bytes;
}

}  // namespace potluck::tokenizing
