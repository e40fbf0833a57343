#include "weights/gguf_vocabulary.h"

#include <set>
#include <unordered_map>

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "tokenizer/characters.h"
#include "tokenizer/pattern.h"
#include "weights/model_files.h"

namespace potluck {
namespace {

// The numbers are part of the format.
enum TokenType : std::int32_t {
  normal_token = 1,
  unknown_token = 2,
  control_token = 3,
  user_token = 4,
  unused_token = 5,
  byte_token = 6
};

// llama.cpp takes no pattern from a file, only the name of one that it has.
struct KnownSplit {
  std::string_view name;
  std::string_view pattern;
  bool whole_words = false;  // whether a word that is a token skips the merges
};

constexpr std::string_view llama3_pattern = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
                                            R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr auto known_splits = std::to_array<KnownSplit>({
    {"gpt-2", tokenizing::gpt2_words},
    {"qwen35", tokenizing::trained_words},
    {"llama-bpe", llama3_pattern, true},
    {"smaug-bpe", llama3_pattern},
    {"qwen2", R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
              R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)"},
    {"qwen35", R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N})"
               R"(| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)"},
});

// Where no merge joins two characters any split will do, and with this one llama.cpp does not tidy spaces.
constexpr std::string_view any_split = "smollm";

constexpr std::string_view space_mark = "▁";

struct GgufVocabulary {
  std::vector<std::string> tokens;
  std::vector<std::int32_t> types;
  std::vector<std::pair<std::string, std::string>> merges;
};

std::unexpected<Error> refuse_tokenizer(std::string_view part) {
  return fail(Cause::input, "llama.cpp has nothing that matches this tokenizer's {}. Use `--format safetensors`.",
              part);
}

