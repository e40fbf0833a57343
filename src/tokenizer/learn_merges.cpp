// A pair of tokens is found only when the newer of them is made, and after that its count can only fall. So each pair
// keeps a list of its places and a count that may be too high, and is counted again when it seems to be the best.
#include "tokenizer/learn_merges.h"

#include <algorithm>
#include <tuple>

#include "tokenizer/characters.h"
#include "tokenizer/limits.h"

namespace potluck::tokenizing {
namespace {

// What begins at a byte.
enum class Edge : std::uint8_t { byte, mark, letter, word };

// One byte of the words, which lie end to end.
struct Cell {
  Token token = -1;  // that starts here, if any
  std::uint32_t word = 0;
  Edge edge = Edge::word;
  std::uint8_t ahead = 1;  // that token's size
  std::uint8_t back = 1;   // the size of the token before
};
static_assert(limits::trained_word_bytes <= 255);

struct Pair {
  std::uint64_t count = 0;
  Token left = 0;
  Token right = 0;
  std::uint32_t first = 0;  // of its places
  std::uint32_t places = 0;
};

// A total order, so that no heap's or sort's whims decide a tie.
bool worse(const Pair& a, const Pair& b) {
  return std::tie(a.count, b.left, b.right) < std::tie(b.count, a.left, a.right);
}

Edge edge_before(std::string_view text) {
  if (continues_character(text.front())) return Edge::byte;
  return clings(first_character(text)) ? Edge::mark : Edge::letter;
}

class Learner {
 public:
  explicit Learner(WordCounts counted) : counts_(std::move(counted.counts)) {
    cells_.reserve(counted.words.bytes() + 1);
    for (std::uint32_t number = 0; number < counted.words.size(); ++number) add_word(counted.words.at(number), number);
    cells_.emplace_back();
    // Each merge at a place removes one token and makes at most two pairs.
    places_.reserve(3 * cells_.size());
    pairs_.reserve(limits::trained_pairs);
    for (int byte = 0; byte < 256; ++byte) spellings_.add(std::string(1, static_cast<char>(byte)));
  }

  std::vector<LearntMerge> learn(std::size_t most) {
    for (std::uint32_t place = 0; place + 1 < cells_.size(); ++place) note(place);
    add_noted_pairs();
    std::vector<LearntMerge> merges;
    while (merges.size() < most && !pairs_.empty()) {
      std::ranges::pop_heap(pairs_, worse);
      const auto supposed = pairs_.back();
      pairs_.pop_back();
      const auto pair = counted_again(supposed);
      if (pair.count < supposed.count) {
        offer(pair);
        continue;
      }
      LearntMerge merge{std::string(spellings_.at(pair.left)), std::string(spellings_.at(pair.right))};
      if (spellings_.find(merge.left + merge.right)) continue;
      apply(pair, static_cast<Token>(spellings_.add(merge.left + merge.right)));
      merges.push_back(std::move(merge));
    }
    return merges;
  }

 private:
  void add_word(std::string_view word, std::uint32_t number) {
    // Marks with no letter would teach merges that take marks from their letters elsewhere.
    while (!word.empty() && edge_before(word) == Edge::mark) next_character(word);
    for (std::size_t i = 0; i < word.size(); ++i) {
      cells_.emplace_back(bytes_of(word)[i], number, i == 0 ? Edge::word : edge_before(word.substr(i)));
    }
  }

  std::uint32_t after(std::uint32_t place) const { return place + cells_[place].ahead; }

  // A character grows from its first byte, a letter takes whole marks, and only whole letters join.
  bool may_merge(std::uint32_t place) const {
    const auto joint = cells_[after(place)].edge;
    if (joint == Edge::word) return false;
    return cells_[place].edge >= (joint == Edge::byte ? Edge::mark : Edge::letter) &&
           cells_[after(after(place))].edge >= joint;
  }

  void note(std::uint32_t place) {
    if (may_merge(place)) places_.push_back(place);
  }

  std::pair<Token, Token> tokens_at(std::uint32_t place) const {
    return {cells_[place].token, cells_[after(place)].token};
  }

  void add_noted_pairs() {
    const auto noted = std::span(places_).subspan(sorted_);
    std::ranges::sort(noted, {}, [&](std::uint32_t place) { return std::pair(tokens_at(place), place); });
    while (sorted_ < places_.size()) {
      const auto tokens = tokens_at(places_[sorted_]);
      Pair pair{.left = tokens.first, .right = tokens.second, .first = sorted_};
      for (; sorted_ < places_.size() && tokens_at(places_[sorted_]) == tokens; ++sorted_) {
        pair.count += counts_[cells_[places_[sorted_]].word];
      }
      pair.places = sorted_ - pair.first;
      offer(pair);
    }
  }

  void offer(const Pair& pair) {
    if (pair.count < 2) return;
    if (pairs_.size() == limits::trained_pairs) {
      std::ranges::sort(pairs_, [](const Pair& a, const Pair& b) { return worse(b, a); });  // which is also a heap
      pairs_.resize(pairs_.size() / 2);
    }
    pairs_.push_back(pair);
    std::ranges::push_heap(pairs_, worse);
  }

  bool is_at(const Pair& pair, std::uint32_t place) const {
    return cells_[place].token == pair.left && cells_[after(place)].token == pair.right;
  }

  Pair counted_again(Pair pair) {
    const auto places = std::span(places_).subspan(pair.first, pair.places);
    pair.count = pair.places = 0;
    for (const auto place : places) {
      if (!is_at(pair, place)) continue;
      places[pair.places++] = place;
      pair.count += counts_[cells_[place].word];
    }
    return pair;
  }

  void apply(const Pair& pair, Token made) {
    const auto places = std::span(places_).subspan(pair.first, pair.places);
    for (const auto place : places) {
      if (!is_at(pair, place)) continue;  // in a run such as "aaa"
      auto& right = cells_[after(place)];
      right.token = -1;
      cells_[place].token = made;
      cells_[place].ahead += right.ahead;
      cells_[after(place)].back = cells_[place].ahead;
    }
    for (const auto place : places) {
      if (cells_[place].token != made) continue;
      const auto before = place - cells_[place].back;
      if (cells_[place].edge != Edge::word && cells_[before].token != made) note(before);
      note(place);
    }
    add_noted_pairs();
  }

  std::vector<std::uint64_t> counts_;  // by word
  std::vector<Cell> cells_;
  std::vector<std::uint32_t> places_;  // never moves, as it has all its room from the start
  std::uint32_t sorted_ = 0;           // how many of them belong to pairs
  std::vector<Pair> pairs_;            // a heap
  StringTable spellings_;              // by token
};

}  // namespace

std::vector<LearntMerge> learn_merges(WordCounts counted, std::size_t most) {
  Learner learner(std::move(counted));
  auto merges = learner.learn(most);
  std::ranges::stable_sort(merges, {}, [](const LearntMerge& merge) { return edge_before(merge.right); });
  return merges;
}

}  // namespace potluck::tokenizing
