#include "tokenizer/tokenizer.h"

#include <sodium/utils.h>

#include <array>

#include "base/random.h"
#include "base/text.h"
#include "expect.h"
#include "tokenizer/characters.h"
#include "tokenizer/limits.h"
#include "tokenizer/word_counts.h"

namespace potluck::tokenizer_test {
namespace {

using testing::ElementsAre;

TextParts in_parts(std::string_view text, std::size_t bytes = 1 << 20) {
  return [=](const auto& take) -> Result<> {
    for (std::size_t at = 0; at < text.size(); at += bytes) TRY(take(text.substr(at, bytes)));
    return {};
  };
}

std::string prose(std::uint64_t seed, std::size_t bytes) {
  constexpr auto syllables =
      std::to_array<std::string_view>({"a", "b", "ab", "The", "é", "'s", "কি", "কা", "ক", "রা", "র", "লো", "র\u200D্যা",
                                       "中", "文", "🙂", "12", "<|endoftext|>"});
  constexpr auto gaps = std::to_array<std::string_view>({"", "", "", " ", " ", " ", ", ", "  ", ".\n", "\n\n", " \n "});
  Random random(seed, Stream::text);
  std::string text;
  while (text.size() < bytes)
    text.append(syllables[random.below(syllables.size())]).append(gaps[random.below(gaps.size())]);
  return text;
}

constexpr std::string_view unigram = R"("model": {"unk_id": 0, "vocab": [["<unk>", 0], ["▁", -3], ["a", -2], ["b", -2],
    ["▁a", -2.5], ["ab", -3], ["▁The", -1], ["b▁", -1]]})";
constexpr std::string_view wordpiece = R"("model": {"unk_token": "?", "continuing_subword_prefix": "##",
    "max_input_chars_per_word": 100, "vocab": {"?": 0, "a": 1, "b": 2, "##a": 3, "##b": 4, "ab": 5, "the": 6}})";

Result<Tokenizer> with(std::string_view stages, std::string_view model = unigram, std::string config = "") {
  return Tokenizer::from_json(format_text("{{{}{}{}}}", stages, stages.empty() ? "" : ",", model), std::move(config),
                              "t.json");
}

std::string splitting(std::string_view expression) {
  return format_text(R"("pre_tokenizer": {{"type": "Split", "behavior": "Isolated", "pattern": {{"Regex": "{}"}}}})",
                     expression);
}

TEST(Tokenizer, CharactersAndBytesComeInOrderBeforeSpecialTokens) {
  const auto chars = must(Tokenizer::of_characters(in_parts("béa\n", 2), Specials::masked));
  EXPECT_EQ(chars.kind(), "chars");
  EXPECT_THAT(chars.framed(must(chars.encode("é[MASK]a", ""))), ElementsAre(5, 3, 7, 1, 6));
  EXPECT_EQ(chars.specials().pad, 4);
  EXPECT_THAT(error_of(chars.encode("[MASK]\nbM", "x")),
              HasSubstr("x:2: the model's training text never had the character 'M' (U+004D)"));
  EXPECT_EQ(error_of(chars.encode_rest("a\n\xFF", "x", 7)), "x:8: this is not UTF-8 text.");

  const auto made = Tokenizer::of_bytes(Specials::chat).with_chat_template("{{ \"hi\" }}");
  const auto bytes = must(Tokenizer::from_json(made.json(), made.config(), ""));
  EXPECT_EQ(bytes.kind(), "bytes");
  EXPECT_THAT(must(bytes.encode("\xFF<|im_end|> ", "")), ElementsAre(255, 258, 32));
  EXPECT_EQ(bytes.decode(Tokens{255, 258, 32, 999}), "\xFF<|im_end|> ");
  EXPECT_EQ(bytes.specials().bos, 256);
  EXPECT_EQ(bytes.specials().eos, 258);
  EXPECT_TRUE(bytes.is_special(257));
  EXPECT_EQ(bytes.chat_template(), "{{ \"hi\" }}");
}

