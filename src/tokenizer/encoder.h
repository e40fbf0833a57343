// Runs text through a pipeline, and remembers the words that it has met. For one thread.
#pragma once

#include "tokenizer/pipeline.h"

namespace potluck::tokenizing {

// Where a text comes from, for messages.
struct Source {
  std::string_view name;
  std::uint64_t first_line = 1;
};

class Encoder {
 public:
  // `pipeline` must outlive it.
  explicit Encoder(const Pipeline& pipeline) : pipeline_(pipeline) {}

  Result<Output> encode(std::string_view text, Place place, Source source);

  // See Tokenizer::cut.
  std::size_t cut(std::string_view start);

 private:
  // Forgets everything when it is full.
  struct WordCache {
    StringTable words;
    std::vector<std::uint32_t> starts{0};  // by word, in `tokens`
    Tokens tokens;
  };

  void add_piece(std::string_view text, Place place);
  void add_normalized(std::string_view text, Place place);
  void add_word(std::string_view word);
  void remember(std::string_view word, std::span<const Token> tokens);
  bool cuts_cleanly(std::string_view text, std::size_t offset);

  const Pipeline& pipeline_;
  Matcher matcher_;
  WordCache cache_;
  Output output_;
  std::string visible_;
  bool overgrown_ = false;
};

}  // namespace potluck::tokenizing