const Json& member(const Json& object, const char* key) {
  static const Json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

bool has_type(const Json& step, const char* type) { return member(step, "type") == type; }

// The steps of a normalizer or pre-tokenizer, which may be a sequence of them.
std::vector<Json> steps_of(const Json& part, const char* list) {
  if (has_type(part, "Sequence")) return {member(part, list).begin(), member(part, list).end()};
  return part.is_null() ? std::vector<Json>() : std::vector<Json>(1, part);
}

GgufVocabulary list_tokens(const Tokenizer& tokenizer, const Json& json, std::uint32_t rows) {
  GgufVocabulary vocabulary;
  for (Token token = 0; std::cmp_less(token, rows); ++token) {
    auto spelling = std::cmp_less(token, tokenizer.vocabulary()) ? tokenizer.spelling(token) : "";
    vocabulary.types.push_back(spelling.empty() ? unused_token : normal_token);
    vocabulary.tokens.push_back(spelling.empty() ? format_text("[PAD{}]", token) : std::move(spelling));
  }
  for (const auto& added : member(json, "added_tokens")) {
    const auto token =
        member(added, "content").is_string() ? tokenizer.find(added["content"].get<std::string>()) : std::nullopt;
    if (token)
      vocabulary.types.at(static_cast<std::size_t>(*token)) = tokenizer.is_special(*token) ? control_token : user_token;
  }
  for (const auto& merge : member(member(json, "model"), "merges")) {
    if (merge.is_string()) {
      const auto& pair = merge.get_ref<const std::string&>();
      vocabulary.merges.emplace_back(pair.substr(0, pair.find(' ')), pair.substr(pair.find(' ') + 1));
    } else if (merge.is_array() && merge.size() == 2 && merge[0].is_string() && merge[1].is_string()) {
      vocabulary.merges.emplace_back(merge[0], merge[1]);
    }
  }
  return vocabulary;
}

// Each character is spelt in GPT-2's alphabet, with merges that join its bytes. No merge can reach across two of them.
void respell_characters(GgufVocabulary& vocabulary) {
  std::set<std::pair<std::string, std::string>> merges;
  for (std::size_t i = 0; i < vocabulary.tokens.size(); ++i) {
    if (vocabulary.types[i] != normal_token) continue;
    std::string spelling;
    for (const auto byte : bytes_of(vocabulary.tokens[i])) {
      if (!spelling.empty()) merges.emplace(spelling, tokenizing::visible_byte(byte));
      spelling += tokenizing::visible_byte(byte);
    }
    vocabulary.tokens[i] = spelling;
  }
  vocabulary.merges.assign(merges.begin(), merges.end());
}

Result<std::string_view> name_split(const std::vector<Json>& steps, bool whole_words, bool merges) {
  const auto& bytes = steps.back();
  if (member(bytes, "add_prefix_space") == true) return refuse_tokenizer("pre-tokenizer, which has add_prefix_space");
  if (!merges && !whole_words) return any_split;
  const bool own_pattern = member(bytes, "use_regex") != false;
  const auto& first = steps.front();
  if (steps.size() == 1 && own_pattern && !whole_words) return "gpt-2";
  if (steps.size() == 2 && own_pattern && !whole_words && has_type(first, "Digits") &&
      member(first, "individual_digits") == true) {
    return "smollm";
  }
  const bool splits =
      steps.size() == 2 && !own_pattern && has_type(first, "Split") && member(first, "behavior") == "Isolated";
  for (const auto& known : known_splits) {
    if (splits && known.whole_words == whole_words && member(member(first, "pattern"), "Regex") == known.pattern)
      return known.name;
  }
  return refuse_tokenizer("pre-tokenizer, " + shown(print_json(first)));
}

// A tokenizer that Potluck trained splits as `qwen35` does, but for these two.
void warn_of_joiners(const Tokenizer& tokenizer) {
  for (Token token = 0; std::cmp_less(token, tokenizer.vocabulary()); ++token) {
    const auto text = tokenizer.decode(std::span(&token, 1));
    if (!text.contains("\u200C") && !text.contains("\u200D")) continue;
    return log_warning(
        "llama.cpp ends a word at a zero-width joiner or non-joiner, so it gives such words other tokens");
  }
}

void add_byte_level(GgufKeys& keys, const GgufVocabulary& vocabulary, std::string_view split) {
  keys.add_text("tokenizer.ggml.model", "gpt2");
  keys.add_text("tokenizer.ggml.pre", split);
  std::vector<std::string> merges;
  merges.reserve(vocabulary.merges.size());
  for (const auto& [left, right] : vocabulary.merges) merges.push_back(format_text("{} {}", left, right));
  keys.add_list("tokenizer.ggml.merges", merges);
}

// Yields whether the text gains a space at its start.
Result<bool> check_space_marks(const std::vector<Json>& steps) {
  bool marks_spaces = false;
  bool prefix = false;
  for (const auto& step : steps) {
    if (has_type(step, "Prepend") && member(step, "prepend") == space_mark) {
      prefix = true;
    } else if (has_type(step, "Replace") && member(member(step, "pattern"), "String") == " " &&
               member(step, "content") == space_mark) {
      marks_spaces = true;
    } else if (has_type(step, "Metaspace") && member(step, "replacement") == space_mark) {
      marks_spaces = true;
      prefix = prefix || (member(step, "prepend_scheme") != "never" && member(step, "add_prefix_space") != false);
    } else {
      return refuse_tokenizer("step " + shown(print_json(step)));
    }
  }
  if (!marks_spaces) return refuse_tokenizer("BPE, which is neither on bytes nor SentencePiece's");
  return prefix;
}

// llama.cpp joins first the pair whose token has the highest score, so scores stand for the merges' ranks.
Result<> add_sentencepiece(GgufKeys& keys, GgufVocabulary& vocabulary, const Tokenizer& tokenizer, bool prefix) {
  for (unsigned byte = 0; byte < 256; ++byte) {
    const auto token = tokenizer.find(format_text("<0x{:02X}>", byte));
    if (!token) return refuse_tokenizer(format_text("byte fallback, which lacks <0x{:02X}>", byte));
    vocabulary.types.at(static_cast<std::size_t>(*token)) = byte_token;
  }
  if (const auto token = tokenizer.specials().unk)
    vocabulary.types.at(static_cast<std::size_t>(*token)) = unknown_token;
  std::unordered_map<std::string, std::size_t> ranks;
  for (const auto& [left, right] : vocabulary.merges) ranks.emplace(left + right, ranks.size());
  std::vector<float> scores;
  for (const auto& token : vocabulary.tokens) {
    const auto found = ranks.find(token);
    scores.push_back(-static_cast<float>(found == ranks.end() ? ranks.size() : found->second));
  }
  keys.add_text("tokenizer.ggml.model", "llama");
  keys.add_text("tokenizer.ggml.pre", "default");
  keys.add_list("tokenizer.ggml.scores", scores);
  keys.add_flag("tokenizer.ggml.add_space_prefix", prefix);
  return {};
}

Result<> add_algorithm(GgufKeys& keys, GgufVocabulary& vocabulary, const Tokenizer& tokenizer, const Json& json) {
  const auto& model = member(json, "model");
  auto normalizers = steps_of(member(json, "normalizer"), "normalizers");
  auto steps = steps_of(member(json, "pre_tokenizer"), "pretokenizers");
  if (tokenizer.kind() == "wordpiece" || tokenizer.kind() == "unigram") {
    return refuse_tokenizer(format_text("model, which is {}", tokenizer.kind()));
  }
  for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (member(model, affix).is_string() && !model[affix].get<std::string>().empty()) return refuse_tokenizer(affix);
  }
  if (std::erase_if(normalizers, [](const Json& step) { return has_type(step, "NFC"); }) > 0) {
    log_warning("llama.cpp does not normalize text, so give it prompts in the form NFC, as most text is");
  }
  const bool on_bytes = !steps.empty() && has_type(steps.back(), "ByteLevel");
  if (!on_bytes && member(model, "byte_fallback") == true) {
    normalizers.append_range(steps);
    return add_sentencepiece(keys, vocabulary, tokenizer, TRY(check_space_marks(normalizers)));
  }
  if (!normalizers.empty()) return refuse_tokenizer("normalizer, " + shown(print_json(normalizers.front())));
  if (on_bytes) {
    const auto split = TRY(name_split(steps, member(model, "ignore_merges") == true, !vocabulary.merges.empty()));
    if (member(member(steps.front(), "pattern"), "Regex") == tokenizing::trained_words) warn_of_joiners(tokenizer);
    add_byte_level(keys, vocabulary, split);
    return {};
  }
  if (tokenizer.kind() != "chars") return refuse_tokenizer("BPE, which is not on bytes and has no byte fallback");
  respell_characters(vocabulary);
  add_byte_level(keys, vocabulary, any_split);
  return {};
}