TEST(Tokenizer, VocabularyFilesSavedOnWindowsReadWithWhatLiesBesideThem) {
  const Scratch folder;
  folder.write("vocab.json", "\xEF\xBB\xBF{\"a\": 0, \"b\": 1,\r\n\"ab\": 2, \"<|endoftext|>\": 3}");
  EXPECT_THAT(error_of(Tokenizer::open(folder.path())), HasSubstr("merges.txt belong together"));
  const auto merges = folder.write("merges.txt", "\xEF\xBB\xBF#version: 0.2\r\na b\r\n");
  folder.write("added_tokens.json", R"({"<p>": 4})");
  folder.write("special_tokens_map.json", R"({"pad_token": {"content": "<p>"}})");
  folder.write("tokenizer_config.json", R"({"bos_token": null, "auto_map": {}, "chat_template":
      [{"name": "tool_use", "template": "tools"}, {"name": "default", "template": "plain"}]})");
  const auto opened = must(Tokenizer::open(merges));
  for (const auto& tokenizer : {opened, must(Tokenizer::from_json(opened.json(), opened.config(), ""))}) {
    EXPECT_THAT(must(tokenizer.encode("aab<|endoftext|><p>", "")), ElementsAre(0, 2, 3, 4));
    EXPECT_EQ(tokenizer.specials().bos, std::nullopt);
    EXPECT_EQ(tokenizer.specials().eos, 3);
    EXPECT_EQ(tokenizer.specials().pad, 4);
    EXPECT_EQ(tokenizer.chat_template(), "plain");
    EXPECT_FALSE(tokenizer.config().contains("auto_map"));
  }
  folder.write("chat_template.jinja", "one\r\ntwo");
  EXPECT_EQ(must(Tokenizer::open(folder.path())).chat_template(), "one\ntwo");
  folder.write("merges.txt", "a b\nb a\n");
  EXPECT_THAT(error_of(Tokenizer::open(merges)), HasSubstr("lacks a token for merge 2, `b a`"));
  folder.write("merges.txt", "a b\nab\n");
  EXPECT_THAT(error_of(Tokenizer::open(merges)), HasSubstr("merges.txt:2: `ab` is not two tokens"));
  folder.write("tokenizer.json", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n");
  EXPECT_THAT(error_of(Tokenizer::open(folder.path())), HasSubstr("tokenizer.json is a Git LFS pointer"));
}

