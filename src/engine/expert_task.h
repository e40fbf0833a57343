// Experts on other machines: what an engine asks of them, and what a host asks of its engine. C++20, for the engine's
// own build.
#pragma once

#include <functional>

#include "spec/batch.h"
#include "spec/recipe.h"

namespace potluck {

inline constexpr std::int32_t no_expert = -1;

// For a layer of experts. Each of the batch's R `samples` is one input of an expert, and goes to K of them.
//
//   `values`   `labels`        `answers`                     The answer's `values`   Its `labels`
//   (R, in)                    the gate's scores             (R, K, out)             (R, K): who gave them, or
//   `no_expert` (R, in)    (R, K), again   (R, K, out): their gradient   (R, in): its gradient
using ExpertSource = std::function<Batch(std::uint32_t layer, Batch batch)>;

// Some inputs of one expert, by its number in the whole model.
struct ExpertRows {
  std::uint32_t expert = 0;
  std::uint32_t rows = 1;
  std::uint32_t tokens = 1;  // in each, for an expert that takes sequences
  bool backward = false;

  void fields(auto& field) {
    field("expert", expert);
    field("rows", rows, Range{1, 1 << 20});
    field("tokens", tokens, Range{1, 1 << 15});
    field("backward", backward);
  }
};

// It comes with a batch, whose `values` are each part's inputs in turn, and whose `answers` are the gradients of the
// outputs of those that go backward. The answer's `values` are each part's outputs, or its inputs' gradient. A part
// that goes backward also moves its expert by one step.
struct ExpertTask {
  std::vector<ExpertRows> parts;
  OptimizerSpec optimizer;  // as it is when an expert first moves
  double rate = 0;
  std::vector<std::uint32_t> dropped;  // experts to forget first
  std::vector<std::uint32_t> wanted;   // experts whose weights must be in the shared memory afterwards

  void fields(auto& field) {
    field("parts", parts);
    optimizer.fields(field);
    field("rate", rate);
    field("dropped", dropped);
    field("wanted", wanted);
  }
};

}  // namespace potluck
