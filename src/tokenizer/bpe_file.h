// Writes a tokenizer.json, for a tokenizer that Potluck makes and for GPT-2's vocabulary files.
#pragma once

#include "tokenizer/added_tokens.h"

namespace potluck::tokenizing {

enum class Words {
  characters,  // not split
  bytes,       // not split
  gpt2,
  trained,
};

struct BpeFile {
  Words words = Words::bytes;
  std::string vocabulary;           // a JSON object
  std::vector<std::string> merges;  // each "left right"
  std::vector<AddedToken> added;
  bool prefix_space = false;
  std::string post_processor = "null";

  std::string json() const;
};

}  // namespace potluck::tokenizing
