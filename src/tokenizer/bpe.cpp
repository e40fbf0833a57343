// Byte-pair encoding: start from characters, and apply the earliest merge that fits until none does.
#include <algorithm>
#include <queue>

#include "tokenizer/characters.h"
#include "tokenizer/limits.h"
#include "tokenizer/word_model.h"

namespace potluck::tokenizing {
namespace {

struct Merge {
  Token left = no_token;
  Token right = no_token;
  Token result = no_token;
  std::uint32_t rank = 0;
};

class MergeTable {
 public:
  explicit MergeTable(std::size_t count = 0) : slots_(std::bit_ceil(2 * count + 1)) {}

  void add(const Merge& merge) { slots_[slot_for(merge.left, merge.right)] = merge; }

  // Its result is `no_token` if there is none.
  const Merge& find(Token left, Token right) const { return slots_[slot_for(left, right)]; }

  bool empty() const { return slots_.size() == 1; }

 private:
  std::size_t slot_for(Token left, Token right) const {
    const auto mask = slots_.size() - 1;
    auto i = keyed_hash(static_cast<std::uint64_t>(left) << 32 | static_cast<std::uint32_t>(right)) & mask;
    while (slots_[i].result != no_token && (slots_[i].left != left || slots_[i].right != right)) i = (i + 1) & mask;
    return i;
  }

  std::vector<Merge> slots_;
};

// Merges in place, in n log n time, and yields how many tokens are left at the front.
std::size_t apply_merges(const MergeTable& merges, std::span<Token> tokens) {
  const auto end = static_cast<std::uint32_t>(tokens.size());
  struct Links {
    std::uint32_t previous, next;  // `end` or more for none
  };
  std::vector<Links> links(end);
  std::vector<std::uint64_t> room;
  room.reserve(end);
  std::priority_queue due(std::greater{}, std::move(room));  // a rank, then a place
  const auto merge_at = [&](std::uint32_t place) {
    const bool paired = place < end && tokens[place] != no_token && links[place].next < end;
    return paired ? merges.find(tokens[place], tokens[links[place].next]) : Merge{};
  };
  const auto consider = [&](std::uint32_t place) {
    const auto merge = merge_at(place);
    if (merge.result != no_token) due.push(std::uint64_t{merge.rank} << 32 | place);
  };
  for (std::uint32_t place = 0; place < end; ++place) {
    links[place] = {place - 1, place + 1};
    consider(place);
  }
  while (!due.empty()) {
    const auto place = static_cast<std::uint32_t>(due.top());
    const auto merge = merge_at(place);
    const bool stale = merge.result == no_token || merge.rank != due.top() >> 32;
    due.pop();
    if (stale) continue;
    auto& [previous, next] = links[place];
    tokens[place] = merge.result;
    tokens[next] = no_token;
    next = links[next].next;
    if (next < end) links[next].previous = place;
    consider(previous);
    consider(place);
  }
  return tokens.size() - std::ranges::remove(tokens, no_token).size();
}

// Either "a b" or ["a", "b"].
Result<std::pair<std::string_view, std::string_view>> read_pair(const Node& node) {
  if (node.is_list() && node.size() == 2) {
    const auto left = TRY(node.at(0).text());
    return std::pair(left, TRY(node.at(1).text()));
  }
  const auto line = TRY(node.text());
  if (std::ranges::count(line, ' ') != 1) return node.broken(format_text("has `{}`, which is no pair", shown(line)));
  return std::pair(line.substr(0, line.find(' ')), line.substr(line.find(' ') + 1));
}

class Bpe final : public WordModel {
 public:
  explicit Bpe(const Vocabulary& vocabulary) : vocabulary_(vocabulary) {
    for (char32_t c = 0; c < 0x1000; ++c) common_.push_back(vocabulary.find(to_utf8(c)).value_or(no_token));
  }

