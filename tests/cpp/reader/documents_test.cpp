#include "reader/documents.h"

#include "base/json.h"
#include "base/random.h"
#include "base/text.h"
#include "base/text_decoder.h"
#include "expect.h"
#include "reader/limits.h"
#include "reader/rows.h"

namespace potluck::documents_test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using Texts = std::vector<std::string>;

// A conversation becomes "<role>content<role>content".
Result<Texts> read(std::string_view name, std::string_view bytes, const DocumentOptions& options = {}) {
  const Scratch scratch;
  Texts texts;
  TRY(each_document(scratch.write(name, bytes), options, [&](const DocumentPart& part) -> Result<> {
    auto& text = texts.emplace_back(part.text);
    if (part.conversation == nullptr) return {};
    for (const auto& message : *part.conversation) text += format_text("<{}>{}", message.role, message.content);
    return {};
  }));
  return texts;
}

TEST(Documents, PlainTextIsCutAlikeHoweverItWasSaved) {
  std::string clean;
  std::string windows;
  for (; clean.size() < 2 * limits::document_part_bytes + 9; clean += "€€\n") windows += "\x80\x80\r\n";
  const auto parts = must(read("a.md", clean));
  ASSERT_EQ(parts.size(), 3);
  EXPECT_TRUE(std::ranges::all_of(parts, is_utf8));
  EXPECT_TRUE(parts[0] + parts[1] + parts[2] == clean);
  EXPECT_TRUE(must(read("a.txt", windows)) == parts);
}

TEST(Documents, JsonReadsAlikeInEveryLayout) {
  for (const auto* saved : {"{\"id\":1,\"text\":\"a]\\\\\"}\r\n\r\n{\"Text\":\"b\\\"\\r\\nc\",\"score\":NaN}",
                            "[\n {\n  \"content\": \"a]\\\\\"\n },\n {\"content\": \"b\\\"\\nc\"}\n]\n",
                            "{\"body\":\"a]\\\\\"}\n\xEF\xBB\xBF{\"body\":\"b\\\"\\nc\"}\n", R"(["a]\\", "b\"\nc"])"}) {
    EXPECT_THAT(must(read("a.json", saved)), ElementsAre("a]\\", "b\"\nc")) << saved;
  }
  EXPECT_THAT(must(read("a.NDJSON", R"({"text":"\ud83d\ude42 NaN \ud83d"})")), ElementsAre("🙂 NaN \uFFFD"));
}

TEST(Documents, RowsMayBeLongerThanAnyBuffer) {
  const std::string text(3 * limits::MiB, 'x');
  const Texts expected{text, text};
  EXPECT_TRUE(must(read("a.json", format_text(R"([{{"text":"{0}"}},{{"text":"{0}"}}])", text))) == expected);
  EXPECT_TRUE(must(read("a.csv", format_text("1;\"{0}\"\n2;{0}", text), {.column = "2"})) == expected);
  const std::string endless(limits::row_bytes + limits::MiB, 'x');
  EXPECT_THAT(error_of(read("a.jsonl", "\n{\"text\":\"" + endless)),
              HasSubstr("a.jsonl:2: this row is over the limit"));
  EXPECT_THAT(error_of(read("a.csv", "text\n\"" + endless)), HasSubstr("a.csv:2: this row is over the limit"));
}

TEST(Documents, BrokenJsonIsRefusedWithItsLine) {
  const std::string good = "{\"text\":\"a\"}\n";
  EXPECT_THAT(error_of(read("a.jsonl", good + "{\"text\":\"b\n" + good)),
              HasSubstr("a.jsonl:2: this row is not valid"));
  EXPECT_THAT(error_of(read("a.jsonl", good + std::string(99, '['))), HasSubstr("a.jsonl:2: "));
  EXPECT_THAT(error_of(read("a.json", "[" + good + ",")), HasSubstr("before its list is closed"));
  EXPECT_THAT(error_of(read("a.json", "[" + good + "]" + good)), HasSubstr("a.json:2: more follows"));
}

TEST(Documents, AColumnIsNeverGuessed) {
  EXPECT_THAT(error_of(read("a.jsonl", R"({"q":"a","r":"b"})")), HasSubstr(R"(Its keys are "q", "r")"));
  EXPECT_THAT(error_of(read("a.jsonl", R"({"text":"a","messages":[]})")), HasSubstr("set `column`"));
  EXPECT_THAT(error_of(read("a.jsonl", "{\"id\":1}\n{\"id\":2,\"text\":\"a\"}")),
              HasSubstr("a.jsonl:2: this row has other"));
  EXPECT_THAT(error_of(read("a.csv", "n,q\n1,a\n", {.column = "r"})), HasSubstr(R"(Its columns are "n", "q")"));
  EXPECT_THAT(error_of(read("a.csv", "one\ntwo\n")), HasSubstr("a.csv:1: this row may be a header or data"));
  EXPECT_THAT(must(read("a.csv", "one\ntwo\n", {.header = false})), ElementsAre("one", "two"));
}

