#include "tokenizer/word_counts.h"

#include "base/random.h"
#include "tokenizer/characters.h"
#include "tokenizer/limits.h"
#include "tokenizer/pattern.h"

namespace potluck::tokenizing {
namespace {

constexpr std::size_t block_bytes = 256 * limits::KiB;

// Between letters, so that marks stay with theirs, unless one letter has too many.
std::size_t first_part_bytes(std::string_view word) {
  const auto most = character_start(word, limits::trained_word_bytes);
  auto end = most;
  while (end > 0 && clings(first_character(word.substr(end)))) end = character_start(word, end - 1);
  return end > 0 ? end : most;
}

// A word that is not in the table gets in once in `least_` times, with that count. So each count is right on average.
class Counter {
 public:
  std::size_t add_block(std::string_view block, bool last) {
    // The next block may lengthen a word that ends near this one's end.
    const auto settled = last ? block.size() : block.size() - limits::trained_word_bytes;
    std::size_t used = 0;
    Matches matches(pattern_, block, matcher_);
    for (auto match = matches.next(); match; match = matches.next()) {
      if (match->end > settled && used > block_bytes / 2) break;
      for (auto word = block.substr(used, match->end - used); !word.empty();) {
        const auto bytes = first_part_bytes(word);
        add_word(word.substr(0, bytes));
        word.remove_prefix(bytes);
      }
      used = match->end;
    }
    INVARIANT(!matcher_.take_failure(), "the pattern for words failed at byte {} of a block", used);
    return used;
  }

  WordCounts finish() { return std::move(counted_); }

 private:
  void add_word(std::string_view word) {
    if (word.size() < 2) return;
    if (const auto number = counted_.words.find(word)) {
      ++counted_.counts[*number];
    } else if (random_.below(least_) == 0) {
      counted_.words.add(word);
      counted_.counts.push_back(least_);
      if (used_bytes() <= limits::trained_sample_bytes) return;
      while (used_bytes() > limits::trained_sample_bytes / 8 * 7) thin();
    }
  }

  // Many short words weigh more than their letters.
  std::size_t used_bytes() const { return counted_.words.bytes() + counted_.counts.size(); }

  void thin() {
    least_ += (least_ + 1) / 2;
    const auto old = std::exchange(counted_, {});
    for (std::uint32_t number = 0; number < old.words.size(); ++number) {
      if (random_.below(least_) >= old.counts[number]) continue;
      counted_.words.add(old.words.at(number));
      counted_.counts.push_back(std::max(old.counts[number], least_));
    }
  }

  Pattern pattern_ = Pattern::trusted(trained_words);
  Matcher matcher_;
  Random random_{0, Stream::text};
  std::uint64_t least_ = 1;
  WordCounts counted_;
};

}  // namespace

Result<> for_each_block(const TextParts& text, const std::function<std::size_t(std::string_view, bool last)>& take) {
  std::string block;
  const auto hand_over = [&](bool last) -> Result<> {
    const auto whole =
        std::string_view(block).substr(0, last ? block.size() : character_start(block, block.size() - 1));
    if (valid_bytes(whole) < whole.size()) {
      return fail(Cause::input, "the text for the tokenizer is not UTF-8. Save it again as UTF-8.");
    }
    block.erase(0, take(whole, last));
    return {};
  };
  TRY(text([&](std::string_view part) -> Result<> {
    while (!part.empty()) {
      const auto fitting = part.substr(0, block_bytes - block.size());
      block += fitting;
      part.remove_prefix(fitting.size());
      if (block.size() == block_bytes) TRY(hand_over(false));
    }
    return {};
  }));
  return hand_over(true);
}

Result<WordCounts> count_words(const TextParts& text) {
  Counter counter;
  TRY(for_each_block(text, [&](std::string_view block, bool last) { return counter.add_block(block, last); }));
  return counter.finish();
}

}  // namespace potluck::tokenizing
