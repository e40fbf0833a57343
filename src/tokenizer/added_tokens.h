// Tokens that are picked out of a text whole, before it is split into words.
#pragma once

#include "tokenizer/normalizer.h"
#include "tokenizer/vocabulary.h"

namespace potluck::tokenizing {

struct AddedToken {
  std::string content;
  Token id = 0;
  bool special = false;
  bool normalized = false;   // looked for in the normalized text
  bool single_word = false;  // not within a word
  bool strips_left = false;  // takes the spaces before it
  bool strips_right = false;

  std::string normal_content;  // if `normalized`, once AddedTokens is finished

  // Leaves `id` to the caller.
  static Result<AddedToken> read(const Node& node);
};

class AddedTokens {
 public:
  // A token that `model` lacks gets the next free id, whatever id its file states, as in the library.
  Result<> add(AddedToken token, const Vocabulary& model, const Node& node);

  // Call it after the last `add`.
  Result<> finish(const Normalizer& normalizer, const Node& node);

  const AddedToken* find(std::string_view content) const;
  const AddedToken* find(Token id) const;

  std::uint32_t end_id() const { return static_cast<std::uint32_t>(by_id_.size()); }
  std::size_t longest_bytes() const { return longest_bytes_; }

  // Appends the tokens of one sort that are in `text`, and calls `between` at its turn with each piece around them.
  void split(std::string_view text, bool normalized, Place place, Tokens& to,
             const std::function<void(std::string_view, Place)>& between) const;

 private:
  StringTable contents_;
  std::vector<AddedToken> tokens_;  // by number in the table
  std::vector<std::optional<std::uint32_t>> by_id_;
  Trie raw_;
  Trie normalized_;
  std::size_t longest_bytes_ = 0;
};

}  // namespace potluck::tokenizing
