// The files that hold a data set's images.
#pragma once

#include <functional>
#include <stop_token>

#include "base/files.h"
#include "image/picture.h"

namespace potluck {

enum class ImageForm { single, idx, cifar10, cifar100 };

struct ImageSource {
  fs::path path;
  ImageForm form = ImageForm::single;
  ImageShape shape;
  std::uint64_t count = 1;

  // These stay empty if labels are not wanted.
  std::string folder;              // a single image's class, as its folder spells it
  fs::path labels;                 // the file that labels an IDX file
  std::vector<std::string> names;  // of a CIFAR file's classes, by number, if a list lies beside it
};

struct Watch {
  std::stop_token stop;
  std::function<void(double share)> progress;  // may be empty

  // Reports progress, and fails once stopped.
  Result<> reached(std::uint64_t done, std::uint64_t total) const {
    if (stop.stop_requested()) return fail(Cause::cancelled, "stopped while reading images");
    if (progress) progress(static_cast<double>(done) / static_cast<double>(total));
    return {};
  }
};

// Reads every file's header, and no pixels. There is at least one image. The order is that of `names`, and within a
// name that of the classes and then the paths, so it does not depend on how a class is spelt.
Result<std::vector<ImageSource>> list_images(const fs::path& folder, std::span<const std::string> names, bool labelled,
                                             const Watch& watch);

std::uint64_t count_images(std::span<const ImageSource> sources);

struct FittedImage {
  const ImageSource& source;
  std::uint64_t index;  // within its file
  std::uint8_t number;  // its label, in IDX or CIFAR
  ByteView pixels;      // (channels, side, side)
};

// Visits every `stride`th image in order, on the calling thread. Single images are decoded on several.
Result<> each_image(std::span<const ImageSource> sources, const Square& square, std::uint64_t stride,
                    const Watch& watch, const std::function<Result<>(const FittedImage&)>& visit);

}  // namespace potluck
