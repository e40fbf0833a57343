#include "data/tokenizer.h"

#include "base/text.h"

namespace potluck {

Tokenizer::Tokenizer(TokenizerSpec spec) : spec_(std::move(spec)) {
  for (std::string_view rest = spec_.alphabet; !rest.empty();) alphabet_ += take_character(rest);
  if (!alphabet_.empty()) ids_.assign(alphabet_.back() + 1, -1);
  for (std::size_t id = 0; id < alphabet_.size(); ++id) ids_.at(alphabet_[id]) = static_cast<Token>(id);
}

Tokenizer Tokenizer::covering(TokenizerKind kind, std::string_view text) {
  TokenizerSpec spec{.kind = kind};
  if (kind == TokenizerKind::chars) {
    std::vector<bool> seen(0x110000);
    while (!text.empty()) seen.at(take_character(text)) = true;
    for (char32_t c = 0; c < seen.size(); ++c) {
      if (seen[c]) spec.alphabet += to_utf8(c);
    }
  }
  return Tokenizer(std::move(spec));
}

Result<Tokens> Tokenizer::encode(std::string_view text, std::string_view name) const {
  if (spec_.kind == TokenizerKind::bytes) return Tokens(bytes_of(text).begin(), bytes_of(text).end());
  Tokens tokens;
  tokens.reserve(count(text));
  for (std::size_t line = 1; !text.empty();) {
    const auto character = take_character(text);
    if (character == not_a_character) return fail(Cause::input, "{}:{}: this is not UTF-8 text.", name, line);
    if (character >= ids_.size() || ids_[character] < 0) {
      return fail(Cause::input,
                  "{}:{}: the model's training text never had the character '{}' (U+{:04X}). Remove it, or train with "
                  "tokenizer = \"bytes\".",
                  name, line, printable(to_utf8(character)), static_cast<std::uint32_t>(character));
    }
    tokens.push_back(ids_[character]);
    line += character == '\n' ? 1 : 0;
  }
  return tokens;
}

std::string Tokenizer::decode(std::span<const Token> tokens) const {
  std::string text;
  for (const auto token : tokens) {
    if (spec_.kind == TokenizerKind::bytes) {
      text += static_cast<char>(token);
    } else {
      text += to_utf8(alphabet_.at(static_cast<std::size_t>(token)));
    }
  }
  return text;
}

std::string_view Tokenizer::take(std::string_view& text, std::uint64_t count) const {
  const auto whole = text;
  if (spec_.kind == TokenizerKind::bytes) {
    text.remove_prefix(count);
  } else {
    for (std::uint64_t i = 0; i < count; ++i) take_character(text);
  }
  return whole.substr(0, whole.size() - text.size());
}

std::uint64_t Tokenizer::count(std::string_view text) const {
  return spec_.kind == TokenizerKind::bytes ? text.size() : count_characters(text);
}

Token Tokenizer::opening() const { return encode("\n", "").value_or(Tokens{0}).front(); }

}  // namespace potluck
