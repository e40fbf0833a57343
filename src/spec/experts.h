// A model's layers of experts (Ryabinin and Gusev, 2020). C++20, for the engine's own build.
#pragma once

#include "spec/graph.h"

namespace potluck {

inline constexpr std::uint32_t most_experts = 4096;  // in a model
inline constexpr std::size_t most_expert_layers = 64;

// Experts are numbered through the whole model: layer by layer, and on a grid with its last side running fastest.
struct ExpertLayer {
  std::uint32_t index = 0;  // in the graph
  std::uint32_t first = 0;
  std::uint32_t count = 0;
  std::shared_ptr<const Graph> expert;

  bool holds(std::uint32_t number) const { return number >= first && number - first < count; }
  // Of one input, or its output. `tokens` counts only in a sequence.
  std::size_t input_values(std::uint32_t tokens) const;
  std::size_t output_values(std::uint32_t tokens) const;
  bool takes_sequences() const { return expert->layers.front().shape.form == Shape::Form::sequence; }
};

class ExpertLayers {
 public:
  explicit ExpertLayers(const Graph& graph);

  const std::vector<ExpertLayer>& all() const { return layers_; }
  std::uint32_t count() const { return layers_.empty() ? 0 : layers_.back().first + layers_.back().count; }
  // For a number below `count`.
  const ExpertLayer& of(std::uint32_t number) const;
  std::uint64_t size_of(std::uint32_t number) const { return of(number).expert->size(); }
  // In a whole model's flat store, where an expert's tensors lie together unless some are frozen.
  std::uint64_t offset_in(const Graph& whole, std::uint32_t number) const;

 private:
  std::vector<ExpertLayer> layers_;
};

// With its experts' tensors among its own.
inline ModelSpec whole(ModelSpec model) {
  model.hosted = false;
  return model;
}

}  // namespace potluck