TEST(Tokenizer, UnsupportedAndBrokenPartsAreRefusedByName) {
  const auto stages = std::to_array<std::pair<std::string, std::string>>({
      {R"("normalizer": {"type": "Sequence", "normalizers": [{"type": "Odd"}]})", "the normalizer `Odd`"},
      {R"("pre_tokenizer": {"type": "UnicodeScripts"})", "the pre-tokenizer `UnicodeScripts`"},
      {R"("post_processor": {"type": "Odd"})", "the post-processor `Odd`"},
      {R"("decoder": {"type": "CTC"})", "the decoder `CTC`"},
      {R"("post_processor": {"type": "BertProcessing", "cls": ["a", 8], "sep": ["b", 3]})",
       "`cls` needs a whole number below 8"},
      {R"("normalizer": {"type": "Precompiled", "precompiled_charsmap": "/////w=="})", "is not a map of characters"},
      {R"("added_tokens": [{"content": 7}])", "`content` lacks a string"},
      {splitting(R"((a)\\1)"), "a back reference"},
      {splitting("[a-z&&b]"), "it has `&&`"},
      {splitting(".{60000}"), "it has `{60000}`"},
      {splitting("("), "missing closing parenthesis"},
  });
  for (const auto& [stage, words] : stages) EXPECT_THAT(error_of(with(stage)), HasSubstr(words));
  EXPECT_THAT(error_of(with("", R"("model": {"type": "WordLevel"})")), HasSubstr("the model `WordLevel`"));
  EXPECT_THAT(error_of(with("", R"("model": {"vocab": {"a": 0}, "merges": [], "dropout": 0.1})")),
              HasSubstr("`dropout`"));
  EXPECT_THAT(error_of(with("", R"("model": {"vocab": {"a": 4000000000}, "merges": []})")),
              HasSubstr("below 1,048,576"));
}

TEST(Tokenizer, AStrangersStagesCannotTakeEndlessTimeOrMemory) {
  const std::string run(200'000, 'a');
  for (const auto* expression : {"(a|aa)+[bc]", "a*[bc]|.", "(?:(?=[^x]*$).)*[bc]"}) {
    const auto tokenizer = must(with(splitting(expression)));
    EXPECT_THAT(error_of(tokenizer.encode(run, "x")), HasSubstr("steps for each byte")) << expression;
    EXPECT_THAT(must(tokenizer.encode("ab", "x")), testing::Not(testing::IsEmpty()));
  }
  std::string doubling = R"({"type": "NFC"})";
  for (int i = 0; i < 30; ++i) doubling += R"(, {"type": "Replace", "pattern": {"String": "a"}, "content": "aaaa"})";
  const auto growing =
      must(with(format_text(R"("normalizer": {{"type": "Sequence", "normalizers": [{}]}})", doubling)));
  EXPECT_THAT(error_of(growing.encode("a", "x")), HasSubstr("times as long"));
}

TEST(Tokenizer, ACharacterMapThatLiesYieldsOnlyItsOwnStrings) {
  Random random(1, Stream::text);
  int changed = 0;
  for (int turn = 0; turn < 200; ++turn) {
    Bytes map;
    append_value(map, std::uint32_t{4 * 100});
    for (int i = 0; i < 100; ++i) {
      const auto node = 'a' | random.below(2) << 8 | random.below(128) << 10;
      const std::array units{node, node, random.below(8), random.next()};
      append_value(map, static_cast<std::uint32_t>(units[random.below(units.size())]));
    }
    append(map, bytes_of(std::string_view("éb")));
    std::array<char, 1024> encoded{};
    sodium_bin2base64(encoded.data(), encoded.size(), map.data(), map.size(), sodium_base64_VARIANT_ORIGINAL);
    const auto stage =
        format_text(R"("normalizer": {{"type": "Precompiled", "precompiled_charsmap": "{}"}})", encoded.data());
    const auto tokens = must(must(with(stage)).encode("a", ""));
    EXPECT_THAT(tokens, testing::AnyOf(ElementsAre(2), ElementsAre(3), ElementsAre(0, 3)));
    changed += tokens == Tokens{2} ? 0 : 1;
  }
  EXPECT_GT(changed, 0);
}

TEST(Tokenizer, PartsEncodeAsTheWholeDoes) {
  const auto sample = prose(0, 20'000);
  const std::array tokenizers{
      must(Tokenizer::train(in_parts(sample), 500, Specials::end)),
      must(Tokenizer::of_characters(in_parts(sample), Specials::end)),
      must(with(R"("pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": true})")),
      must(with(R"("pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"})")),
      must(with(R"("pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "WhitespaceSplit"},
          {"type": "Metaspace", "replacement": "▁"}]})")),
      must(with(R"("normalizer": {"type": "Sequence", "normalizers": [{"type": "Strip"}, {"type": "Prepend",
          "prepend": "▁"}, {"type": "Replace", "pattern": {"Regex": " +"}, "content": "▁"}]})")),
      must(with(R"("normalizer": {"type": "BertNormalizer"}, "pre_tokenizer": {"type": "BertPreTokenizer"})",
                wordpiece))};
  for (std::uint64_t seed = 0; seed < 10 * tokenizers.size(); ++seed) {
    const auto& tokenizer = tokenizers[seed % tokenizers.size()];
    auto text = prose(seed, 5000);
    if (seed % 5 == 0) std::erase_if(text, [](char c) { return c == ' ' || c == '\n'; });
    Tokens tokens;
    for (std::string_view rest = text; !rest.empty();) {
      const auto most = 400 + seed;  // longer than any run of unknown characters, which is one token
      const auto part = rest.substr(0, rest.size() <= most ? most : tokenizer.cut(rest.substr(0, most)));
      ASSERT_FALSE(part.empty());
      tokens.append_range(
          must(rest.size() == text.size() ? tokenizer.encode(part, "") : tokenizer.encode_rest(part, "")));
      rest.remove_prefix(part.size());
    }
    EXPECT_EQ(tokens, must(tokenizer.encode(text, ""))) << "seed " << seed;
  }
}

