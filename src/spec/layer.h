// One named, known layer, as campaign.toml and the model families write it. C++20, for the engine's own build.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"

namespace potluck {

// B samples, T tokens, C channels, H by W pixels. A value is (B, T) ids, (B, T, C), (B, C, H, W) or (B, C).
enum class LayerKind {
  input,
  embedding,  // ids -> (B, T, C)
  positions,  // adds a learnt vector for each place
  segments,   // adds a learnt vector for each of the two sentences
  linear,
  convolution,
  attention,
  lstm,
  layer_norm,
  rms_norm,
  batch_norm,
  relu,
  gelu,
  gelu_tanh,
  silu,
  tanh,
  sigmoid,
  dropout,
  max_pool,
  average_pool,
  global_pool,  // (B, C, H, W) -> (B, C)
  first_token,  // (B, T, C) -> (B, C)
  flatten,
  unit_length,
  add,
  multiply,
  concatenate,
  repeat,  // only in a LayerSpec
  experts,
  scored,  // only in a Graph: (B, T, C) -> (N, C), the places whose logits are wanted
};

constexpr auto names_of(LayerKind) {
  return std::to_array<std::string_view>({"input",       "embedding",   "positions", "segments",    "linear",
                                          "convolution", "attention",   "lstm",      "layer_norm",  "rms_norm",
                                          "batch_norm",  "relu",        "gelu",      "gelu_tanh",   "silu",
                                          "tanh",        "sigmoid",     "dropout",   "max_pool",    "average_pool",
                                          "global_pool", "first_token", "flatten",   "unit_length", "add",
                                          "multiply",    "concatenate", "repeat",    "experts"});
}

struct LayerSpec {
  LayerKind kind = LayerKind::input;
  std::string name;                 // its tensors are NAME.weight and so on
  std::vector<std::string> inputs;  // by default, the layer before
  std::uint32_t width = 0;          // of its output; 0 for its input's, or in the last layer for what the task needs
  std::optional<bool> bias;
  std::string tie;  // an earlier layer whose weight it shares
  std::uint32_t kernel = 0;
  std::uint32_t stride = 0;
  std::optional<std::uint32_t> padding;
  std::uint32_t heads = 0;
  std::uint32_t kv_heads = 0;
  bool rotary = false;
  double rate = 0;       // of dropout
  double deviation = 0;  // of its initial weights; 0 for one that suits its inputs
  std::string first;     // a repeat runs the layers from this one to itself; for experts, those are one expert
  std::uint32_t times = 0;
  bool shared = false;              // whether every run has the same weights
  std::vector<std::uint32_t> grid;  // its sides, with an expert at each point
  std::uint32_t top = 0;            // how many experts each input goes to
  std::optional<double> balance;    // the weight of the loss that keeps all in use

  void fields(auto& field) {
    field("kind", kind);
    field("name", name, Range{0, 100});
    field("inputs", inputs, Range{0, 64});
    field("width", width, Range{0, 1 << 20});
    field("bias", bias);
    field("tie", tie, Range{0, 100});
    field("kernel", kernel, Range{0, 64});
    field("stride", stride, Range{0, 64});
    field("padding", padding, Range{0, 64});
    field("heads", heads, Range{0, 256});
    field("kv_heads", kv_heads, Range{0, 256});
    field("rotary", rotary);
    field("rate", rate, Range{0, 0.99});
    field("deviation", deviation, Range{0, 100});
    field("first", first, Range{0, 100});
    field("times", times, Range{0, 1024});
    field("shared", shared);
    field("grid", grid, Range{0, 4});
    field("top", top, Range{0, 16});
    field("balance", balance, Range{0, 10});
  }
};

}  // namespace potluck
