// The types of number that a safetensors file holds.
#pragma once

#include "base/bytes.h"

namespace potluck {

struct NumberType {
  std::string_view name;  // as in the file's header
  std::size_t bytes = 0;
  bool holds_weights = false;  // the others hold counts, masks, or quantised weights that need scales
  void (*widen)(ByteView from, std::span<float> into) = nullptr;
};

// Null for a name that is not known.
const NumberType* find_number_type(std::string_view name);

}  // namespace potluck
