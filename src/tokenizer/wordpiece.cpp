// WordPiece: take the longest token that fits, again and again. A word that cannot be finished is unknown as a whole.
#include <limits>

#include "base/text.h"
#include "tokenizer/word_model.h"

namespace potluck::tokenizing {
namespace {

class WordPiece final : public WordModel {
 public:
  WordPiece(const Vocabulary& vocabulary, std::string_view prefix, Token unknown, std::size_t max_characters)
      : openings_(vocabulary.trie()),
        continuations_(vocabulary.trie(prefix)),
        unknown_(unknown),
        max_characters_(max_characters) {}

  void encode(std::string_view word, Output& output) const override {
    const auto first = output.tokens.size();
    if (count_characters(word) <= max_characters_) {
      for (auto match = openings_.longest_prefix(word); match.bytes > 0; match = continuations_.longest_prefix(word)) {
        output.tokens.push_back(match.value);
        word.remove_prefix(match.bytes);
      }
    }
    if (word.empty()) return;
    output.tokens.resize(first);
    output.tokens.push_back(unknown_);
  }

  std::optional<Token> unknown() const override { return unknown_; }

 private:
  Trie openings_;
  Trie continuations_;
  Token unknown_;
  std::size_t max_characters_;
};

}  // namespace

Result<std::unique_ptr<WordModel>> read_wordpiece(const Node& node, const Vocabulary& vocabulary) {
  const auto prefix = TRY(node["continuing_subword_prefix"].text());
  const auto unknown = TRY(vocabulary.named_by(node["unk_token"]));
  const auto longest = TRY(node["max_input_chars_per_word"].count_below(std::numeric_limits<std::uint32_t>::max()));
  return std::make_unique<WordPiece>(vocabulary, prefix, unknown, longest);
}

}  // namespace potluck::tokenizing
