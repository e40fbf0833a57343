// Spellings and their ids.
#pragma once

#include "tokenizer/json_node.h"
#include "tokenizer/string_table.h"
#include "tokenizer/tokenizer.h"
#include "tokenizer/trie.h"

namespace potluck::tokenizing {

inline constexpr Token no_token = -1;

class Vocabulary {
 public:
  // An object of ids, or a list of pairs that each start with a spelling.
  static Result<Vocabulary> read(const Node& node);

  // A spelling that comes again takes the later id. `node` is for messages.
  Result<> add(std::string_view spelling, std::uint32_t id, const Node& node);

  std::optional<Token> find(std::string_view spelling) const {
    return spellings_.find(spelling).transform([&](std::uint32_t number) { return ids_[number]; });
  }

  // The token that `node` spells, which must be there.
  Result<Token> named_by(const Node& node) const;

  // Empty for an id that is not in it.
  std::string_view spelling(Token token) const;

  // One more than the largest id.
  std::uint32_t size() const { return static_cast<std::uint32_t>(numbers_.size()); }

  // The tokens that start with `prefix`, without it.
  Trie trie(std::string_view prefix = "") const;

 private:
  StringTable spellings_;
  Tokens ids_;                                         // by number in the table
  std::vector<std::optional<std::uint32_t>> numbers_;  // by id
};

// The tokens <0x00> to <0xFF>, which spell what no other token does.
class ByteFallback {
 public:
  // It has none unless the model asks for them.
  static Result<ByteFallback> read(const Node& model, const Vocabulary& vocabulary);

  // False, with nothing appended, if some byte has no token.
  bool append(std::string_view text, Tokens& to) const;

 private:
  Tokens tokens_ = Tokens(256, no_token);
};

}  // namespace potluck::tokenizing
