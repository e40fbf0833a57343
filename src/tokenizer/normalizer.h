// The first stage: text to text.
#pragma once

#include "tokenizer/pattern.h"

namespace potluck::tokenizing {

// Where a piece of text begins.
enum class Place {
  start,    // of the whole text
  within,   // after an added token, or after another piece
  resumed,  // at a cut, so it is the rest of a piece that has already had what a piece gets at its start
};

class Normalizer {
 public:
  struct Context {
    Place place;
    std::size_t max_bytes;
    Matcher& matcher;
  };

  // Yields nothing rather than much more than `max_bytes`.
  using Step = std::function<std::optional<std::string>(std::string_view, const Context&)>;

  static Result<Normalizer> read(const Node& node);

  bool empty() const { return steps_.empty(); }

  // Nothing if the text grows past limits::normalizer_growth.
  std::optional<std::string> apply(std::string_view valid_text, Place place, Matcher& matcher) const;

 private:
  std::vector<Step> steps_;
};

}  // namespace potluck::tokenizing
