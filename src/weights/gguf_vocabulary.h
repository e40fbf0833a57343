// A tokenizer as one of the two kinds that llama.cpp has for text generation.
#pragma once

#include "weights/config.h"
#include "weights/gguf_file.h"

namespace potluck {

// Refuses by name a tokenizer that llama.cpp would run differently. Yields how many tokens it listed: `rows`, or one
// more if it had to make up a token to end on.
Result<std::uint32_t> add_vocabulary(GgufKeys& keys, const Tokenizer& tokenizer, const TextMarks& marks,
                                     std::uint32_t rows);

}  // namespace potluck
