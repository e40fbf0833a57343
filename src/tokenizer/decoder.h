// Tokens' spellings back to text.
#pragma once

#include "tokenizer/pattern.h"

namespace potluck::tokenizing {

class Decoder {
 public:
  using Pieces = std::vector<std::string>;

  // It may make the pieces no larger in all than the second argument, and leaves as it is one that would.
  using Step = std::function<void(Pieces&, std::size_t)>;

  static Result<Decoder> read(const Node& node);

  // Where the library would write U+FFFD for part of a character, this keeps the bytes.
  std::string decode(Pieces spellings) const;

 private:
  std::vector<Step> steps_;
};

}  // namespace potluck::tokenizing
