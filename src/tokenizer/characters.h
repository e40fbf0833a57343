// Characters as the `tokenizers` library classes them, and the alphabet of byte-level tokenizers.
#pragma once

#include "base/text.h"

namespace potluck::tokenizing {

// As take_character, but quick for ASCII.
inline char32_t next_character(std::string_view& text) {
  const auto byte = bytes_of(text)[0];
  if (byte >= 0x80) return take_character(text);
  text.remove_prefix(1);
  return byte;
}

inline bool continues_character(char byte) { return (static_cast<std::uint8_t>(byte) & 0xC0) == 0x80; }

// The start of the character that holds this offset, or the text's end.
std::size_t character_start(std::string_view text, std::size_t offset);

// These yield `not_a_character` for an empty text.
char32_t first_character(std::string_view text);
char32_t last_character(std::string_view text);

// How many bytes at the start are well-formed UTF-8.
std::size_t valid_bytes(std::string_view text);

std::string_view without_leading_space(std::string_view text);
std::string_view without_trailing_space(std::string_view text);

bool is_space(char32_t c);
bool is_numeric(char32_t c);
bool is_in_word(char32_t c);

// A mark or a joiner, which belongs to the letter before it.
bool clings(char32_t c);

// The library's tables for these are old. A newer character is in none of the classes.
bool is_punctuation(char32_t c);
bool is_control(char32_t c);
bool is_mark(char32_t c);
bool is_nonspacing_mark(char32_t c);

enum class NormalForm { nfc, nfd, nfkc, nfkd };

// By Unicode 9, as in the library. Marks are put in order only within limits::combining_run_bytes of each other.
std::string in_normal_form(std::string_view valid_text, NormalForm form);

// Byte-level tokenizers show each byte as a visible character: itself, or the next one from U+0100.
void append_visible(std::string& to, std::string_view bytes);
std::string as_visible(std::string_view bytes);
std::string visible_byte(std::uint8_t byte);

// Nothing if some character stands for no byte.
std::optional<std::string> bytes_of_visible(std::string_view visible);

}  // namespace potluck::tokenizing
