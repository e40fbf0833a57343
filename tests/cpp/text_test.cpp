#include "base/text.h"

#include "base/json.h"
#include "fixtures.h"

namespace potluck::text_test {
namespace {

using namespace std::string_view_literals;

Result<std::string> read(std::string_view bytes) { return decode_text(bytes_of(bytes), "a.txt"); }

TEST(Text, FilesAsPeopleSaveThemReadLikeCleanOnes) {
  for (const auto saved : {"é\nb\n"sv, "\xEF\xBB\xBFé\r\nb\r\n"sv, "\xE9\rb\r"sv, "\xFF\xFE\xE9\0\n\0b\0\n\0"sv,
                           "\xFE\xFF\0\xE9\0\n\0b\0\n"sv, "\xE9\0\r\0\n\0b\0\n\0"sv, "é\nb\n\x1A"sv}) {
    EXPECT_EQ(must(read(saved)), "é\nb\n");
  }
}

TEST(Text, BinaryAndMixedFilesAreRefusedWithTheLine) {
  EXPECT_THAT(error_of(read("one line\nPK\3\4\0 and so on"sv)), HasSubstr("a.txt:2: a zero byte"));
  EXPECT_THAT(error_of(read("é\né\n\xE9")), HasSubstr("a.txt:3: this line is not UTF-8"));
}

TEST(Text, StrangersWordsCannotSteerATerminalOrForgeALine) {
  EXPECT_EQ(printable("a\x1b[2J\nb\xFF"), "a\uFFFD[2J\uFFFDb\uFFFD");
  EXPECT_EQ(shortened("aéb", 2), "a");
}

TEST(Json, DeepNestingIsRefusedAtOnce) {
  EXPECT_THAT(error_of(parse_json(std::string(1'000'000, '['), "it")), HasSubstr("32"));
}

TEST(Json, NothingCanHideBehindAZeroByte) { EXPECT_FALSE(parse_json("{}\0\xFF"sv, "it")); }

// The known answers that come with Random123.
TEST(Philox, MatchesItsPublishedAnswers) {
  EXPECT_EQ(philox({}, 0), (PhiloxBlock{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, 0x299f31d0a4093822),
            (PhiloxBlock{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

}  // namespace
}  // namespace potluck::text_test
