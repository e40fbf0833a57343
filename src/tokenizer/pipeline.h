// A tokenizer.json, read: every stage from text to tokens and back. It does not change, so threads may share it.
#pragma once

#include <atomic>

#include "tokenizer/added_tokens.h"
#include "tokenizer/decoder.h"
#include "tokenizer/pre_tokenizer.h"
#include "tokenizer/word_model.h"

namespace potluck::tokenizing {

// What the post-processor puts around one text.
struct Frame {
  Tokens before;
  Tokens after;
};

struct Pipeline {
  // It lacks only the added tokens that a configuration brings, and `added.finish`.
  static Result<std::shared_ptr<Pipeline>> read(const Node& file);

  std::uint32_t size() const { return std::max(vocabulary.size(), added.end_id()); }
  std::optional<Token> find(std::string_view spelling) const;
  std::string_view spelling(Token token) const;

  std::string name;
  std::string json;
  std::string_view kind;
  Vocabulary vocabulary;
  AddedTokens added;
  Normalizer normalizer;
  PreTokenizer pre_tokenizer;
  std::unique_ptr<WordModel> model;
  Frame frame;
  Decoder decoder;
  mutable std::atomic_flag warned_of_dropping;
};

}  // namespace potluck::tokenizing
