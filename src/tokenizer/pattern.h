// What a tokenizer looks for in text: a string, a class of characters or a regular expression.
#pragma once

#include <memory>
#include <optional>

#include "tokenizer/json_node.h"

namespace potluck::tokenizing {

struct Span {
  std::size_t begin = 0;
  std::size_t end = 0;
};

// One thread's memory for regular expressions, and the count of the steps that it will still give to strangers' ones.
class Matcher {
 public:
  Matcher();
  Matcher(const Matcher&) = delete;
  Matcher& operator=(const Matcher&) = delete;
  ~Matcher();

  // Whether a search has run past its limits since the last call. Until this call, such a matcher finds nothing.
  bool take_failure();

 private:
  friend class Pattern;
  friend class Matches;
  struct State;
  std::unique_ptr<State> state_;
};

class Pattern {
 public:
  Pattern() = default;
  explicit Pattern(std::string literal) : literal_(std::move(literal)) {}

  // Each character of the class is a match of its own.
  explicit Pattern(bool (*in_class)(char32_t)) : in_class_(in_class) {}

  // An expression of Potluck's own, known to take linear time.
  static Pattern trusted(std::string_view expression);

  // {"String": ...} or {"Regex": ...}.
  static Result<Pattern> read(const Node& node);

  bool is_expression() const { return code_ != nullptr; }

 private:
  friend class Matches;
  struct Code;

  static Result<Pattern> compile(std::string_view expression, bool metered);
  std::optional<Span> find(std::string_view text, std::size_t from, Matcher& matcher) const;

  std::string literal_;
  bool (*in_class_)(char32_t) = nullptr;
  std::shared_ptr<const Code> code_;
};

// A pattern's matches, from left to right. For an expression, `text` must be valid UTF-8.
class Matches {
 public:
  Matches(const Pattern& pattern, std::string_view text, Matcher& matcher);
  std::optional<Span> next();

 private:
  const Pattern& pattern_;
  std::string_view text_;
  Matcher& matcher_;
  std::size_t from_ = 0;
  bool matched_ = false;
};

// Nothing if the result would be longer than `max_bytes`.
std::optional<std::string> replaced(std::string_view text, const Pattern& pattern, std::string_view content,
                                    std::size_t max_bytes, Matcher& matcher);

// The library reads expressions with Oniguruma. This spells one for PCRE2, or fails with the part that it cannot.
Result<std::string> in_pcre_syntax(std::string_view expression);

// How GPT-2 splits text into words.
inline constexpr std::string_view gpt2_words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

// How a trained tokenizer does. This is llama.cpp's `qwen35` (for tokenizer.ggml.pre), except that a word goes on
// through a zero-width joiner or non-joiner, so the two agree on every word that has neither.
inline constexpr std::string_view trained_words = R"((?:'[sS]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])|)"
                                                  R"([^\r\n\p{L}\p{N}]?[\p{L}\p{M}][\p{L}\p{M}\x{200C}\x{200D}]*|)"
                                                  R"(\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

}  // namespace potluck::tokenizing
