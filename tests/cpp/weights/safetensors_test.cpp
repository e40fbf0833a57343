#include "weights/safetensors.h"

#include <cmath>

#include "base/random.h"
#include "expect.h"
#include "weights/limits.h"
#include "weights/streamed_file.h"

namespace potluck::safetensors_test {
namespace {

std::string file_of(std::string_view header, std::string_view data, std::optional<std::uint64_t> length = {}) {
  Bytes bytes;
  append_value(bytes, length.value_or(header.size()));
  return format_text("{}{}{}", text_of(bytes), header, data);
}

std::string entry(std::string_view name, std::string_view type, std::string_view shape, std::string_view offsets) {
  return format_text(R"("{}":{{"dtype":"{}","shape":[{}],"data_offsets":[{}]}})", name, type, shape, offsets);
}

std::vector<float> values_of(const SafetensorsFile& file, const std::string& name) {
  std::vector<float> values(count_values(file.shape(name)));
  must(file.read(name, file.shape(name), values));
  return values;
}

// A finite number from its little-endian bytes, by the definition of its type.
float by_definition(std::string_view type, ByteView bytes) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes.data(), bytes.size());
  const auto width = 8 * static_cast<int>(bytes.size());
  if (type == "BOOL" || type == "U8") return static_cast<float>(bits);
  if (type.starts_with('I')) return static_cast<float>(static_cast<std::int64_t>(bits << (64 - width)) >> (64 - width));
  const std::map<std::string_view, int> fractions{{"F64", 52}, {"F32", 23},    {"F16", 10},
                                                  {"BF16", 7}, {"F8_E4M3", 3}, {"F8_E5M2", 2}};
  const auto fraction = fractions.at(type);
  const auto top = (1 << (width - 1 - fraction)) - 1;
  const auto exponent = static_cast<int>(bits >> fraction) & top;
  const auto digits = static_cast<double>(bits % (1ULL << fraction) + (exponent > 0 ? 1ULL << fraction : 0));
  const auto size = std::ldexp(digits, std::max(exponent, 1) - top / 2 - fraction);
  return static_cast<float>(bits >> (width - 1) == 1 ? -size : size);
}

TEST(Safetensors, FilesOfTheOfficialLibraryReadInEveryType) {
  const auto paths = list_folder(shared_data() / "safetensors");
  if (paths.empty()) GTEST_SKIP() << "the shared data is absent";
  for (const auto& path : paths) {
    const auto file = must(SafetensorsFile::open(path));
    const auto bytes = must(read_file(path, limits::MiB));
    const bool counts = path.filename() == "model.numpy.safetensors";  // the others are random
    EXPECT_GE(file.tensors().size(), 27);
    for (const auto& [name, tensor] : file.tensors()) {
      Sides shape;
      for (const char digit : name.substr(name.rfind('_') + 1)) shape.push_back(digit - '0');
      ASSERT_EQ(tensor.shape, shape) << name;
      std::vector<float> expected(count_values(shape));
      for (std::size_t i = 0; i < expected.size(); ++i) {
        const auto size = tensor.type->bytes;
        expected[i] = counts && tensor.type->name != "BOOL"
                          ? static_cast<float>(i)
                          : by_definition(tensor.type->name, std::span(bytes).subspan(tensor.begin + i * size, size));
      }
      EXPECT_EQ(values_of(file, name), expected) << path << ' ' << name;
    }
  }
}

