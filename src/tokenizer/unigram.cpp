// Unigram: of all the ways to spell a word, take the one whose scores sum highest (Viterbi).
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ranges>

#include "tokenizer/characters.h"
#include "tokenizer/word_model.h"

namespace potluck::tokenizing {
namespace {

constexpr double unknown_penalty = 10;

// The library reads a number by dividing its digits by a power of ten, which may miss by one bit. That bit decides
// between spellings that would tie, such as "0" "00" and "00" "0".
double as_the_library_reads(double score) {
  std::array<char, 24> text{};
  const auto [end, code] = std::to_chars(text.begin(), text.end(), std::abs(score), std::chars_format::fixed);
  if (code != std::errc() || std::abs(score) >= 1e15) return score;
  std::uint64_t digits = 0;
  double divisor = 1;
  for (bool fraction = false; const char c : std::string_view(text.begin(), end)) {
    if (fraction) divisor *= 10;
    fraction = fraction || c == '.';
    if (c != '.') digits = 10 * digits + (c - '0');
  }
  return std::copysign(static_cast<double>(digits) / divisor, score);
}

class Unigram final : public WordModel {
 public:
  Unigram(const Vocabulary& vocabulary, std::vector<double> scores, std::optional<Token> unknown, ByteFallback fallback)
      : vocabulary_(vocabulary),
        trie_(vocabulary.trie()),
        scores_(std::move(scores)),
        unknown_score_(std::ranges::min(scores_) - unknown_penalty),
        unknown_(unknown),
        fallback_(std::move(fallback)) {}

  void encode(std::string_view word, Output& output) const override {
    const auto best = best_endings(word);
    const auto unknown = unknown_.value_or(no_token);
    std::vector<std::uint32_t> ends;
    for (auto end = static_cast<std::uint32_t>(word.size()); end > 0; end -= best[end].bytes) ends.push_back(end);
    std::size_t done = 0;
    for (const auto end : std::views::reverse(ends)) {
      if (best[end].token == unknown) continue;
      add_unknown(word.substr(done, end - best[end].bytes - done), output);
      output.tokens.push_back(best[end].token);
      done = end;
    }
    add_unknown(word.substr(done), output);
  }

  std::optional<Token> unknown() const override { return unknown_; }

 private:
  // The last token of the best spelling of a word's start.
  struct Ending {
    double score = 0;
    std::uint32_t bytes = 0;
    Token token = no_token;
  };

  std::vector<Ending> best_endings(std::string_view word) const {
    std::vector<Ending> best(word.size() + 1);
    for (auto rest = word; !rest.empty();) {
      const auto start = word.size() - rest.size();
      const auto offer = [&](std::size_t bytes, Token token, double score) {
        auto& ending = best[start + bytes];
        score += best[start].score;
        if (ending.bytes == 0 || score > ending.score) ending = {score, static_cast<std::uint32_t>(bytes), token};
      };
      next_character(rest);
      const auto character_bytes = word.size() - rest.size() - start;
      bool known = false;
      trie_.for_each_prefix(word.substr(start), [&](Trie::Match match) {
        offer(match.bytes, match.value, scores_[match.value]);
        known = known || match.bytes == character_bytes;
      });
      if (!known) offer(character_bytes, unknown_.value_or(no_token), unknown_score_);
    }
    return best;
  }

  // A run of unknown characters is one token.
  void add_unknown(std::string_view run, Output& output) const {
    if (run.empty()) return;
    if (const auto token = vocabulary_.find(run)) return output.tokens.push_back(*token);
    if (fallback_.append(run, output.tokens)) return;
    if (unknown_) return output.tokens.push_back(*unknown_);
    for (; !run.empty(); next_character(run)) output.drop(run);
  }

  const Vocabulary& vocabulary_;
  Trie trie_;
  std::vector<double> scores_;
  double unknown_score_;
  std::optional<Token> unknown_;
  ByteFallback fallback_;
};

}  // namespace

Result<std::unique_ptr<WordModel>> read_unigram(const Node& node, const Vocabulary& vocabulary) {
  std::vector<double> scores;
  TRY(node["vocab"].for_each_item([&](const Node& pair) -> Result<> {
    scores.push_back(as_the_library_reads(TRY(pair.at(1).number())));
    return {};
  }));
  std::optional<Token> unknown;
  if (!node["unk_id"].absent()) unknown = static_cast<Token>(TRY(node["unk_id"].count_below(vocabulary.size())));
  auto fallback = TRY(ByteFallback::read(node, vocabulary));
  return std::make_unique<Unigram>(vocabulary, std::move(scores), unknown, std::move(fallback));
}

}  // namespace potluck::tokenizing
