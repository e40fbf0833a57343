#include <zlib.h>
#include <zstd.h>

#include "base/random.h"
#include "base/text.h"
#include "expect.h"
#include "reader/limits.h"
#include "reader/paths.h"
#include "reader/text_stream.h"

namespace potluck::files_test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

std::vector<std::string> expanded(const Scratch& scratch, const std::vector<std::string>& names) {
  std::vector<std::string> found;
  for (const auto& path : must(expand_paths(scratch.path(), names))) {
    found.push_back(path.lexically_relative(scratch.path()).string());
  }
  return found;
}

TEST(Paths, FoldersAndGlobsAreSortedAndNamesKeepTheirOrder) {
  const Scratch scratch;
  for (const auto* name : {"z.txt", "d/b.txt", "d/a.txt", "d/e/c.txt", "d/e/c.md", "odd[1].txt", "odd1.txt"}) {
    scratch.write(name, "x");
  }
  EXPECT_THAT(expanded(scratch, {"z.txt", "d/"}), ElementsAre("z.txt", "d/a.txt", "d/b.txt", "d/e/c.md", "d/e/c.txt"));
  EXPECT_THAT(expanded(scratch, {"d/**/*.txt"}), ElementsAre("d/a.txt", "d/b.txt", "d/e/c.txt"));
  EXPECT_THAT(expanded(scratch, {"?/[b-z].txt", "odd[1].txt"}), ElementsAre("d/b.txt", "odd[1].txt"));
  EXPECT_EQ(expanded(scratch, {"d/**/*"}), expanded(scratch, {(scratch.path() / "d").string()}));
  EXPECT_THAT(error_of(expand_paths(scratch.path(), std::array{"*.csv"s})), HasSubstr("*.csv matches no files"));
  EXPECT_THAT(error_of(expand_paths(scratch.path(), std::array{"no.txt"s})), HasSubstr("no.txt does not exist"));
}

TEST(Paths, LitterNotesAndLoopsAreLeftOutAloud) {
  const Scratch scratch;
  for (const auto* name : {"set/a.jsonl.gz", "set/README.md", "set/dataset_info.json", "set/.DS_Store", "set/Thumbs.db",
                           "set/__MACOSX/a.jsonl", "prose/README.md", "prose/a.md"}) {
    scratch.write(name, "x");
  }
  fs::create_directory_symlink(".", scratch.path() / "set/again");
  testing::internal::CaptureStderr();
  EXPECT_THAT(expanded(scratch, {"set"}), ElementsAre("set/a.jsonl.gz"));
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::AllOf(HasSubstr(".DS_Store"), HasSubstr("README.md"), HasSubstr("again")));
  EXPECT_THAT(expanded(scratch, {"prose", "set/README.md"}),
              ElementsAre("prose/README.md", "prose/a.md", "set/README.md"));
}

std::string gzipped(std::string_view text) {
  const Scratch scratch;
  const auto path = scratch.path() / "packed";
  auto* file = gzopen(path.c_str(), "wb1");
  gzwrite(file, text.data(), static_cast<unsigned>(text.size()));
  gzclose(file);
  return std::string(text_of(must(read_file(path, limits::GiB))));
}

std::string zstd_packed(std::string_view text) {
  std::string packed(ZSTD_compressBound(text.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), text.data(), text.size(), 1));
  return packed;
}

Result<std::string> streamed(std::string_view bytes, std::string_view name = "a.txt") {
  const Scratch scratch;
  auto text = TRY(TextStream::open(scratch.write(name, bytes)));
  TRY(text.fill(limits::GiB));
  return std::string(text.rest());
}

