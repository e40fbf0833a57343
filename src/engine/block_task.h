// A run through some of a graph's layers, for a model that is split among machines.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace potluck {

// LoRA's pairs, A and then B for each layer in turn. They belong to the caller, and come with its call.
struct Adapting {
  std::uint32_t rank = 0;
  double alpha = 1;
  std::vector<std::uint32_t> layers;  // linear ones, in order

  void fields(auto& field) {
    field("rank", rank);
    field("alpha", alpha);
    field("layers", layers);
  }
};

// It comes with a batch, whose `values` are the input (B, T, C) and then the adapters.
//
//   The batch also has          The answer's `values`       Its `answers`
//   nothing                     the output
//   `answers`, its gradient     the input's gradient        the adapters' gradient
//   `targets`                   the input's gradient        the sum of their losses
struct BlockTask {
  // Each is a layer whose output is all that later ones read. The first is the input; there are two or more. A
  // backward pass keeps only these outputs, and computes the rest again.
  std::vector<std::uint32_t> cuts;
  Adapting adapting;
  // Keeps keys, values and adapters under this number. After the first call it goes on from the `seen` tokens.
  std::optional<std::uint64_t> sequence;
  std::uint32_t seen = 0;
  std::vector<std::uint64_t> ended;  // sequences to forget first

  void fields(auto& field) {
    field("cuts", cuts);
    adapting.fields(field);
    field("sequence", sequence);
    field("seen", seen);
    field("ended", ended);
  }
};

}  // namespace potluck
