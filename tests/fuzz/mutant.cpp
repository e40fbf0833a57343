#include <algorithm>

#include "parser.h"

namespace potluck::fuzz {
namespace {

constexpr std::size_t longest_edit_bytes = 64;

constexpr std::string_view edge_numbers =
    "0 1 2 3 -1 0.5 64 255 256 1024 32768 65536 1048576 2147483647 2147483648 4294967295 4294967296 1e30 1e308 1e-320 "
    "9223372036854775807 9223372036854775808 9223372036854775808.0 -9223372036854775808 18446744073709551615";

bool is_no_space(char c) { return c != ' '; }
bool in_number(char c) { return c >= '0' && c <= '9'; }
bool in_word(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

// One of the runs of such characters, or the text's empty end if it has none.
std::string_view any_run(std::string_view text, bool (*within)(char), Random& random) {
  std::vector<std::string_view> runs;
  for (const auto* at = std::ranges::find_if(text, within); at != text.end();) {
    const auto* end = std::find_if_not(at, text.end(), within);
    runs.emplace_back(at, end);
    at = std::find_if(end, text.end(), within);
  }
  return runs.empty() ? text.substr(text.size()) : runs[random.below(runs.size())];
}

std::string_view any_stretch(std::string_view text, Random& random) {
  const auto start = random.below(text.size() + 1);
  return text.substr(start, 1 + random.below(longest_edit_bytes));
}

}  // namespace

Bytes mutant_of(ByteView bytes, Random& random) {
  const auto text = text_of(bytes);
  const auto replacing = [&](std::string_view part, std::string_view by) {
    return copy_of(bytes_of(std::string(text).replace(part.data() - text.data(), part.size(), by)));
  };
  const auto stretch = any_stretch(text, random);
  switch (random.below(8)) {
    case 0:
      return replacing(stretch, "");
    case 1:
      return replacing(stretch.substr(0, 0), any_stretch(text, random));
    case 2:
      return replacing(text.substr(stretch.data() - text.data()), "");
    case 3:
    case 4:
      return replacing(stretch.substr(0, 1), std::string(1, static_cast<char>(random.next())));
    case 5: {
      const auto word = any_run(text, in_word, random);
      return replacing(word, any_run(text, in_word, random));
    }
    default: {
      const auto number = any_run(text, in_number, random);
      return replacing(number, any_run(edge_numbers, is_no_space, random));
    }
  }
}

}  // namespace potluck::fuzz
