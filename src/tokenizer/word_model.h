// The third stage: a word to tokens.
#pragma once

#include "tokenizer/vocabulary.h"

namespace potluck::tokenizing {

struct Output {
  Tokens tokens;

  // Characters that have no token, in a model that has no unknown token either.
  std::uint64_t dropped = 0;
  const char* first_dropped = nullptr;  // within the word that the model was given

  void drop(std::string_view character) {
    if (dropped++ == 0) first_dropped = character.data();
  }
};

class WordModel {
 public:
  virtual ~WordModel() = default;

  // `word` is valid UTF-8, and not empty.
  virtual void encode(std::string_view word, Output& output) const = 0;

  virtual std::optional<Token> unknown() const = 0;

  // Whether each character is its own token or has none, wherever it stands.
  virtual bool is_alphabet() const { return false; }
};

// `vocabulary` must outlive the model.
Result<std::unique_ptr<WordModel>> read_bpe(const Node& node, const Vocabulary& vocabulary);
Result<std::unique_ptr<WordModel>> read_wordpiece(const Node& node, const Vocabulary& vocabulary);
Result<std::unique_ptr<WordModel>> read_unigram(const Node& node, const Vocabulary& vocabulary);

}  // namespace potluck::tokenizing
