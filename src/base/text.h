// Text as people save it, and text from strangers.
#pragma once

#include <filesystem>

#include "base/bytes.h"
#include "base/error.h"

namespace potluck {

// Turns UTF-8, UTF-16, UTF-32 or Windows-1252, with any line ends, into UTF-8 with LF and no byte-order mark.
// `name` is for messages.
Result<std::string> decode_text(ByteView bytes, std::string_view name);
Result<std::string> read_text(const std::filesystem::path& file, std::uint64_t max_bytes);

inline constexpr char32_t not_a_character = 0xFFFFFFFF;

// Removes the first character from `text`, which is not empty. Yields `not_a_character` for ill-formed bytes.
char32_t take_character(std::string_view& text);
std::string to_utf8(char32_t character);
std::size_t count_characters(std::string_view valid_text);

// Replaces ill-formed bytes with U+FFFD.
std::string well_formed(std::string_view text);

// Safe to show on a terminal: no escape sequences, and no marks that reverse the text after them.
std::string printable_lines(std::string_view text);
std::string printable(std::string_view text);

// Cuts between characters.
std::string shortened(std::string_view text, std::size_t max_bytes);
std::string_view trimmed(std::string_view text);

// What comes before and after the first `mark`. Without one, the second is empty.
std::pair<std::string_view, std::string_view> split_once(std::string_view text, char mark);

// Only A to Z change.
std::string ascii_lowered(std::string_view text);

// Decimal digits and nothing else.
std::optional<std::uint64_t> parse_count(std::string_view digits);

}  // namespace potluck