  Result<> read(const Node& node) {
    if (!node["dropout"].absent() && TRY(node["dropout"].number()) != 0) {
      return node.unsupported("BPE setting", "dropout");
    }
    prefix_ = TRY(node["continuing_subword_prefix"].text_or(""));
    suffix_ = TRY(node["end_of_word_suffix"].text_or(""));
    if (prefix_.size() + suffix_.size() > limits::token_affix_bytes) {
      return node.broken(format_text("has a prefix and suffix of more than {} bytes", limits::token_affix_bytes));
    }
    if (!node["unk_token"].absent()) unknown_ = TRY(vocabulary_.named_by(node["unk_token"]));
    fuse_unknown_ = TRY(node["fuse_unk"].flag_or(false));
    whole_words_ = TRY(node["ignore_merges"].flag_or(false));
    falls_back_ = TRY(node["byte_fallback"].flag_or(false));
    fallback_ = TRY(ByteFallback::read(node, vocabulary_));
    return read_merges(node["merges"]);
  }

  void encode(std::string_view word, Output& output) const override {
    auto& tokens = output.tokens;
    if (const auto whole = whole_words_ ? vocabulary_.find(word) : std::nullopt) return tokens.push_back(*whole);
    const auto first = tokens.size();
    add_characters(word, output);
    if (merges_.empty() || tokens.size() < first + 2) return;
    tokens.resize(first + apply_merges(merges_, std::span(tokens).subspan(first)));
  }

  std::optional<Token> unknown() const override { return unknown_; }

  bool is_alphabet() const override {
    return merges_.empty() && prefix_.empty() && suffix_.empty() && !unknown_ && !whole_words_ && !falls_back_;
  }

 private:
  Result<> read_merges(const Node& list) {
    merges_ = MergeTable(list.size());
    std::uint32_t rank = 0;
    std::string joined;
    return list.for_each_item([&](const Node& item) -> Result<> {
      if (item.is_text() && TRY(item.text()).starts_with("#version")) return {};
      const auto pair = TRY(read_pair(item));
      joined.assign(pair.first).append(pair.second.substr(std::min(prefix_.size(), pair.second.size())));
      const auto left = vocabulary_.find(pair.first);
      const auto right = vocabulary_.find(pair.second);
      const auto result = vocabulary_.find(joined);
      if (!left || !right || !result) {
        return list.broken(format_text("does not match the vocabulary, which lacks a token for merge {}, `{} {}`",
                                       rank + 1, shown(pair.first), shown(pair.second)));
      }
      merges_.add({*left, *right, *result, rank++});
      return {};
    });
  }

  std::string with_affixes(std::string_view character, bool first, bool last) const {
    return format_text("{}{}{}", first ? "" : prefix_, character, last ? suffix_ : "");
  }

  void add_characters(std::string_view word, Output& output) const {
    const bool plain = prefix_.empty() && suffix_.empty();
    Token waiting = no_token;  // the unknown token, held back so that a run of them can fuse
    const auto release = [&] {
      if (waiting != no_token) output.tokens.push_back(std::exchange(waiting, no_token));
    };
    std::string affixed;
    for (auto rest = word; !rest.empty();) {
      const auto start = word.size() - rest.size();
      const auto c = next_character(rest);
      const auto character = word.substr(start, word.size() - rest.size() - start);
      if (!plain) affixed = with_affixes(character, start == 0, rest.empty());
      const auto spelling = plain ? character : affixed;
      const auto token = plain && c < common_.size() ? common_[c] : vocabulary_.find(spelling).value_or(no_token);
      if (token != no_token) {
        release();
        output.tokens.push_back(token);
      } else if (!fallback_.append(spelling, output.tokens)) {
        if (!fuse_unknown_) release();
        if (!unknown_) output.drop(character);
        waiting = unknown_.value_or(no_token);
      }
    }
    release();
  }

  const Vocabulary& vocabulary_;
  Tokens common_;  // by character
  MergeTable merges_;
  std::string prefix_;
  std::string suffix_;
  std::optional<Token> unknown_;
  ByteFallback fallback_;
  bool falls_back_ = false;
  bool fuse_unknown_ = false;
  bool whole_words_ = false;
};

}  // namespace

Result<std::unique_ptr<WordModel>> read_bpe(const Node& node, const Vocabulary& vocabulary) {
  auto model = std::make_unique<Bpe>(vocabulary);
  TRY(model->read(node));
  return model;
}

}  // namespace potluck::tokenizing
