// Learns a byte-pair encoding from counted words.
#pragma once

#include "tokenizer/word_counts.h"

namespace potluck::tokenizing {

struct LearntMerge {
  std::string left;  // bytes
  std::string right;
};

// At most `most` merges, in the order in which to apply them: those that make characters from bytes, those that put
// marks on letters, and those that join whole letters. So no token takes a letter away from marks that it could keep.
std::vector<LearntMerge> learn_merges(WordCounts counted, std::size_t most);

}  // namespace potluck::tokenizing
