#include <set>

#include "../image/image_files.h"
#include "base/hash.h"
#include "data/records.h"
#include "expect.h"

namespace potluck::image_test {
namespace {

using testing::AllOf;
using testing::DoubleNear;
using testing::ElementsAre;
using Names = std::vector<std::string>;

class Images : public testing::Test {
 protected:
  RecordFiles files(Names names) const {
    return {model, keys, scratch.path(), std::move(names), labelled, stop.get_token()};
  }
  Result<Encoding> survey(Names names, const Encoding* base = nullptr) const {
    return image_records.survey(files(std::move(names)), base);
  }

  Result<std::vector<Bytes>> records(Names names, const Encoding& encoding) const {
    std::vector<Bytes> all;
    TRY(image_records.each_record(files(std::move(names)), encoding, [&](const Record& record) {
      EXPECT_EQ(record.bytes.size(), image_records.record_bytes(encoding));
      all.push_back(copy_of(record.bytes));
      return Result<>();
    }));
    return all;
  }

  // Each record as its label and its first pixel.
  Names read(const Names& names, const Encoding& encoding) const {
    Names all;
    for (const auto& record : must(records(names, encoding))) {
      all.push_back(format_text("{}:{}", ByteReader(record).read<std::int32_t>(), record[4]));
    }
    return all;
  }
  Names read(const Names& names) const { return read(names, must(survey(names))); }

  // Flat grey images, of the levels 1, 2, 3 and so on.
  void put(const Names& names, std::uint32_t width = 4, std::uint32_t height = 4) {
    for (const auto& name : names) scratch.write(name, flat_png(width, height, ++level));
  }

