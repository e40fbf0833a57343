// The words of a text of any size, counted in bounded memory.
#pragma once

#include "tokenizer/string_table.h"
#include "tokenizer/tokenizer.h"

namespace potluck::tokenizing {

// Exact while the distinct words fit limits::trained_sample_bytes. Past that, rare words are a fair sample, each
// counted for those that it stands for. A word longer than limits::trained_word_bytes counts as several.
struct WordCounts {
  StringTable words;
  std::vector<std::uint64_t> counts;  // by number in the table
};

// The result depends only on the text, not on its parts.
Result<WordCounts> count_words(const TextParts& text);

// Calls `take` with valid UTF-8 in blocks that depend only on the text. It yields how many bytes it has used, and the
// rest starts the next block. It must use at least half, and all of the last.
Result<> for_each_block(const TextParts& text, const std::function<std::size_t(std::string_view, bool last)>& take);

}  // namespace potluck::tokenizing
