// Both tokenizers are byte-pair encodings with no merges, which is how tokenizer.json spells them.
#include "base/json.h"
#include "base/text.h"
#include "data/tokenizer.h"

namespace potluck {
namespace {

// Byte-level tokenizers show each byte as a visible character: itself, or the next one from U+0100.
std::u32string visible_bytes() {
  std::u32string shown;
  char32_t spare = 0x100;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    shown += visible ? byte : spare++;
  }
  return shown;
}

Json vocabulary_of(std::u32string_view characters) {
  auto vocabulary = Json::object();
  for (std::size_t id = 0; id < characters.size(); ++id) vocabulary[to_utf8(characters[id])] = id;
  return vocabulary;
}

Json part(const Json& json, const char* key) { return json.is_object() ? json.value(key, Json()) : Json(); }

}  // namespace

std::string Tokenizer::to_json() const {
  const bool bytes = spec_.kind == TokenizerKind::bytes;
  const Json byte_level{
      {"type", "ByteLevel"}, {"add_prefix_space", false}, {"trim_offsets", false}, {"use_regex", false}};
  const Json model{
      {"type", "BPE"}, {"vocab", vocabulary_of(bytes ? visible_bytes() : alphabet_)}, {"merges", Json::array()}};
  const Json file{{"version", "1.0"},
                  {"added_tokens", Json::array()},
                  {"normalizer", nullptr},
                  {"pre_tokenizer", bytes ? byte_level : Json()},
                  {"post_processor", nullptr},
                  {"decoder", bytes ? byte_level : Json{{"type", "Fuse"}}},
                  {"model", model}};
  return print_json(file, 2) + "\n";
}

Result<Tokenizer> Tokenizer::from_json(std::string_view text, std::string_view name) {
  const auto file = TRY(parse_json(text, name));
  const auto model = part(file, "model");
  const auto vocabulary = part(model, "vocab");
  if (vocabulary.is_object() && !vocabulary.empty() && part(model, "merges").empty() &&
      part(file, "normalizer").empty() && part(file, "added_tokens").empty()) {
    if (vocabulary == vocabulary_of(visible_bytes()) && part(part(file, "pre_tokenizer"), "type") == "ByteLevel") {
      return Tokenizer({.kind = TokenizerKind::bytes});
    }
    std::string characters;
    for (const auto& item : vocabulary.items()) characters += item.key();
    auto tokenizer = covering(TokenizerKind::chars, characters);
    if (vocabulary == vocabulary_of(tokenizer.alphabet_) && part(file, "pre_tokenizer").empty()) return tokenizer;
  }
  return fail(Cause::input, "{} is not a `chars` or `bytes` tokenizer, which are the kinds that Potluck reads.", name);
}

}  // namespace potluck
