// A model family with its sizes, and the graph that it stands for. C++20, for the engine's own build.
#pragma once

#include <array>

#include "base/fields.h"
#include "spec/graph.h"

namespace potluck {

enum class Family { gpt2 };
constexpr auto names_of(Family) { return std::to_array<std::string_view>({"gpt2"}); }

struct ModelSpec {
  Family family = Family::gpt2;
  std::uint32_t layers = 4;
  std::uint32_t heads = 4;
  std::uint32_t width = 128;
  std::uint32_t context = 64;
  bool bias = false;

  void fields(auto& field) {
    field("family", family);
    field("layers", layers, Range{1, 256});
    field("heads", heads, Range{1, 256});
    field("width", width, Range{2, 32'768});
    field("context", context, Range{2, 32'768});
    field("bias", bias);
  }
};

// Takes no memory for weights. `heads` divides `width`.
Graph build_graph(const ModelSpec& model, std::uint32_t vocabulary);

Graph build_gpt2(const ModelSpec& model, std::uint32_t vocabulary);

}  // namespace potluck
