// What decides the last bits of a unit's result. C++20, for the engine's own build.
#pragma once

#include <string>

#include "spec/recipe.h"

namespace potluck {

// Two machines that agree on all of this compute the same contribution for a unit.
struct Arithmetic {
  std::string engine;  // with its version
  std::string device;
  Precision precision = Precision::float32;
  std::uint32_t threads = 1;
  std::uint32_t micro_batch = 1;

  void fields(auto& field) {
    field("engine", engine, Range{0, 100});
    field("device", device, Range{0, 100});
    field("precision", precision);
    field("threads", threads);
    field("micro_batch", micro_batch);
  }
};

}  // namespace potluck
