#include "image/decode.h"

#include <ranges>

#include "expect.h"
#include "image_files.h"

namespace potluck::decode_test {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;

// Under a misleading name, as only the content counts.
Result<Picture> decoded(std::string_view bytes, Decode how_much = Decode::pixels) {
  const Scratch scratch;
  return decode_image(scratch.write("photo.gif", bytes), how_much);
}

Bytes repeated(const Bytes& pixel, std::size_t times) {
  Bytes all;
  for (std::size_t i = 0; i < times; ++i) append(all, pixel);
  return all;
}

TEST(Png, InterlacedAndSixteenBitFormsGiveTheSamePixels) {
  const auto pixels = noise(std::size_t{13} * 7 * 3, 1);
  Bytes wide;
  for (const auto level : pixels) wide.insert(wide.end(), 2, level);
  EXPECT_EQ(must(decoded(png_file(13, 7, pixels))).pixels, pixels);
  EXPECT_EQ(must(decoded(png_file(13, 7, pixels, {.interlaced = true}))).pixels, pixels);
  EXPECT_EQ(must(decoded(png_file(13, 7, wide, {.bits = 16, .interlaced = true}))).pixels, pixels);
  EXPECT_THAT(must(decoded(png_file(4, 1, {0b00011011}, {PNG_COLOR_TYPE_GRAY, 2}))).pixels,
              ElementsAre(0, 85, 170, 255));
}

TEST(Png, TransparentPixelsLieOnWhite) {
  EXPECT_THAT(must(decoded(png_file(2, 1, {10, 20, 30, 0, 0, 100, 255, 51}, {PNG_COLOR_TYPE_RGBA}))).pixels,
              ElementsAre(255, 255, 255, 204, 224, 255));
  EXPECT_THAT(must(decoded(png_file(2, 1, {9, 255, 9, 0}, {PNG_COLOR_TYPE_GA}))).pixels, ElementsAre(9, 255));
  const PngForm palette{.type = PNG_COLOR_TYPE_PALETTE, .palette = {{1, 2, 3}, {4, 5, 6}}, .alphas = {0}};
  EXPECT_THAT(must(decoded(png_file(2, 1, {1, 0}, palette))).pixels, ElementsAre(4, 5, 6, 255, 255, 255));
}

TEST(Png, PaletteOfGreysIsGrey) {
  const auto file = png_file(2, 1, {1, 0}, {.type = PNG_COLOR_TYPE_PALETTE, .palette = {{7, 7, 7}, {9, 9, 9}}});
  EXPECT_EQ(must(decoded(file, Decode::header)).shape.channels, 1);
  EXPECT_THAT(must(decoded(file)).pixels, ElementsAre(9, 7));
}

TEST(Jpeg, EveryColourSpaceGivesTheColour) {
  const auto expect_orange = [](const std::string& file) {
    const auto pixels = must(decoded(file)).pixels;
    const auto expected = repeated({200, 100, 0}, std::size_t{19} * 9);
    ASSERT_EQ(pixels.size(), expected.size());
    for (std::size_t i = 0; i < pixels.size(); ++i) ASSERT_NEAR(pixels[i], expected[i], 2);
  };
  const auto rgb = repeated({200, 100, 0}, std::size_t{19} * 9);
  const auto inks = repeated({255, 128, 0, 200}, std::size_t{19} * 9);
  expect_orange(jpeg_file({19, 9, 3}, rgb));
  expect_orange(jpeg_file({19, 9, 3}, rgb, {.stored = JCS_RGB, .progressive = true}));
  expect_orange(jpeg_file({19, 9, 4}, inks, {JCS_CMYK, JCS_CMYK}));
  expect_orange(jpeg_file({19, 9, 4}, inks, {JCS_CMYK, JCS_YCCK}));
  EXPECT_EQ(must(decoded(jpeg_file({3, 2, 1}, Bytes(6, 77), {JCS_GRAYSCALE, JCS_GRAYSCALE}))).pixels, Bytes(6, 77));
}

TEST(Jpeg, StrayBytesBetweenSegmentsAreHarmless) {
  const auto clean = jpeg_file({16, 16, 3}, noise(768, 2));
  auto stray = clean;
  stray.insert(stray.find("\xFF\xDB"), "junk");
  EXPECT_EQ(must(decoded(stray)).pixels, must(decoded(clean)).pixels);
}

TEST(Jpeg, TooManyScansAreRefused) {
  JpegForm form{.given = JCS_GRAYSCALE, .stored = JCS_GRAYSCALE, .scans = {{1, {0}, 0, 0, 0, 0}}};
  for (int k = 1; k < 64; ++k) form.scans.push_back({1, {0}, k, k, 0, 1});
  EXPECT_TRUE(decoded(jpeg_file({8, 8, 1}, noise(64, 3), form)));
  for (int k = 1; k < 64; ++k) form.scans.push_back({1, {0}, k, k, 1, 0});
  EXPECT_THAT(error_of(decoded(jpeg_file({8, 8, 1}, noise(64, 3), form))),
              HasSubstr("more scans than the limit of 100"));
}

TEST(Exif, OrientationIsReadInBothByteOrdersAndFormats) {
  const auto big = "MM\0*\0\0\0\x08\0\1\x01\x12\0\3\0\0\0\1\0\6\0\0\0\0\0\0"s;
  const auto little = "II*\0\x08\0\0\0\1\0\x12\x01\3\0\1\0\0\0\3\0\0\0\0\0\0\0"s;
  EXPECT_EQ(must(decoded(jpeg_file({2, 1, 3}, Bytes(6), {.exif = big}))).orientation, 6);
  EXPECT_EQ(must(decoded(png_file(2, 1, Bytes(6), {.exif = little}))).orientation, 3);
  for (std::size_t size = 0; size < 20; ++size) EXPECT_EQ(exif_orientation(bytes_of(big).first(size)), 1);
}

TEST(Decode, FileCutAnywhereIsAnError) {
  const auto pixels = noise(192, 4);
  for (const auto& file :
       {png_file(8, 8, pixels), jpeg_file({8, 8, 3}, pixels), jpeg_file({8, 8, 3}, pixels, {.progressive = true})}) {
    for (std::size_t size = 4; size < file.size(); size += 7) {
      ASSERT_THAT(error_of(decoded(file.substr(0, size))), AllOf(HasSubstr("photo.gif"), HasSubstr("cut short")))
          << size;
    }
  }
}

TEST(Decode, GarbledFileIsAnErrorOrAWholePicture) {
  const auto pixels = noise(768, 5);
  Random random(6, Stream::faults);
  for (const auto& file : {png_file(16, 16, pixels), jpeg_file({16, 16, 3}, pixels, {.progressive = true})}) {
    int refused = 0;
    for (int trial = 0; trial < 200; ++trial) {
      auto garbled = file;
      garbled[random.below(file.size())] ^= 0x55;
      const auto picture = decoded(garbled);
      refused += picture ? 0 : 1;
      ASSERT_TRUE(!picture || picture->pixels.size() == picture->shape.bytes());
    }
    EXPECT_GT(refused, 20);
  }
}

TEST(Decode, ImageOfGigabytesIsRefusedFromItsHeader) {
  auto png = png_file(1, 1, Bytes(3));
  png.replace(16, 8, big_endian(50'000) + big_endian(50'000));
  png.replace(29, 4, big_endian(static_cast<std::uint32_t>(crc32(0, bytes_of(png).data() + 12, 17))));
  auto jpeg = jpeg_file({1, 1, 3}, Bytes(3), {.stored = JCS_RGB, .progressive = true});
  const auto sizes = jpeg.find("\xFF\xC2") + 5;
  jpeg.replace(sizes, 4, big_endian(50'000U << 16 | 50'000U));
  for (const auto& file : {png, jpeg}) {
    EXPECT_THAT(error_of(decoded(file, Decode::header)), HasSubstr("7.5 GB. The limit is 250,000,000 pixels"));
  }
  jpeg.replace(sizes, 4, big_endian(15'000U << 16 | 15'000U));
  EXPECT_THAT(error_of(decoded(jpeg)), HasSubstr("more than the limit of 1.1 GB"));
}

TEST(Decode, OtherFormatsAreRefusedByName) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"GIF89a", "a GIF"},        {"RIFF1234WEBPVP8 ", "a WebP"},
      {"BM123456", "a BMP"},      {"II*\0"s, "a TIFF"},
      {"1234ftypheic", "a HEIC"}, {"version https://git-lfs.github.com/spec/v1", "git lfs pull"},
      {"", "is empty"},           {"<html>", "not a PNG or JPEG"}};
  for (const auto& [bytes, words] : cases) EXPECT_THAT(error_of(decoded(bytes)), HasSubstr(words));
}

