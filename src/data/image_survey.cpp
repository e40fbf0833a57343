#include "data/image_survey.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "image/classes.h"
#include "reader/words.h"

namespace potluck {
namespace {

constexpr std::uint32_t largest_chosen_side = 224;

// The mean and deviation come from about this many images, or fewer where they are large.
constexpr std::uint64_t most_sampled = 1024;
constexpr std::uint64_t fewest_sampled = 32;
constexpr std::uint64_t sampled_pixels = 250'000'000;

// The median shorter side, so that most images are not enlarged, as a multiple of 8, which halves evenly three times.
std::uint32_t choose_side(std::span<const ImageSource> sources) {
  std::map<std::uint32_t, std::uint64_t> by_side;
  bool square = true;
  for (const auto& source : sources) {
    by_side[std::min(source.shape.width, source.shape.height)] += source.count;
    square = square && source.shape.width == source.shape.height;
  }
  auto median = by_side.begin();
  const auto total = count_images(sources);
  for (auto below = median->second; 2 * below < total; below += median->second) ++median;
  const auto side = std::min(median->first, largest_chosen_side);
  return square && by_side.size() == 1 ? side : std::max(8U, side / 8 * 8);
}

// It shares no factor with 10, so as not to fall in step with 2, 10 or 100 classes that take turns.
std::uint64_t sample_stride(std::span<const ImageSource> sources) {
  const auto total = count_images(sources);
  std::uint64_t pixels = 0;
  for (const auto& source : sources) pixels += source.count * source.shape.pixels();
  const auto wanted = std::clamp(sampled_pixels / (pixels / total), fewest_sampled, most_sampled);
  auto stride = (total + wanted - 1) / wanted;
  while (std::gcd(stride, 10) != 1) ++stride;
  return stride;
}

Result<> measure_levels(std::span<const ImageSource> sources, const Watch& watch, ImageSpec& image) {
  const auto square = square_of(image);
  std::array<std::uint64_t, 3> sums{};
  std::array<std::uint64_t, 3> squares{};
  double count = 0;
  TRY(each_image(sources, square, sample_stride(sources), watch, [&](const FittedImage& fitted) {
    for (std::size_t c = 0; c < square.channels; ++c) {
      for (const std::uint64_t level : fitted.pixels.subspan(c * square.plane(), square.plane())) {
        sums[c] += level;
        squares[c] += level * level;
      }
    }
    count += static_cast<double>(square.plane());
    return Result<>();
  }));
  const auto rounded = [](double level) { return std::round(level / 255 * 1e4) / 1e4; };
  image.mean.clear();
  image.deviation.clear();
  for (std::size_t c = 0; c < square.channels; ++c) {
    const double mean = static_cast<double>(sums[c]) / count;
    const double variance = static_cast<double>(squares[c]) / count - mean * mean;
    image.mean.push_back(rounded(mean));
    // A channel that never varies must not be divided by zero.
    image.deviation.push_back(std::max(0.01, rounded(std::sqrt(std::max(variance, 0.0)))));
  }
  return {};
}

Result<std::vector<std::string>> choose_classes(const RecordFiles& files, std::span<const ImageSource> sources,
                                                const Encoding* base) {
  if (base != nullptr && !base->classes.empty() && !files.model.new_head) {
    TRY(ClassIndex(base->classes).check(sources, files.stop));
    return base->classes;
  }
  auto classes = TRY(find_classes(sources, files.stop));
  if (classes.size() >= 2) return classes;
  return fail(Cause::input,
              "all the images are of one class, {}. Put them in a folder for each class and name the folder above "
              "those, or set `task = \"swav\"` to learn without labels.",
              say_cell(classes.front()));
}

}  // namespace

Watch watch_between(const RecordFiles& files, double from, double to) {
  if (!files.progress) return {files.stop};
  return {files.stop, [&files, from, to](double share) { files.progress(from + (to - from) * share); }};
}

Result<Encoding> survey_images(const RecordFiles& files, const Encoding* base) {
  const auto& model = files.model;
  if (model.task != Task::classify && model.task != Task::swav) {
    return fail(Cause::input, "images cannot serve the task `{}`. Use `classify` or `swav`.", name_of(model.task));
  }
  if (model.channels == 2) return fail(Cause::input, "an image cannot have 2 `channels`. Use 1 for grey, or 3.");
  const auto sources = TRY(list_images(files.folder, files.names, wants_labels(files), watch_between(files, 0, 0.5)));
  Encoding encoding{.kind = DataKind::images};
  if (wants_labels(files)) encoding.classes = TRY(choose_classes(files, sources, base));

  auto image = base == nullptr ? ImageSpec() : base->image.value_or(ImageSpec());
  if (model.image != 0) image.side = model.image;
  if (model.channels != 0) image.channels = model.channels;
  if (image.side == 0) image.side = choose_side(sources);
  if (image.channels == 0) {
    image.channels =
        std::ranges::all_of(sources, [](const auto& source) { return source.shape.channels == 1; }) ? 1 : 3;
  }
  if (image.mean.size() != image.channels || image.deviation.size() != image.channels) {
    TRY(measure_levels(sources, watch_between(files, 0.5, 1), image));
  }
  encoding.image = std::move(image);
  return encoding;
}

}  // namespace potluck
