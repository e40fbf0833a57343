// A model as data: its parameters, and the known layers that use them. C++20, for the engine's own build.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace potluck {

// In the order in which they lie in the flat store.
enum class TensorKind {
  trained,
  statistic,  // such as batch norm's: travels dense, is averaged, and bypasses the optimizer
  frozen,     // never travels in a round
};

// Decides how an optimizer treats a tensor. Vectors get no weight decay, and only hidden matrices get Muon.
enum class TensorRole { hidden_matrix, embedding, vector };

struct Parameter {
  std::string name;
  std::vector<std::int64_t> shape;  // a matrix is (outputs, inputs)
  TensorRole role = TensorRole::vector;
  TensorKind kind = TensorKind::trained;
  float initial_mean = 0;
  float initial_deviation = 0;
  std::uint64_t offset = 0;  // in the flat store

  std::uint64_t size() const;
};

// B sequences of T tokens, C channels, V words.
enum class LayerKind {
  tokens,            // the model's input: (B, T)
  embedding,         // (B, T) -> (B, T, C)
  add_positions,     // (B, T, C) -> the same, plus the first T rows of its weight
  layer_norm,        // over C
  linear,            // (B, T, inputs) -> (B, T, outputs)
  causal_attention,  // queries, keys and values side by side: (B, T, 3C) -> (B, T, C)
  gelu,
  add,
};

struct Layer {
  LayerKind kind = LayerKind::tokens;
  std::vector<std::size_t> inputs;    // earlier layers
  std::optional<std::size_t> weight;  // parameters; two layers may share one
  std::optional<std::size_t> bias;
  std::int64_t width = 0;  // of its output
  std::int64_t heads = 0;
  double epsilon = 1e-5;
};

// The last layer yields logits: (B, T, V).
struct Graph {
  std::vector<Parameter> parameters;
  std::vector<Layer> layers;
  std::int64_t context = 0;

  std::size_t add(Parameter parameter);
  std::size_t add(Layer layer);

  // Gives each parameter its offset. Call it once the last one is added.
  void lay_out();

  std::uint64_t size() const;
  std::uint64_t size(TensorKind kind) const;
};

// Forward and backward.
double flops_per_token(const Graph& graph);

// How many numbers the backward pass keeps.
std::uint64_t activations_per_token(const Graph& graph);

}  // namespace potluck