TEST(Fit, EachOrientationIsTurnedUpright) {
  const std::vector<Bytes> upright{{1, 2, 3, 4}, {2, 1, 4, 3}, {4, 3, 2, 1}, {3, 4, 1, 2},
                                   {1, 3, 2, 4}, {3, 1, 4, 2}, {4, 2, 3, 1}, {2, 4, 1, 3}};
  for (int turn = 1; turn <= 8; ++turn) {
    EXPECT_EQ(fit_to_square({{4, 2, 1}, {0, 1, 2, 0, 0, 3, 4, 0}, turn}, {2, 1}), upright[turn - 1]) << turn;
  }
}

TEST(Fit, ChannelsAreMergedOrRepeated) {
  EXPECT_THAT(fit_to_square({{1, 1, 3}, {255, 0, 0}}, {1, 1}), ElementsAre(76));
  EXPECT_THAT(fit_to_square({{1, 1, 1}, {9}}, {1, 3}), ElementsAre(9, 9, 9));
  EXPECT_EQ(fit_to_square({{1, 1'000'000, 1}, Bytes(1'000'000, 200)}, {224, 1, 0.875}),
            Bytes(std::size_t{224} * 224, 200));
}

TEST(Fit, ResizingGivesThePixelsOfPillow) {
  Picture picture{{11, 7, 1}};
  for (int i = 0; i < 77; ++i) picture.pixels.push_back(static_cast<std::uint8_t>(i * i * 7));
  // resize((6, 4), BICUBIC).crop((1, 0, 4, 3)), and the first row of resize((14, 9), BICUBIC).crop((2, 0, 11, 9)).
  EXPECT_THAT(fit_to_square(picture, {3, 1, 0.75}), ElementsAre(89, 79, 185, 128, 105, 174, 161, 83, 114));
  EXPECT_THAT(fit_to_square(picture, {9, 1}) | std::views::take(9) | std::ranges::to<Bytes>(),
              ElementsAre(5, 30, 64, 105, 156, 222, 234, 83, 174));
}

}  // namespace
}  // namespace potluck::decode_test
