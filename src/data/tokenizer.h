// Text to token ids and back.
#pragma once

#include "spec/manifest.h"

namespace potluck {

using Token = std::int32_t;
using Tokens = std::vector<Token>;

class Tokenizer {
 public:
  explicit Tokenizer(TokenizerSpec spec);

  // The tokenizer of this kind that covers `text`, which is valid UTF-8.
  static Tokenizer covering(TokenizerKind kind, std::string_view text);

  // Reads and writes Hugging Face's tokenizer.json. `name` is for messages.
  static Result<Tokenizer> from_json(std::string_view text, std::string_view name);
  std::string to_json() const;

  // Fails on a character outside the alphabet, naming `name` and the line.
  Result<Tokens> encode(std::string_view text, std::string_view name) const;

  // With `bytes`, the result need not be valid UTF-8.
  std::string decode(std::span<const Token> tokens) const;

  // Removes the first `count` tokens' worth from `text`, which this tokenizer covers.
  std::string_view take(std::string_view& text, std::uint64_t count) const;
  std::uint64_t count(std::string_view text) const;

  // What generation starts from when there is no prompt.
  Token opening() const;

  const TokenizerSpec& spec() const { return spec_; }

 private:
  TokenizerSpec spec_;
  std::u32string alphabet_;
  std::vector<Token> ids_;  // by character; -1 for one outside the alphabet
};

}  // namespace potluck
