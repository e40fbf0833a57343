#include "tokenizer/pre_tokenizer.h"

#include <algorithm>
#include <array>

#include "tokenizer/characters.h"

namespace potluck::tokenizing {
namespace {

using Next = PreTokenizer::Next;

// What becomes of a delimiter.
enum class Behavior { isolated, removed, with_previous, with_next, contiguous };

Result<Behavior> read_behavior(const Node& node) {
  constexpr auto names =
      std::to_array<std::string_view>({"Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"});
  const auto name = TRY(node.text_or(names.front()));
  const auto index = std::ranges::find(names, name) - names.begin();
  if (index == std::ssize(names)) return node.unsupported("way of splitting", name);
  return static_cast<Behavior>(index);
}

// Is told of delimiters and what lies between them, in order, and makes pieces of them.
class PieceMaker {
 public:
  PieceMaker(std::string_view text, Place place, Behavior behavior, const Next& next)
      : text_(text), place_(place), behavior_(behavior), next_(next) {}

  void extend_to(std::size_t end, bool delimiter) {
    if (!joins(delimiter)) finish_piece();
    piece_.end = end;
    after_delimiter_ = delimiter;
  }

  void finish_piece() {
    if (piece_.end > piece_.begin && (behavior_ != Behavior::removed || !after_delimiter_)) {
      next_(text_.substr(piece_.begin, piece_.end - piece_.begin), piece_.begin == 0 ? place_ : Place::within);
    }
    piece_.begin = piece_.end;
  }

  std::size_t end() const { return piece_.end; }

 private:
  bool joins(bool delimiter) const {
    if (behavior_ == Behavior::with_previous) return delimiter && !after_delimiter_;
    if (behavior_ == Behavior::with_next) return !delimiter && after_delimiter_;
    return behavior_ == Behavior::contiguous && delimiter == after_delimiter_;
  }

  std::string_view text_;
  Place place_;
  Behavior behavior_;
  const Next& next_;
  Span piece_;
  bool after_delimiter_ = false;
};

// With `invert`, the delimiters are what lies between the matches.
PreTokenizer::Step splitting(Pattern pattern, Behavior behavior, bool invert = false) {
  return [pattern = std::move(pattern), behavior, invert](std::string_view text, Place place, const Next& next) {
    PieceMaker pieces(text, place, behavior, next);
    Matches matches(pattern, text, next.matcher());
    for (auto match = matches.next(); match; match = matches.next()) {
      if (match->begin > pieces.end()) pieces.extend_to(match->begin, invert);
      pieces.extend_to(match->end, !invert);
    }
    if (text.size() > pieces.end()) pieces.extend_to(text.size(), invert);
    pieces.finish_piece();
  };
}

PreTokenizer::Step marking(Metaspace metaspace) {
  return [metaspace = std::move(metaspace)](std::string_view text, Place place, const Next& next) {
    const auto& [marker, prepend] = metaspace;
    const bool wanted =
        prepend == Prepend::always ? place != Place::resumed : prepend == Prepend::first && place == Place::start;
    std::string marked = wanted && !text.starts_with(' ') && !text.starts_with(marker) ? marker : "";
    for (const char c : text) {
      if (c == ' ') {
        marked += marker;
      } else {
        marked += c;
      }
    }
    next(marked, place);
  };
}

void add_prefix_space(std::string_view text, Place place, const Next& next) {
  if (text.starts_with(' ') || place == Place::resumed) return next(text, place);
  next(std::string(" ").append(text), place);
}

void make_visible(std::string_view text, Place place, const Next& next) { next(as_visible(text), place); }

Result<PreTokenizer::Step> read_splitting(const Node& node, std::string_view type) {
  if (type == "Split") {
    auto pattern = TRY(Pattern::read(node["pattern"]));
    const auto behavior = TRY(read_behavior(node["behavior"]));
    return splitting(std::move(pattern), behavior, TRY(node["invert"].flag_or(false)));
  }
  if (type == "Whitespace") {
    constexpr std::string_view words = R"([\w\x{200C}\x{200D}]+|[^\w\x{200C}\x{200D}\s]+)";
    return splitting(Pattern::trusted(words), Behavior::removed, true);
  }
  if (type == "Digits") {
    const bool apart = TRY(node["individual_digits"].flag_or(false));
    return splitting(Pattern(is_numeric), apart ? Behavior::isolated : Behavior::contiguous);
  }
  if (type == "WhitespaceSplit") return splitting(Pattern(is_space), Behavior::removed);
  if (type == "Punctuation") return splitting(Pattern(is_punctuation), TRY(read_behavior(node["behavior"])));
  return node.unsupported("pre-tokenizer", type);
}

}  // namespace

Result<Metaspace> Metaspace::read(const Node& node) {
  Metaspace metaspace{.marker = std::string(TRY(node["replacement"].text()))};
  if (count_characters(metaspace.marker) != 1) return node["replacement"].broken("is not one character");
  const auto scheme = TRY(node["prepend_scheme"].text_or("always"));
  if (scheme != "always" && scheme != "first" && scheme != "never") return node.unsupported("prepend scheme", scheme);
  if (scheme == "first") metaspace.prepend = Prepend::first;
  if (!TRY(node["add_prefix_space"].flag_or(true)) || scheme == "never") metaspace.prepend = Prepend::never;
  return metaspace;
}

void PreTokenizer::Next::operator()(std::string_view piece, Place place) const {
  if (piece.empty()) return;
  if (step_ == owner_.steps_.size()) return take_(piece);
  owner_.steps_[step_](piece, place, Next(owner_, step_ + 1, matcher_, take_));
}

Result<> PreTokenizer::add_byte_level(const Node& node) {
  if (TRY(node["add_prefix_space"].flag_or(true))) steps_.emplace_back(add_prefix_space);
  if (TRY(node["use_regex"].flag_or(true)))
    steps_.push_back(splitting(Pattern::trusted(gpt2_words), Behavior::isolated));
  leaves_bytes_ = true;
  return {};
}

Result<> PreTokenizer::add_metaspace(const Node& node) {
  const auto metaspace = TRY(Metaspace::read(node));
  treats_start_apart_ = metaspace.prepend == Prepend::first;
  steps_.push_back(marking(metaspace));
  if (TRY(node["split"].flag_or(true))) steps_.push_back(splitting(Pattern(metaspace.marker), Behavior::with_next));
  return {};
}

Result<> PreTokenizer::add(const Node& node, std::string_view type) {
  if (std::exchange(leaves_bytes_, false)) steps_.emplace_back(make_visible);
  if (type == "ByteLevel") return add_byte_level(node);
  if (type == "Metaspace") return add_metaspace(node);
  if (type == "BertPreTokenizer") {
    steps_.push_back(splitting(Pattern(is_space), Behavior::removed));
    steps_.push_back(splitting(Pattern(is_punctuation), Behavior::isolated));
  } else {
    steps_.push_back(TRY(read_splitting(node, type)));
  }
  return {};
}

Result<PreTokenizer> PreTokenizer::read(const Node& node) {
  PreTokenizer pre_tokenizer;
  std::vector<std::string_view> seen;
  for (const auto& step : TRY(node.steps("pretokenizers"))) {
    const auto type = TRY(step["type"].text());
    // Each of these can double a text's size.
    if ((type == "ByteLevel" || type == "Metaspace") && std::ranges::contains(seen, type)) {
      return node.unsupported("repeated pre-tokenizer", type);
    }
    seen.push_back(type);
    TRY(pre_tokenizer.add(step, type));
  }
  return pre_tokenizer;
}

}  // namespace potluck::tokenizing