  Scratch scratch;
  ModelSpec model{.family = Family::resnet, .input = Input::images, .task = Task::classify};
  DataFiles keys;
  bool labelled = true;
  std::stop_source stop;
  std::uint8_t level = 0;
};

Encoding encoding_of(std::uint32_t side, std::uint32_t channels, Names classes) {
  const ImageSpec image{side, channels, 1, std::vector(channels, 0.0), std::vector(channels, 1.0 / 255)};
  return {.kind = DataKind::images, .image = image, .classes = std::move(classes)};
}

TEST_F(Images, UntidyFoldersGiveWhatCleanOnesDo) {
  put({"d/cat/a.png", "d/Cat /b.jpg", "d/cat/more/c", "d/Hot  dog/a.png", "d/caf\u00E9/a.png", "d/CAFE\u0301/b.png"});
  for (const auto* litter : {"d/.DS_Store", "d/cat/._a.png", "d/README", "d/cat/labels.CSV"})
    scratch.write(litter, "x");
  EXPECT_THAT(must(survey({"d"})).classes, ElementsAre("caf\u00E9", "cat", "Hot dog"));
  EXPECT_THAT(read({"d/"}), ElementsAre("0:5", "0:6", "1:1", "1:2", "1:3", "2:4"));
}

TEST_F(Images, ClassIsTheParentForGlobsFilesAndClassFolders) {
  put({"d/10/a.png", "d/9/a.png", "d/other/a.png"});
  EXPECT_THAT(must(survey({"d/*/*.png"})).classes, ElementsAre("9", "10", "other"));
  EXPECT_THAT(read({"d/other", "d/9/a.png", "d/9"}), ElementsAre("1:3", "0:2"));
}

TEST_F(Images, LayoutWithoutClassesIsExplained) {
  put({"split/train/a/1.png", "split/Test/a/1.png", "flat/1.png", "flat/2.png", "loose/a/1.png", "loose/2.png"});
  EXPECT_THAT(error_of(survey({"split"})), HasSubstr("train = [\"images/train\"]"));
  EXPECT_THAT(error_of(survey({"flat"})), HasSubstr("of one class, \"flat\""));
  EXPECT_THAT(error_of(survey({"loose"})), HasSubstr("2.png lies beside"));
  put({"vehicles/train/1.png", "vehicles/bus/1.png"});
  EXPECT_THAT(must(survey({"vehicles"})).classes, ElementsAre("bus", "train"));
  model.task = Task::swav;
  EXPECT_THAT(must(survey({"split", "flat", "loose"})).classes, ElementsAre());
  EXPECT_THAT(read({"loose"}), ElementsAre("-1:6", "-1:5"));
}

TEST_F(Images, FileThatIsNoImageIsNamed) {
  put({"d/a/1.png", "d/b/1.png"});
  const auto encoding = must(survey({"d"}));
  scratch.write("d/b/2.png", flat_png(4, 4, 0).substr(0, 50));
  EXPECT_THAT(error_of(records({"d"}, encoding)), HasSubstr("2.png is a broken PNG: it is cut short"));
  scratch.write("d/a/page.jpg", "<html>");
  EXPECT_THAT(error_of(survey({"d"})), HasSubstr("page.jpg is not a PNG or JPEG"));
  scratch.write("notes/README.md", "x");
  EXPECT_THAT(error_of(survey({"notes"})), HasSubstr("no images in"));
  stop.request_stop();
  EXPECT_EQ(survey({"d"}).error().cause, Cause::cancelled);
}

TEST_F(Images, SizeAndLevelsComeFromTheData) {
  scratch.write("d/a/1.png", flat_png(30, 30, 51));
  scratch.write("d/b/1.png", flat_png(30, 30, 153));
  const auto grey = must(must(survey({"d"})).image);
  EXPECT_EQ(std::tuple(grey.side, grey.channels, grey.crop), std::tuple(30, 1, 1));
  EXPECT_THAT(grey.mean, ElementsAre(0.4));
  EXPECT_THAT(grey.deviation, ElementsAre(0.2));
  scratch.write("d/b/2.png", png_file(1, 2, Bytes(6)));
  const auto mixed = must(must(survey({"d"})).image);
  EXPECT_EQ(std::pair(mixed.side, mixed.channels), std::pair(24U, 3U));
  put({"large/a/1.png", "large/b/1.png"}, 300, 300);
  EXPECT_EQ(must(must(survey({"large"})).image).side, 224);
}

TEST_F(Images, BaseKeepsItsInputsAndClassesUnlessTheModelSaysOtherwise) {
  put({"d/Dog/1.png", "e/fox/1.png"});
  const Encoding base{.image = ImageSpec{16, 3, 0.875, {0.1, 0.2, 0.3}, {1, 1, 1}}, .classes = {"dog", "cat"}};
  model.image = 8;
  const auto encoding = must(survey({"d"}, &base));
  const auto image = must(encoding.image);
  EXPECT_EQ(std::tuple(image.side, image.crop, image.mean), std::tuple(8, 0.875, std::vector{0.1, 0.2, 0.3}));
  EXPECT_EQ(encoding.classes, base.classes);
  EXPECT_THAT(read({"d"}, encoding), ElementsAre("0:1"));
  EXPECT_THAT(error_of(survey({"e"}, &base)), AllOf(HasSubstr("\"fox\""), HasSubstr("new_head")));
  EXPECT_THAT(error_of(records({"e"}, encoding)), HasSubstr("\"fox\""));
  model.new_head = true;
  EXPECT_THAT(must(survey({"e", "d"}, &base)).classes, ElementsAre("Dog", "fox"));
}

TEST_F(Images, IdxFindsItsLabelsHoweverItIsNamed) {
  const auto images = idx_file({3, 1, 1}, {50, 60, 70});
  scratch.write("m/t-images-idx3-ubyte", images);
  write_gzip(scratch.path() / "m/t-images-idx3-ubyte.gz", images);
  write_gzip(scratch.path() / "m/t-labels-idx1-ubyte.gz", idx_file({3}, {10, 2, 10}));
  scratch.write("x", images);
  scratch.write("y", idx_file({3}, {10, 2, 10}));
  for (const auto& names : std::vector<Names>{{"m"}, {"m/t-*"}, {"m/t-images-idx3-ubyte.gz"}, {"y", "x"}}) {
    EXPECT_THAT(read(names), ElementsAre("1:50", "0:60", "1:70")) << names.front();
  }
  EXPECT_THAT(error_of(survey({"x"})), HasSubstr("x has no labels"));
  EXPECT_THAT(error_of(survey({"y"})), HasSubstr("y holds labels for none"));
  EXPECT_THAT(error_of(records({"m"}, encoding_of(1, 1, {"0", "1", "10"}))), HasSubstr("the label \"2\""));
  labelled = false;
  EXPECT_THAT(read({"x"}), ElementsAre("-1:50", "-1:60", "-1:70"));
}

TEST_F(Images, IdxHeaderThatLiesIsRefused) {
  scratch.write("labels", idx_file({2}, {0, 1}));
  const auto refusal = [&](const std::string& images, bool packed) {
    const auto path = scratch.write("images", images);
    if (packed) write_gzip(path, images);
    return error_of(survey({"images"}));
  };
  EXPECT_THAT(refusal(idx_file({2, 28, 28}, {1}), false), HasSubstr("claims 1,584 bytes, but the file has 17"));
  EXPECT_THAT(refusal(idx_file({2, 28, 28}, {1}), true), HasSubstr("cut short"));
  EXPECT_THAT(refusal(idx_file({2, 1, 1}, {1, 2, 3}), true), HasSubstr("more than its header says"));
  EXPECT_THAT(refusal(idx_file({2, 60'000, 60'000}, {1}), true), HasSubstr("4,096 pixels"));
  EXPECT_THAT(refusal(idx_file({2, 0, 1}, {}), false), HasSubstr("The limits for IDX"));
  EXPECT_THAT(refusal(idx_file({3, 1, 1}, {1, 2, 3}), false), AllOf(HasSubstr("3 images"), HasSubstr("2 labels")));
}

TEST_F(Images, CifarTakesNamesFromTheListBesideIt) {
  const auto pixels = noise(3072, 1);
  const std::string image(text_of(pixels));
  scratch.write("c/a.bin", "\2" + image + "\1" + image);
  const auto numbered = must(survey({"c"}));
  EXPECT_THAT(numbered.classes, ElementsAre("1", "2"));
  EXPECT_EQ(text_of(must(records({"c"}, numbered)).front()).substr(4), image);
  const auto labels = [&](const Encoding& encoding) {
    const auto all = must(records({"c"}, encoding));
    return std::pair<int, int>(all.at(0).front(), all.at(1).front());
  };
  EXPECT_EQ(labels(encoding_of(32, 3, {"a", "b", "c"})), std::pair(2, 1));
  scratch.write("c/batches.meta.txt", "ship\r\ncat\r\nbird\r\n\r\n");
  EXPECT_THAT(must(survey({"c"})).classes, ElementsAre("ship", "cat", "bird"));
  EXPECT_EQ(labels(encoding_of(32, 3, {"Bird", "cat"})), std::pair(0, 1));
  EXPECT_EQ(labels(numbered), std::pair(1, 0));
  scratch.write("c/b.bin", "\3" + image);
  EXPECT_THAT(error_of(survey({"c"})), HasSubstr("has only 3 names"));
  scratch.write("c/b.bin", image);
  EXPECT_THAT(error_of(survey({"c"})), HasSubstr("no whole number of CIFAR records"));
  scratch.write("hundred/a.bin", "\1\x63" + image + "\1\7" + image);
  EXPECT_THAT(must(survey({"hundred"})).classes, ElementsAre("7", "99"));
}

TEST_F(Images, MnistAndCifarHaveTheirKnownLevels) {
  if (!std::filesystem::exists(shared_data())) GTEST_SKIP() << "the shared data is absent";
  const Names digits{shared_data() / "mnist/t10k-images-idx3-ubyte.gz"};
  const auto mnist = must(survey(digits));
  EXPECT_THAT(must(mnist.image).mean, ElementsAre(DoubleNear(0.131, 0.01)));
  EXPECT_THAT(must(mnist.image).deviation, ElementsAre(DoubleNear(0.308, 0.01)));
  const auto all = read(digits, mnist);
  EXPECT_EQ(all.size(), 10'000);
  EXPECT_THAT(std::span(all).first(3), ElementsAre("7:0", "2:0", "1:0"));
  const auto cifar = must(survey({shared_data() / "cifar10"}));
  EXPECT_EQ(cifar.classes.size(), 10);
  EXPECT_THAT(must(cifar.image).mean,
              ElementsAre(DoubleNear(0.49, 0.02), DoubleNear(0.48, 0.02), DoubleNear(0.45, 0.02)));
}

Bytes record_of(std::uint32_t label, const Bytes& pixels) {
  Bytes record;
  append_value(record, label);
  append(record, pixels);
  return record;
}

// Its values are levels from 0 to 255.
std::vector<float> view_of(const Bytes& pixels, std::uint32_t side, const std::vector<Augment>& augment,
                           std::uint32_t seed, Task task = Task::classify) {
  const auto encoding = encoding_of(side, static_cast<std::uint32_t>(pixels.size() / side / side), {"a"});
  Batch batch;
  Random random(seed, Stream::augmentation);
  must(image_records.add_to(batch, record_of(0, pixels), encoding, task, augment, random));
  EXPECT_EQ(batch.samples, 1);
  EXPECT_EQ(batch.labels.size(), task == Task::swav ? 0 : 1);
  return batch.values;
}

// Each pixel is its column's number.
Bytes ramp(std::size_t side) {
  Bytes pixels(side * side);
  for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = static_cast<std::uint8_t>(i % side);
  return pixels;
}

TEST(ImageBatch, SampleIsNormalisedAndAStrangersRecordIsChecked) {
  Encoding encoding{.image = ImageSpec{1, 3, 1, {0, 0.2, 1}, {1, 0.5, 2}}, .classes = {"a", "b"}};
  Batch batch;
  Random random(1, Stream::augmentation);
  const auto add = [&](std::uint32_t label) {
    return image_records.add_to(batch, record_of(label, {255, 102, 0}), encoding, Task::classify, {}, random);
  };
  must(add(1));
  EXPECT_THAT(batch.values, testing::Pointwise(testing::FloatEq(), {1.0F, 0.4F, -0.5F}));
  EXPECT_THAT(error_of(add(2)), HasSubstr("of class 2"));
  EXPECT_THAT(error_of(add(0xFFFFFFFF)), HasSubstr("some have none"));
  encoding.image = ImageSpec{1, 3, 1, {0}, {1}};
  EXPECT_THAT(error_of(add(0)), HasSubstr("a mean and a positive deviation"));
  EXPECT_THAT(batch.labels, ElementsAre(1));
  EXPECT_EQ(batch.samples, 1);
}

TEST(ImageBatch, ShiftRepeatsTheEdgeAndFlipMirrors) {
  std::set<std::pair<int, bool>> seen;
  for (std::uint32_t seed = 0; seed < 100; ++seed) {
    auto view = view_of(ramp(28), 28, {Augment::shift, Augment::flip}, seed);
    const bool mirrored = view[0] > view[27];
    if (mirrored) std::ranges::reverse(view);
    const int shift = static_cast<int>(view[14]) - 14;
    for (int i = 0; i < 28 * 28; ++i) ASSERT_EQ(view[i], std::clamp(i % 28 + shift, 0, 27));
    ASSERT_LE(std::abs(shift), 2);
    seen.emplace(shift, mirrored);
  }
  EXPECT_EQ(seen.size(), 10);
}

TEST(ImageBatch, CropEnlargesAPartAndColourKeepsGreyGrey) {
  std::set<float> widths;
  std::set<float> greys;
  for (std::uint32_t seed = 0; seed < 50; ++seed) {
    const auto view = view_of(ramp(32), 32, {Augment::crop}, seed);
    ASSERT_TRUE(std::ranges::is_sorted(std::span(view).first(32)));
    widths.insert(view[31] - view[0]);
    const auto tinted = view_of({100, 100, 100}, 1, {Augment::color}, seed);
    ASSERT_THAT(tinted, testing::Each(testing::FloatNear(tinted[0], 0.01F)));
    greys.insert(tinted[0]);
  }
  EXPECT_THAT(*widths.begin(), AllOf(testing::Gt(20), testing::Lt(25)));
  EXPECT_THAT(*greys.begin(), AllOf(testing::Ge(80), testing::Lt(85)));
  EXPECT_THAT(*greys.rbegin(), AllOf(testing::Gt(115), testing::Le(120)));
}

// A change to this hash changes every campaign's weights.
TEST(ImageBatch, ViewsHaveTheSameBitsOnEveryMachine) {
  Bytes all;
  for (std::uint32_t seed = 0; seed < 20; ++seed) {
    const auto pixels = noise(3072, seed);
    const auto views = view_of(pixels, 32, {}, seed, Task::swav);
    ASSERT_EQ(views.size(), 2 * pixels.size());
    ASSERT_FALSE(std::ranges::equal(std::span(views).first(3072), std::span(views).last(3072)));
    ASSERT_THAT(views, testing::Each(AllOf(testing::Ge(0), testing::Le(255))));
    append(all, bytes_of(views));
    append(all, bytes_of(view_of(pixels, 32, {Augment::shift, Augment::flip, Augment::crop, Augment::color}, seed)));
  }
  EXPECT_EQ(hash_of(all).brief(), "db8b3a8fb176");
}

}  // namespace
}  // namespace potluck::image_test