TEST(Safetensors, HalvesKeepTheirSignsSubnormalsAndInfinities) {
  const Scratch scratch;
  const std::array<std::uint16_t, 6> bits{0x0001, 0x83FF, 0x7BFF, 0xC000, 0xFC00, 0x7E00};
  const auto text = file_of("{" + entry("a", "F16", "6", "0,12") + "}", text_of(bytes_of(bits)));
  EXPECT_THAT(values_of(must(SafetensorsFile::open(scratch.write("a", text))), "a"),
              testing::ElementsAre(0x1p-24F, -1023 * 0x1p-24F, 65'504, -2, -INFINITY, testing::IsNan()));
}

TEST(Safetensors, WhatIsWrittenIsReadBackWhateverItsSize) {
  const Scratch scratch;
  std::vector<float> many(200'001);
  for (float next = -7; auto& value : many) value = next++;
  const std::vector<NamedTensor> tensors{
      {"z", {3, 66'667}, many}, {"empty", {0, 4}, {}}, {"scalar", {}, std::span(many).first(1)}};
  must(write_safetensors(scratch.path() / "a", tensors));
  const auto file = must(SafetensorsFile::open(scratch.path() / "a"));
  for (const auto& tensor : tensors) EXPECT_TRUE(std::ranges::equal(values_of(file, tensor.name), tensor.values));
  EXPECT_THAT(error_of(file.read("z", {66'667, 3}, many)), HasSubstr("z is [3, 66667], not [66667, 3]"));
  EXPECT_THAT(error_of(file.read("y", {}, {})), HasSubstr("lacks the tensor y"));
}

TEST(Safetensors, AHeaderThatLiesIsRefusedWithItsLie) {
  const Scratch scratch;
  const auto with = [](const std::string& entries) { return file_of("{" + entries + "}", "12345678"); };
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "cut short"},
      {file_of("{}", "", 1000), "cut short"},
      {file_of("{}", "", limits::safetensors_header_bytes + 1), "over the limit of"},
      {file_of("{}", "", ~0ULL), "over the limit of"},
      {file_of("{\"a\":", ""), "not valid JSON"},
      {with(entry("a", "F32", "1000000000000", "0,4000000000000")), "the file has 8 bytes of data"},
      {with(entry("a", "F32", "3", "0,8")), "does not take the 8 bytes"},
      {with(entry("a", "F32", "2", "8,0")), "lies from byte 8 to 0"},
      {with(entry("a", "F32", "4611686018427387906", "0,8")), "does not take"},  // which wraps to 8
      {with(entry("a", "F32", "-2", "0,8")), "a.shape is not a valid number"},
      {with(entry("a", "F32", "1,1,1,1,1,1,1,1,2", "0,8")), "a.shape is not a list of valid length"},
      {with(entry("a", "F4", "16", "0,8")), "unknown type F4"},
      {with(entry("a", "F32", "2", "0,8") + "," + entry("b", "F32", "1", "4,8")), "b overlaps"},
      {with(entry("a", "F32", "1", "4,8")), "the bytes before a"},
      {with(entry("a", "F32", "1", "0,4")), "last 4 bytes"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS pointer"},
      {"PK\3\4 and the rest of an archive", "pickled weights"},
  };
  for (const auto& [text, words] : cases) {
    EXPECT_THAT(error_of(SafetensorsFile::open(scratch.write("a", text))), HasSubstr(words));
  }
}

TEST(Safetensors, AnEmptyTensorCannotHaveHugeSides) {
  const Scratch scratch;
  for (const auto* shape : {"9223372036854775807,0", "0,18446744073709551615", "0,4000000,4000000"}) {
    const auto path = scratch.write("a", file_of("{" + entry("a", "U8", shape, "0,0") + "}", ""));
    EXPECT_THAT(error_of(SafetensorsFile::open(path)), HasSubstr("a is empty, and yet has the huge sides"));
  }
}

TEST(Safetensors, AGarbledFileIsRefusedOrReadsWithinItself) {
  const Scratch scratch;
  const auto whole =
      file_of("{" + entry("a", "BF16", "2,3", "0,12") + "," + entry("b", "I8", "4", "12,16") + "}", "0123456789abcdef");
  Random random(1, Stream::faults);
  for (int round = 0; round < 1000; ++round) {
    auto text = whole;
    constexpr std::string_view letters = "0123456789,-[]{}\"e";
    text[random.below(text.size())] = letters[random.below(letters.size())];
    const auto file = SafetensorsFile::open(scratch.write("a", text));
    if (!file) continue;
    for (const auto& [name, tensor] : file->tensors()) EXPECT_LE(values_of(*file, name).size(), 6);
  }
}

TEST(StreamedFile, AFailureHalfwayLeavesTheOldFileAlone) {
  const Scratch scratch;
  const auto path = scratch.write("a", "old");
  const auto written = write_streamed(path, [](const Append& put) -> Result<> {
    TRY(put(Bytes(10)));
    return fail(Cause::disk, "full");
  });
  EXPECT_EQ(error_of(written), "full");
  EXPECT_EQ(text_of(must(read_file(path, 100))), "old");
  EXPECT_EQ(list_folder(scratch.path()).size(), 1);
}

}  // namespace
}  // namespace potluck::safetensors_test