TEST(ByteStream, MembersJoinAndACutAnywhereIsNamed) {
  std::string text;
  for (Random random(1, Stream::text); text.size() < 600'000;) text += std::to_string(random.next()) + '\n';
  for (const auto pack : {gzipped, zstd_packed}) {
    EXPECT_TRUE(must(streamed(pack(text) + pack("") + pack("end") + "\0\0"s)) == text + "end");
    const auto small = pack("one two three four five");
    for (std::size_t size = 4; size < small.size(); ++size) {
      EXPECT_THAT(error_of(streamed(small.substr(0, size))), HasSubstr("is cut short")) << size;
    }
    EXPECT_THAT(error_of(streamed(small + "and then some words")), HasSubstr("is damaged"));
    EXPECT_THAT(error_of(streamed(pack(small))), HasSubstr("packed twice"));
  }
}

TEST(ByteStream, AZstdWindowOfGigabytesIsRefused) {
  EXPECT_THAT(error_of(streamed("\x28\xB5\x2F\xFD\0\xA8\0\0\0"s)), HasSubstr("window is over the limit"));
}

TEST(ByteStream, OtherKindsOfFileAreRefusedByName) {
  EXPECT_THAT(error_of(streamed("PK\3\4 and more")), HasSubstr("a zip archive"));
  EXPECT_THAT(error_of(streamed("PK\3\4 and more", "a.XLSX")), HasSubstr("an Office file"));
  EXPECT_THAT(error_of(streamed("\xFD\x37zXZ\0"s)), HasSubstr("xz"));
  EXPECT_THAT(error_of(streamed("BZh91AY&SY")), HasSubstr("bzip2"));
  EXPECT_THAT(error_of(streamed("%PDF-1.7")), HasSubstr("a PDF"));
  EXPECT_THAT(error_of(streamed(gzipped(std::string(257, 'a') + "ustar\0"s))), HasSubstr("a tar archive"));
  EXPECT_THAT(error_of(streamed("version https://git-lfs.github.com/spec/v1\n")), HasSubstr("git lfs pull"));
}

TEST(TextStream, TheFirstAccentMayComeLate) {
  std::string lines;
  for (int i = 0; i < 300'000; ++i) lines += "some words\n";
  EXPECT_TRUE(must(streamed(lines + "caf\xE9\r\n" + lines + "\x80")) == lines + "café\n" + lines + "€");
  EXPECT_THAT(error_of(streamed("é\n" + lines + "\xE9")), HasSubstr("a.txt:300002: this line is not UTF-8"));
  EXPECT_THAT(error_of(streamed("\n\xE9\n" + lines + "é")), HasSubstr("a.txt:2: this line is not UTF-8"));
  EXPECT_THAT(error_of(streamed(lines + "\0"s)), HasSubstr("a.txt:300001: a zero byte"));
  EXPECT_THAT(error_of(streamed("\xFF\xFE\n\0\0\xD8\n\0"s)), HasSubstr("a.txt:2: this is not valid UTF-16LE"));
}

TEST(TextDecoder, TheTextIsTheSameWhereverThePiecesAreCut) {
  // Each is a mark and a line, which both read as the last.
  const auto forms = std::to_array<std::array<std::string, 3>>({
      {"\xEF\xBB\xBF", "a🙂\x1A\r\né\r", "a🙂\x1A\né\n"},
      {"\xFF\xFE", "\x3D\xD8\x42\xDE\r\0\n\0"s, "🙂\n"},
      {"\0\0\xFE\xFF"s, "\0\1\xF6\x42\0\0\0\r"s, "🙂\n"},
      {"", "\x93q\xE9\x94 \r\n", "“qé” \n"},
  });
  Random random(2, Stream::text);
  for (const auto& [mark, line, clean] : forms) {
    auto raw = mark;
    std::string expected;
    for (; raw.size() < (mark.empty() ? limits::MiB : 0) + 20'000; raw += line) expected += clean;
    TextDecoder decoder("a.txt");
    std::string text;
    for (std::string_view rest = raw; !rest.empty();) {
      const auto piece = rest.substr(0, rest.size() > 20'000 ? 1000 : random.below(6));
      rest.remove_prefix(piece.size());
      must(decoder.feed(piece, rest.empty(), text));
    }
    EXPECT_TRUE(text == expected) << clean;
  }
}

}  // namespace
}  // namespace potluck::files_test
