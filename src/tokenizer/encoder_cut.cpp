// No rule says where every tokenizer's words end. So likely places are tried: the text around one is encoded whole
// and in two parts, and the place will do if the tokens are the same.
#include <array>

#include "tokenizer/characters.h"
#include "tokenizer/encoder.h"

namespace potluck::tokenizing {
namespace {

constexpr std::size_t context_bytes = 128;     // on each side of a place, beside room for an added token
constexpr std::size_t lookahead_bytes = 8;     // that must follow a place, beside the same
constexpr std::size_t search_bytes = 1 << 16;  // back from the end
constexpr int tries = 256;                     // for each sort of place

bool before_space(char32_t left, char32_t right) { return !is_space(left) && is_space(right); }
bool after_line(char32_t left, char32_t right) { return left == '\n' && !is_space(right); }
bool after_word(char32_t left, char32_t right) { return is_in_word(left) && !is_in_word(right); }
bool before_letter(char32_t /*left*/, char32_t right) { return !clings(right) && !is_space(right); }

// The likeliest first.
constexpr std::array sorts_of_place{before_space, after_line, after_word, before_letter};

}  // namespace

bool Encoder::cuts_cleanly(std::string_view text, std::size_t offset) {
  const auto reach = context_bytes + pipeline_.added.longest_bytes();
  const auto begin = character_start(text, offset - std::min(offset, reach));
  const auto end = character_start(text, offset + reach);
  const auto whole = encode(text.substr(begin, end - begin), Place::resumed, {});
  if (!whole) return true;  // the text will fail wherever it is cut
  auto left = encode(text.substr(begin, offset - begin), Place::resumed, {});
  const auto right = encode(text.substr(offset, end - offset), Place::resumed, {});
  if (!left || !right) return false;
  left->tokens.append_range(right->tokens);
  return left->tokens == whole->tokens;
}

std::size_t Encoder::cut(std::string_view start) {
  if (start.empty()) return 0;
  const auto whole_characters =
      last_character(start) == not_a_character ? character_start(start, start.size() - 1) : start.size();
  const auto text = start.substr(0, whole_characters);
  const auto margin = lookahead_bytes + pipeline_.added.longest_bytes();
  const auto last = character_start(text, text.size() - std::min(text.size(), margin));
  const auto first = last - std::min(last, search_bytes);
  for (const auto likely : sorts_of_place) {
    int tried = 0;
    for (auto offset = last; offset > first && tried < tries; offset = character_start(text, offset - 1)) {
      if (!likely(last_character(text.substr(0, offset)), first_character(text.substr(offset)))) continue;
      if (cuts_cleanly(text, offset)) return offset;
      ++tried;
    }
  }
  return text.empty() ? start.size() : text.size();
}

}  // namespace potluck::tokenizing
