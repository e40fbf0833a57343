// The tokenizers that Potluck makes. Each is written as JSON and read back, so it is just what others will load.
#include "base/log.h"
#include "base/wording.h"
#include "tokenizer/bpe_file.h"
#include "tokenizer/characters.h"
#include "tokenizer/learn_merges.h"
#include "tokenizer/limits.h"

namespace potluck::tokenizing {
namespace {

std::vector<std::string> spellings_of(Specials specials) {
  if (specials == Specials::end) return {"<|endoftext|>"};
  if (specials == Specials::chat) return {"<|endoftext|>", "<|im_start|>", "<|im_end|>"};
  if (specials == Specials::masked) return {"<pad>", "[CLS]", "[SEP]", "[MASK]"};
  return {};
}

std::vector<std::string> all_bytes() {
  std::vector<std::string> spellings(256);
  for (int byte = 0; byte < 256; ++byte) spellings[byte] = visible_byte(static_cast<std::uint8_t>(byte));
  return spellings;
}

// The special tokens follow the others.
Result<Tokenizer> make_from_bpe(BpeFile file, const std::vector<std::string>& spellings, Specials specials) {
  Token id = 0;
  for (const auto& spelling : spellings) {
    file.vocabulary += format_text("{}\n{}: {}", id == 0 ? "{" : ",", json_string(spelling), id);
    ++id;
  }
  file.vocabulary += "}";
  for (const auto& spelling : spellings_of(specials)) file.added.emplace_back(spelling, id++, true);
  if (specials == Specials::masked) {
    file.post_processor = format_text(R"({{"type": "BertProcessing", "cls": ["[CLS]", {}], "sep": ["[SEP]", {}]}})",
                                      file.added[1].id, file.added[2].id);
  }
  const auto* config = specials == Specials::chat ? R"({"eos_token": "<|im_end|>"})" : "";
  return Tokenizer::from_json(file.json(), config, "the tokenizer");
}

}  // namespace
}  // namespace potluck::tokenizing

namespace potluck {

using namespace tokenizing;

Tokenizer Tokenizer::of_bytes(Specials specials) {
  auto tokenizer = make_from_bpe({.words = Words::bytes}, all_bytes(), specials);
  INVARIANT(tokenizer.has_value(), "{}", tokenizer.error().message);
  return *std::move(tokenizer);
}

Result<Tokenizer> Tokenizer::of_characters(const TextParts& text, Specials specials) {
  std::vector<std::uint8_t> seen(0x110000);
  TRY(for_each_block(text, [&](std::string_view block, bool /*last*/) {
    for (auto rest = block; !rest.empty();) seen[next_character(rest)] = 1;
    return block.size();
  }));
  std::vector<std::string> spellings;
  for (char32_t c = 0; c < seen.size(); ++c) {
    if (seen[c] != 0) spellings.push_back(to_utf8(c));
  }
  if (spellings.empty()) return fail(Cause::input, "the training text is empty. Give a file with some text in it.");
  return make_from_bpe({.words = Words::characters}, spellings, specials);
}

Result<Tokenizer> Tokenizer::train(const TextParts& text, std::uint32_t vocabulary, Specials specials) {
  auto spellings = all_bytes();
  const auto least = spellings.size() + spellings_of(specials).size();
  if (vocabulary < least || vocabulary > limits::vocabulary) {
    return fail(Cause::input, "a trained tokenizer's vocabulary must be from {} to {}, not {}.", least,
                say_count(limits::vocabulary), say_count(vocabulary));
  }
  BpeFile file{.words = Words::trained};
  for (const auto& [left, right] : learn_merges(TRY(count_words(text)), vocabulary - least)) {
    spellings.push_back(as_visible(left + right));
    file.merges.push_back(as_visible(left) + " " + as_visible(right));
  }
  if (least + file.merges.size() < vocabulary) {
    log_info(format_text("The text repeats enough for {}, not the {} asked for.",
                         say_count(least + file.merges.size(), "token"), say_count(vocabulary)));
  }
  return make_from_bpe(std::move(file), spellings, specials);
}

}  // namespace potluck
