// A tokenizer's folder. An input is a text to encode, and then each of `tokenizer_files`. An empty one is absent.
#include "inputs.h"
#include "tokenizer/tokenizer.h"

namespace potluck::fuzz {
namespace {

constexpr std::array tokenizer_files{"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "vocab.json",
                                     "merges.txt",     "added_tokens.json",     "chat_template.jinja"};

void check_tokens(const Tokenizer& tokenizer, const Tokenizer& again, std::string_view text, const Tokens& tokens) {
  const auto framed = tokenizer.framed(tokens);
  require(std::ranges::all_of(framed, [&](Token id) { return id >= 0 && std::cmp_less(id, tokenizer.vocabulary()); }),
          "tokens are within the vocabulary");
  require(again.framed(required(again.encode(text, "the text"), "its copy takes the text")) == framed,
          "its copy gives the same tokens");
  require(again.decode(framed) == tokenizer.decode(framed), "its copy gives the same text");
  const auto cut = tokenizer.cut(text);
  require(cut <= text.size() && (cut > 0 || text.empty()), "a cut is within its text");
}

Result<> read_tokenizer(ByteView input) {
  const auto folder = fresh_folder();
  const auto text = take_part(input);
  for (const auto* name : tokenizer_files) {
    if (const auto file = take_part(input); !file.empty()) written(folder / name, file);
  }
  const auto tokenizer = TRY(Tokenizer::open(folder));
  const auto again =
      required(Tokenizer::from_json(tokenizer.json(), tokenizer.config(), "the copy"), "what is written back parses");
  require(again.vocabulary() == tokenizer.vocabulary() && again.specials().eos == tokenizer.specials().eos &&
              again.chat_template() == tokenizer.chat_template(),
          "it parses to the same");
  check_tokens(tokenizer, again, text, TRY(tokenizer.encode(text, "the text")));
  return {};
}

// Potluck writes only BPE, so the other models and their stages are spelt out.
constexpr std::string_view wordpiece_json = R"({
  "normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "lowercase": true},
  "pre_tokenizer": {"type": "BertPreTokenizer"},
  "post_processor": {"type": "TemplateProcessing", "special_tokens": {"<s>": {"ids": [6]}},
    "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}]},
  "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true},
  "added_tokens": [{"id": 6, "content": "<s>", "special": true, "lstrip": true, "rstrip": true, "single_word": false}],
  "model": {"type": "WordPiece", "unk_token": "?", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100,
    "vocab": {"?": 0, "a": 1, "b": 2, "##a": 3, "##b": 4, "ab": 5}}})";

constexpr std::string_view unigram_json = R"({
  "normalizer": {"type": "Sequence", "normalizers": [{"type": "Nmt"}, {"type": "NFKD"}, {"type": "StripAccents"},
    {"type": "Precompiled", "precompiled_charsmap": "DAAAAACAAQBhDQAAAAAAgGIA"}, {"type": "Lowercase"},
    {"type": "Strip", "strip_left": true, "strip_right": true},
    {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "}]},
  "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "WhitespaceSplit"},
    {"type": "Digits", "individual_digits": true}, {"type": "Punctuation", "behavior": "Contiguous"},
    {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": true}]},
  "decoder": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"},
  "added_tokens": [{"id": 6, "content": "B A", "normalized": true, "single_word": true}],
  "model": {"type": "Unigram", "unk_id": 0,
    "vocab": [["<unk>", 0], ["▁", -3], ["a", -2], ["b", -2], ["▁a", -2.5], ["ab", -3]]}})";

constexpr std::string_view fallback_json = R"json({
  "normalizer": {"type": "Sequence", "normalizers": [{"type": "NFC"}, {"type": "Prepend", "prepend": "▁"},
    {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]},
  "pre_tokenizer": {"type": "Split", "behavior": "MergedWithNext", "invert": false,
    "pattern": {"Regex": "(?i:'s|'t)|[^\\r\\n\\p{L}]?\\p{L}+|\\p{N}{1,3}|\\s+(?!\\S)"}},
  "post_processor": {"type": "RobertaProcessing", "cls": ["a", 2], "sep": ["b", 3]},
  "decoder": {"type": "Sequence", "decoders": [{"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
    {"type": "ByteFallback"}, {"type": "BPEDecoder", "suffix": "b"}, {"type": "Fuse"},
    {"type": "Strip", "content": " ", "start": 1, "stop": 1}]},
  "model": {"type": "BPE", "unk_token": "<unk>", "fuse_unk": true, "byte_fallback": true, "ignore_merges": false,
    "vocab": {"<unk>": 0, "▁": 1, "a": 2, "b": 3, "ab": 4, "▁ab": 5, "<0xC3>": 6, "<0xA9>": 7},
    "merges": [["a", "b"], ["▁", "ab"]]}})json";

Seeds tokenizer_seeds() {
  constexpr std::string_view text = "ab abba  B A's é, 12 中 <s>\n";
  const TextParts parts = [&](const auto& take) { return take(text); };
  const auto seed_of = [&](const Result<Tokenizer>& made) {
    const auto tokenizer = required(made, "a seed is made");
    return joined({text, tokenizer.json(), tokenizer.config()});
  };
  return {seed_of(Tokenizer::of_characters(parts, Specials::masked)),
          seed_of(Tokenizer::train(parts, 260, Specials::chat)),
          joined({text, wordpiece_json, R"({"eos_token": "<s>", "model_max_length": 512})"}),
          joined({text, unigram_json, R"({"chat_template": [{"name": "default", "template": "a"}]})"}),
          joined({text, fallback_json, R"({"added_tokens_decoder": {"8": {"content": "<s>", "special": true}}})"}),
          joined({"ab<p>", "", R"({"add_prefix_space": false})", R"({"pad_token": {"content": "<p>"}})",
                  R"({"a": 0, "b": 1, "ab": 2, "<|endoftext|>": 3})", "#version: 0.2\na b\n", R"({"<p>": 4})", "a"})};
}

}  // namespace

const Parser tokenizer_parser{"tokenizers", read_tokenizer, tokenizer_seeds};

}  // namespace potluck::fuzz