TEST(Documents, ConversationsReadAlikeInEverySpelling) {
  for (const auto* saved : {
           R"({"messages":[{"role":"system","content":"s"},{"role":"User","content":[{"type":"text","text":"h"},"i"]},
               {"role":"ASSISTANT","content":"yo","tool_calls":null}]})",
           R"([{"id":7,"system":"s","conversations":[{"from":"human","value":"hi"},{"from":"gpt","value":"yo"}]}])",
           R"({"conversations":{"from":["system","human","gpt"],"value":["s","hi","yo"]}})",
           R"([{"role":"system","content":"s"},{"role":"user","content":"hi"},{"role":"assistant","content":"yo"}]
              [])",
       }) {
    EXPECT_THAT(must(read("a.jsonl", saved)), ElementsAre("<system>s<user>hi<assistant>yo")) << saved;
  }
  EXPECT_THAT(must(read("a.csv", "messages\n\"[{\"\"from\"\":\"\"gpt\"\",\"\"value\"\":\"\"yo\"\"}]\"")),
              ElementsAre("<assistant>yo"));
  EXPECT_THAT(error_of(read("a.jsonl", R"({"messages":[{"role":"cat","content":"a"}]})")),
              HasSubstr("a.jsonl:1: message 1 has the unknown role \"cat\""));
  EXPECT_THAT(error_of(read("a.jsonl", R"({"messages":[{"role":"user","content":[{"type":"image"}]}]})")),
              HasSubstr("not text"));
}

TEST(Documents, WhatIsLeftOutIsCounted) {
  testing::internal::CaptureStderr();
  EXPECT_THAT(must(read("a.jsonl", R"({"messages":[{"role":"assistant","content":"a"}]}
                                      {"messages":null}
                                      {"messages":[]}
                                      {"messages":[{"role":"user","content":"a"}]}
                                      {"messages":[{"role":"assistant","content":"a","tool_calls":[{}]}]})")),
              ElementsAre("<assistant>a"));
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              AllOf(HasSubstr("a.jsonl:2: left out rows with no text (2 in all)"),
                    HasSubstr("a.jsonl:4: left out conversations with no reply"), HasSubstr("a.jsonl:5: left out")));
}

TEST(Csv, TextColumnsKeepTheirPunctuation) {
  EXPECT_THAT(must(read("a.csv", "text\na; b\n\"c, d\"\ne | f; g; h\n")), ElementsAre("a; b", "c, d", "e | f; g; h"));
  EXPECT_THAT(must(read("a.tsv", "n\ttext\n1\t\"No,\" I said\n2\t\" a\tb\"\n")),
              ElementsAre("\"No,\" I said", " a\tb"));
  EXPECT_THAT(must(read("a.csv", "n,text\n1,a;b\n2,c;d\n")), ElementsAre("a;b", "c;d"));
}

TEST(Csv, AnyCellsSurviveQuoting) {
  Random random(3, Stream::text);
  for (const char delimiter : {',', ';', '\t', '|', ',', ';', '\t', '|'}) {
    Texts cells(200, "x");
    auto saved = format_text("n{}text\n", delimiter);
    for (auto& cell : cells) {
      for (auto n = random.below(8); n > 0; --n) cell += std::string_view("\",;\t|\n a")[random.below(8)];
      saved += format_text("1{}\"", delimiter);
      for (const char c : cell) saved.append(c == '"' ? 2 : 1, c);
      saved += "\"\r\n";
    }
    EXPECT_EQ(must(read("a.csv", saved)), cells);
  }
}

TEST(Csv, EveryFileOfTheSpectrumGivesItsRows) {
  const auto folder = shared_data() / "csv-spectrum";
  if (!path_exists(folder)) GTEST_SKIP() << "the shared data is absent";
  const auto files = list_folder(folder / "csvs");
  ASSERT_FALSE(files.empty());
  for (const auto& file : files) {
    auto expected = Json::parse(must(read_text(folder / "json" / file.stem().concat(".json"), limits::MiB)));
    // Line ends become LF within cells too.
    for (auto& row : expected) {
      for (auto& cell : row) cell = must(decode_text(bytes_of(cell.get<std::string>()), "a cell"));
    }
    auto found = Json::array();
    for (const auto rows = must(open_csv(file, {})); must(rows->next());) {
      auto& row = found.emplace_back();
      for (std::size_t i = 0; i < rows->cells.size(); ++i) row[rows->headings[i]] = rows->cells[i].text;
    }
    EXPECT_EQ(found, expected) << file;
  }
}

}  // namespace
}  // namespace potluck::documents_test
