#include "tokenizer/normalizer.h"

#include <unicode/uchar.h>

#include <algorithm>
#include <array>

#include "tokenizer/character_map.h"
#include "tokenizer/characters.h"
#include "tokenizer/limits.h"

namespace potluck::tokenizing {
namespace {

using Context = Normalizer::Context;

void add_character(std::string& to, char32_t c) {
  if (c < 0x80) {
    to += static_cast<char>(c);
  } else {
    to += to_utf8(c);
  }
}

// A step that has `append` add what each character becomes.
template <auto append>
Normalizer::Step mapping() {
  return [](std::string_view text, const Context&) {
    std::string result;
    result.reserve(text.size());
    while (!text.empty()) append(result, next_character(text));
    return result;
  };
}

Normalizer::Step normal_form(NormalForm form) {
  return [form](std::string_view text, const Context&) { return in_normal_form(text, form); };
}

// Each character alone, so a final sigma is like any other.
void add_lower_case(std::string& to, char32_t c) {
  add_character(to, static_cast<char32_t>(u_tolower(static_cast<UChar32>(c))));
  if (c == 0x130) add_character(to, 0x307);
}

template <bool (*unwanted)(char32_t)>
void add_unless(std::string& to, char32_t c) {
  if (c < 0x80 || !unwanted(c)) add_character(to, c);
}

void add_for_nmt(std::string& to, char32_t c) {
  constexpr std::u32string_view spaces = U"\t\n\f\r\u1680\u2028\u2029\u2581\uFEFF\uFFFD";
  if (spaces.contains(c) || (c >= 0x200B && c <= 0x200F)) {
    to += ' ';
  } else if (c == 0 || (c >= 0x20 && c != 0x7F && c != 0x8F && c != 0x9F)) {
    add_character(to, c);
  }
}

void add_cleaned(std::string& to, char32_t c) {
  if (c == 0xFFFD || (c != '\t' && c != '\n' && c != '\r' && is_control(c))) return;
  add_character(to, is_space(c) ? U' ' : c);
}

void add_spacing_chinese(std::string& to, char32_t c) {
  constexpr auto blocks = std::to_array<std::pair<char32_t, char32_t>>({{0x3400, 0x4DBF},
                                                                        {0x4E00, 0x9FFF},
                                                                        {0xF900, 0xFAFF},
                                                                        {0x20000, 0x2A6DF},
                                                                        {0x2A700, 0x2B81F},
                                                                        {0x2B920, 0x2CEAF},
                                                                        {0x2F800, 0x2FA1F}});
  const bool chinese = c >= blocks.front().first &&
                       std::ranges::any_of(blocks, [c](auto block) { return c >= block.first && c <= block.second; });
  if (chinese) to += ' ';
  add_character(to, c);
  if (chinese) to += ' ';
}

Result<> read_bert_normalizer(const Node& node, std::vector<Normalizer::Step>& steps) {
  const bool lower = TRY(node["lowercase"].flag_or(true));
  if (TRY(node["clean_text"].flag_or(true))) steps.push_back(mapping<add_cleaned>());
  if (TRY(node["handle_chinese_chars"].flag_or(true))) steps.push_back(mapping<add_spacing_chinese>());
  if (TRY(node["strip_accents"].flag_or(lower))) {
    steps.push_back(normal_form(NormalForm::nfd));
    steps.push_back(mapping<add_unless<is_nonspacing_mark>>());
  }
  if (lower) steps.push_back(mapping<add_lower_case>());
  return {};
}

Result<Normalizer::Step> read_strip_normalizer(const Node& node) {
  const bool left = TRY(node["strip_left"].flag_or(true));
  const bool right = TRY(node["strip_right"].flag_or(true));
  return [=](std::string_view text, const Context& context) {
    if (left && context.place != Place::resumed) text = without_leading_space(text);
    return std::string(right ? without_trailing_space(text) : text);
  };
}

Result<Normalizer::Step> read_prepend_normalizer(const Node& node) {
  std::string prefix(TRY(node["prepend"].text()));
  return [prefix = std::move(prefix)](std::string_view text, const Context& context) {
    return (text.empty() || context.place == Place::resumed ? "" : prefix) + std::string(text);
  };
}

Result<Normalizer::Step> read_replace_normalizer(const Node& node) {
  auto pattern = TRY(Pattern::read(node["pattern"]));
  std::string content(TRY(node["content"].text()));
  return [pattern = std::move(pattern), content = std::move(content)](std::string_view text, const Context& context) {
    return replaced(text, pattern, content, context.max_bytes, context.matcher);
  };
}

Result<Normalizer::Step> read_precompiled_normalizer(const Node& node) {
  auto map = TRY(CharacterMap::read(node["precompiled_charsmap"]));
  return [map = std::move(map)](std::string_view text, const Context& context) {
    return map.apply(text, context.max_bytes);
  };
}

Result<Normalizer::Step> read_normalizer_step(const Node& node, std::string_view type) {
  if (type == "NFC") return normal_form(NormalForm::nfc);
  if (type == "NFD") return normal_form(NormalForm::nfd);
  if (type == "NFKC") return normal_form(NormalForm::nfkc);
  if (type == "NFKD") return normal_form(NormalForm::nfkd);
  if (type == "Lowercase") return mapping<add_lower_case>();
  if (type == "StripAccents") return mapping<add_unless<is_mark>>();
  if (type == "Nmt") return mapping<add_for_nmt>();
  if (type == "Strip") return read_strip_normalizer(node);
  if (type == "Prepend") return read_prepend_normalizer(node);
  if (type == "Replace") return read_replace_normalizer(node);
  if (type == "Precompiled") return read_precompiled_normalizer(node);
  return node.unsupported("normalizer", type);
}

}  // namespace

Result<Normalizer> Normalizer::read(const Node& node) {
  Normalizer normalizer;
  for (const auto& step : TRY(node.steps("normalizers"))) {
    const auto type = TRY(step["type"].text());
    if (type == "BertNormalizer") {
      TRY(read_bert_normalizer(step, normalizer.steps_));
    } else {
      normalizer.steps_.push_back(TRY(read_normalizer_step(step, type)));
    }
  }
  return normalizer;
}

std::optional<std::string> Normalizer::apply(std::string_view valid_text, Place place, Matcher& matcher) const {
  const Context context{place, valid_text.size() * limits::normalizer_growth + limits::normalizer_slack_bytes, matcher};
  std::string text(valid_text);
  for (const auto& step : steps_) {
    auto next = step(text, context);
    if (!next || next->size() > context.max_bytes) return std::nullopt;
    text = *std::move(next);
  }
  return text;
}

}  // namespace potluck::tokenizing
