// An image's record is its class in 32 bits, and then (channels, side, side) bytes.
#include <algorithm>

#include "data/image_survey.h"
#include "image/augment.h"
#include "image/classes.h"

namespace potluck {
namespace {

using Label = std::uint32_t;
constexpr Label no_label = 0xFFFFFFFF;

// An encoding may come from a stranger too, and its fields' ranges do not relate them.
Result<const ImageSpec*> checked_image(const Encoding& encoding) {
  if (const auto& image = encoding.image; image && image->side > 0 && (image->channels == 1 || image->channels == 3)) {
    const auto each = [&](const std::vector<double>& values, Range range) {
      return values.size() == image->channels && std::ranges::all_of(values, [&](double v) { return range.holds(v); });
    };
    if (each(image->mean, {-1000, 1000}) && each(image->deviation, {1e-4, 1000})) return &*image;
  }
  return fail(Cause::damaged, "the model's images need 1 or 3 channels, with a mean and a positive deviation for each");
}

std::size_t image_record_bytes(const Encoding& encoding) {
  return sizeof(Label) + (encoding.image ? square_of(*encoding.image).values() : 0);
}

Result<> each_image_record(const RecordFiles& files, const Encoding& encoding, const VisitRecord& visit) {
  const auto square = square_of(*TRY(checked_image(encoding)));
  const bool labelled = wants_labels(files);
  const auto sources = TRY(list_images(files.folder, files.names, labelled, watch_between(files, 0, 0.05)));
  const ClassIndex classes(encoding.classes);
  Bytes record;
  return each_image(sources, square, 1, watch_between(files, 0.05, 1), [&](const FittedImage& image) -> Result<> {
    record.clear();
    append_value(record, labelled ? TRY(classes.find(image.source, image.number)) : no_label);
    append(record, image.pixels);
    auto origin = image.source.path.string();
    if (image.source.form != ImageForm::single) origin += format_text(":{}", image.index + 1);
    return visit({record, origin});
  });
}

Distortions distortions_for(Task task, std::span<const Augment> augment) {
  if (task == Task::swav) return {.flip = true, .crop = true, .color = true, .strong = true};
  const auto has = [&](Augment kind) { return std::ranges::contains(augment, kind); };
  return {has(Augment::shift), has(Augment::flip), has(Augment::crop), has(Augment::color)};
}

void normalise(std::span<float> view, const ImageSpec& image) {
  const auto plane = square_of(image).plane();
  for (std::size_t c = 0; c < image.channels; ++c) {
    const auto mean = static_cast<float>(255 * image.mean[c]);
    const auto scale = static_cast<float>(1 / (255 * image.deviation[c]));
    for (float& value : view.subspan(c * plane, plane)) value = (value - mean) * scale;
  }
}

Result<> add_label(Batch& batch, Label label, const Encoding& encoding) {
  if (label != no_label && label >= encoding.classes.size()) {
    return fail(Cause::damaged, "an image in the data is of class {}, but there are only {}", label,
                encoding.classes.size());
  }
  if (batch.labels.size() != (label == no_label ? 0 : batch.samples)) {
    return fail(Cause::damaged, "some images in the data have a label, and some have none");
  }
  if (label != no_label) batch.labels.push_back(static_cast<std::int32_t>(label));
  return {};
}

Result<> add_image(Batch& batch, ByteView record, const Encoding& encoding, Task task, std::span<const Augment> augment,
                   Random& random) {
  const auto& image = *TRY(checked_image(encoding));
  INVARIANT(record.size() == image_record_bytes(encoding), "{} bytes", record.size());
  ByteReader reader(record);
  const auto label = reader.read<Label>();
  if (task != Task::swav) TRY(add_label(batch, label, encoding));
  const auto square = square_of(image);
  const auto distortions = distortions_for(task, augment);
  for (auto views = task == Task::swav ? swav_views : 1; views > 0; --views) {
    batch.values.resize(batch.values.size() + square.values());
    const auto view = std::span(batch.values).last(square.values());
    draw_view(reader.rest(), square, distortions, random, view);
    normalise(view, image);
  }
  ++batch.samples;
  return {};
}

}  // namespace

const RecordKind image_records{survey_images, image_record_bytes, each_image_record, add_image};

}  // namespace potluck
