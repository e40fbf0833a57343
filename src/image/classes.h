// The classes of images: finding them, and matching labels to those that a model has.
#pragma once

#include <map>

#include "image/source.h"

namespace potluck {

// Names that differ only in case or spaces are one class. Numbers come first, by value, and then names in order. Each
// class takes its commonest spelling. If every file is CIFAR with one list of names, it is that list.
Result<std::vector<std::string>> find_classes(std::span<const ImageSource> sources, const std::stop_token& stop);

class ClassIndex {
 public:
  // They must outlive it.
  explicit ClassIndex(std::span<const std::string> classes);

  // `number` is an image's label in IDX or CIFAR. Where only one side has names, it counts the classes from 0.
  Result<std::uint32_t> find(const ImageSource& source, std::uint8_t number) const;

  // Fails if any image has a label that `find` does not know.
  Result<> check(std::span<const ImageSource> sources, const std::stop_token& stop) const;

 private:
  std::span<const std::string> classes_;
  std::map<std::string, std::uint32_t> by_key_;
  bool numeric_ = true;
};

}  // namespace potluck
