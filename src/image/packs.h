// Files that hold many images: IDX, as MNIST comes, and CIFAR's binary version.
#pragma once

#include <array>
#include <optional>

#include "image/source.h"

namespace potluck {

// A file with one dimension holds labels, and its `shape` is empty. Yields nothing if the file is not IDX.
Result<std::optional<ImageSource>> probe_idx(const OpenFile& file, std::string_view start);

// The labels that lie beside an IDX file of images under the matching name, packed or not.
std::optional<fs::path> find_idx_labels(const fs::path& images);

// Without a last .gz or .zst.
fs::path unpacked_name(const fs::path& path);

// The format has no header, so only the name and the size tell.
bool has_cifar_name(const fs::path& path);
Result<ImageSource> probe_cifar(const OpenFile& file, bool labelled);
bool names_cifar_classes(const fs::path& path);

// `picture` is in the file's own shape, and `number` is 0 where there are no labels.
using VisitPacked = std::function<Result<>(std::uint64_t index, std::uint8_t number, const Picture& picture)>;
Result<> each_in_idx(const ImageSource& source, const VisitPacked& visit);
Result<> each_in_cifar(const ImageSource& source, const VisitPacked& visit);

// How many of the file's images bear each number.
using LabelCounts = std::array<std::uint64_t, 256>;
Result<LabelCounts> count_idx_labels(const ImageSource& source, const std::stop_token& stop);
Result<LabelCounts> count_cifar_labels(const ImageSource& source, const std::stop_token& stop);

}  // namespace potluck