TEST(TrainedTokenizer, TheCommonestPairsMergeFirstUntilNoneRepeats) {
  const auto tokenizer = must(Tokenizer::train(in_parts("abc\nabc\nabd\nbc\nbcx\nab\nab\nxy"), 1000, Specials::end));
  ASSERT_EQ(tokenizer.vocabulary(), 260);
  EXPECT_EQ(tokenizer.spelling(256), "ab");
  EXPECT_EQ(tokenizer.spelling(257), "bc");
  EXPECT_EQ(tokenizer.spelling(258), "abc");
  EXPECT_THAT(error_of(Tokenizer::train(in_parts("a"), 256, Specials::end)), HasSubstr("from 257 to"));
  EXPECT_THAT(error_of(Tokenizer::train(in_parts("a\xFF"), 300, Specials::end)), HasSubstr("not UTF-8"));
}

TEST(TrainedTokenizer, ItIgnoresPartsAndKeepsMarksOnTheirLetters) {
  const auto text = prose(1, 600'000);
  const auto tokenizer = must(Tokenizer::train(in_parts(text), 600, Specials::none));
  EXPECT_EQ(tokenizer.vocabulary(), 600);
  EXPECT_EQ(must(Tokenizer::train(in_parts(text, 7), 600, Specials::none)).json(), tokenizer.json());
  const auto other = prose(2, 20'000);
  const auto tokens = must(tokenizer.encode(other, ""));
  EXPECT_EQ(tokenizer.decode(tokens), other);
  for (const auto token : tokens) {
    const auto piece = tokenizer.decode(Tokens{token});
    ASSERT_EQ(well_formed(piece), piece);
    ASSERT_FALSE(tokenizing::clings(tokenizing::first_character(piece))) << piece;
  }
}

TEST(TrainedTokenizer, AnEndlessWordIsLearntAndEncodedQuickly) {
  for (const char c : {'a', ' '}) {
    const std::string run(1 << 19, c);
    const auto tokenizer = must(Tokenizer::train(in_parts(run), 263, Specials::none));
    EXPECT_EQ(must(tokenizer.encode(run, "")), Tokens(run.size() / 128, 262));
  }
}

TEST(TrainedTokenizer, TextWithNoSpacesIsSampledFairlyInBoundedMemory) {
  constexpr std::uint64_t total = 3 * limits::trained_sample_bytes;
  const auto counted = must(tokenizing::count_words([](const auto& take) -> Result<> {
    Random random(3, Stream::text);
    for (std::uint64_t done = 0; done < total; done += 96) {
      std::string part;
      for (auto bits = random.next(); part.size() < 96; bits >>= 2)
        part += to_utf8((done < total / 2 ? U'一' : U'怀') + static_cast<char32_t>(bits & 3));
      TRY(take(part));
    }
    return {};
  }));
  EXPECT_LE(counted.words.bytes(), limits::trained_sample_bytes);
  std::array<double, 2> halves{};
  for (std::uint32_t i = 0; i < counted.words.size(); ++i) {
    const auto word = counted.words.at(i);
    halves[word < "怀" ? 0 : 1] += static_cast<double>(counted.counts[i] * word.size()) / total;
  }
  EXPECT_THAT(halves, testing::Each(testing::DoubleNear(0.5, 0.02)));
}

}  // namespace
}  // namespace potluck::tokenizer_test
