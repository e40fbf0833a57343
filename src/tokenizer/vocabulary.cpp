#include "tokenizer/vocabulary.h"

#include <algorithm>

#include "base/wording.h"
#include "tokenizer/limits.h"

namespace potluck::tokenizing {

Result<Vocabulary> Vocabulary::read(const Node& node) {
  Vocabulary vocabulary;
  if (node.is_list()) {
    TRY(node.for_each_item(
        [&](const Node& pair) -> Result<> { return vocabulary.add(TRY(pair.at(0).text()), vocabulary.size(), node); }));
  } else {
    TRY(node.for_each_member([&](std::string_view spelling, const Node& id) -> Result<> {
      return vocabulary.add(spelling, TRY(id.count_below(limits::vocabulary)), node);
    }));
  }
  if (vocabulary.size() == 0) return node.broken("is empty");
  return vocabulary;
}

Result<> Vocabulary::add(std::string_view spelling, std::uint32_t id, const Node& node) {
  if (spelling.size() > limits::token_bytes) {
    return node.broken(format_text("has a token of more than {}", say_count(limits::token_bytes, "byte")));
  }
  if (std::max(id, spellings_.size()) >= limits::vocabulary || spellings_.bytes() > limits::vocabulary_bytes) {
    return node.broken(format_text("has more than {}, or more than {} of them", say_count(limits::vocabulary, "token"),
                                   say_bytes(limits::vocabulary_bytes)));
  }
  const auto number = spellings_.add(spelling);
  ids_.resize(spellings_.size());
  ids_[number] = static_cast<Token>(id);
  numbers_.resize(std::max(size(), id + 1));
  numbers_[id] = number;
  return {};
}

Result<Token> Vocabulary::named_by(const Node& node) const {
  const auto spelling = TRY(node.text());
  if (const auto token = find(spelling)) return *token;
  return node.broken(format_text("names `{}`, which is not in the vocabulary", shown(spelling)));
}

std::string_view Vocabulary::spelling(Token token) const {
  const auto number = static_cast<std::uint32_t>(token) < size() ? numbers_[token] : std::nullopt;
  return number ? spellings_.at(*number) : "";
}

Trie Vocabulary::trie(std::string_view prefix) const {
  std::vector<Trie::Entry> entries;
  for (std::uint32_t number = 0; number < spellings_.size(); ++number) {
    const auto spelling = spellings_.at(number);
    if (spelling.starts_with(prefix)) entries.emplace_back(spelling.substr(prefix.size()), ids_[number]);
  }
  return Trie(std::move(entries));
}

Result<ByteFallback> ByteFallback::read(const Node& model, const Vocabulary& vocabulary) {
  ByteFallback fallback;
  if (!TRY(model["byte_fallback"].flag_or(false))) return fallback;
  for (std::size_t byte = 0; byte < 256; ++byte) {
    fallback.tokens_[byte] = vocabulary.find(format_text("<0x{:02X}>", byte)).value_or(no_token);
  }
  return fallback;
}

bool ByteFallback::append(std::string_view text, Tokens& to) const {
  if (std::ranges::any_of(bytes_of(text), [&](std::uint8_t byte) { return tokens_[byte] == no_token; })) return false;
  for (const auto byte : bytes_of(text)) to.push_back(tokens_[byte]);
  return true;
}

}  // namespace potluck::tokenizing
