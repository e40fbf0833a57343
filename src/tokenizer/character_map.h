// SentencePiece's precompiled normalizer: a double-array trie, and the strings that its leaves point to.
#pragma once

#include "base/bytes.h"
#include "tokenizer/json_node.h"

namespace potluck::tokenizing {

class CharacterMap {
 public:
  // From base 64.
  static Result<CharacterMap> read(const Node& node);

  // Nothing if the result would be longer than `max_bytes`.
  std::optional<std::string> apply(std::string_view valid_text, std::size_t max_bytes) const;

 private:
  struct Rule {
    std::size_t bytes = 0;  // that it matched; 0 if there is no rule
    std::uint32_t replacement = 0;
  };

  Rule shortest_rule(std::string_view text) const;

  std::vector<std::uint32_t> units_;
  std::string replacements_;  // each ends with a zero byte
};

}  // namespace potluck::tokenizing