// llama.cpp would take some ordinary token for the end, were none named. No UTF-8 text has the byte FF.
Token stand_in_end(GgufVocabulary& vocabulary, const Tokenizer& tokenizer) {
  if (const auto token = tokenizer.find("<0xFF>")) return *token;
  const auto token = tokenizer.find(tokenizing::visible_byte(0xFF));
  if (token && tokenizer.decode(std::span(&*token, 1)) == "\xFF") return *token;
  vocabulary.tokens.emplace_back("<|no end|>");
  vocabulary.types.push_back(control_token);
  return static_cast<Token>(vocabulary.tokens.size() - 1);
}

Result<> add_marks(GgufKeys& keys, const Tokenizer& tokenizer, const TextMarks& marks, Token end) {
  constexpr Token text = -1;
  const auto framed = tokenizer.framed({text});
  const bool opens = framed.front() != text;
  const bool closes = framed.back() != text;
  if (framed.size() > 1U + (opens ? 1 : 0) + (closes ? 1 : 0) || (closes && framed.back() != end)) {
    return refuse_tokenizer("post-processor");
  }
  const auto add = [&](std::string_view name, std::optional<Token> token) {
    if (token) keys.add_count(format_text("tokenizer.ggml.{}_token_id", name), static_cast<std::uint32_t>(*token));
  };
  add("bos", opens ? framed.front() : marks.begin.value_or(end));
  add("eos", end);
  if (marks.ends.size() > 1) add("eot", marks.ends[1]);
  if (marks.ends.size() > 2) add("eom", marks.ends[2]);
  add("unknown", tokenizer.specials().unk);
  add("padding", marks.pad);
  keys.add_flag("tokenizer.ggml.add_bos_token", opens);
  keys.add_flag("tokenizer.ggml.add_eos_token", closes);
  if (!tokenizer.chat_template().empty()) keys.add_text("tokenizer.chat_template", tokenizer.chat_template());
  return {};
}

}  // namespace

Result<std::uint32_t> add_vocabulary(GgufKeys& keys, const Tokenizer& tokenizer, const TextMarks& marks,
                                     std::uint32_t rows) {
  const auto json = TRY(parse_json(tokenizer.json(), "tokenizer.json"));
  auto vocabulary = list_tokens(tokenizer, json, rows);
  const auto end = marks.ends.empty() ? stand_in_end(vocabulary, tokenizer) : marks.ends.front();
  TRY(add_algorithm(keys, vocabulary, tokenizer, json));
  TRY(add_marks(keys, tokenizer, marks, end));
  keys.add_list("tokenizer.ggml.tokens", vocabulary.tokens);
  keys.add_list("tokenizer.ggml.token_type", vocabulary.types);
  return static_cast<std::uint32_t>(vocabulary.tokens.size());
}

}  // namespace potluck
