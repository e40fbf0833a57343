// Makes a graph from named layers, and checks every shape and size on the way. C++20, for the engine's own build.
#pragma once

#include <map>

#include "spec/graph.h"

namespace potluck {

// Layers are known by their place, and the model's input is at 0. Layers of one name share their tensors.
// Whatever does not fit throws BadModel.
class GraphBuilder {
 public:
  explicit GraphBuilder(ModelSpec model);
  // For one expert, whose input is no sample.
  GraphBuilder(ModelSpec model, const Shape& input);

  const ModelSpec& model() const { return graph_.model; }
  const Shape& shape(std::size_t layer) const { return graph_.layers.at(layer).shape; }

  // With one input, attention takes queries, keys and values side by side.
  std::size_t add(LayerSpec spec, std::vector<std::size_t> inputs);
  std::size_t add(LayerSpec spec, std::size_t input) { return add(std::move(spec), std::vector{input}); }

  std::size_t linear(std::string name, std::size_t x, std::uint32_t width, bool bias, double deviation = 0);

  // A gate, and a copy of `expert` for each point of the grid.
  std::size_t add_experts(LayerSpec spec, std::size_t x, Graph expert);

  // The model's own activation, and its dropout if it has any.
  std::size_t activation(std::size_t x);
  std::size_t dropout(std::size_t x);

  // The one of that name, which is added if it is new.
  std::size_t parameter(Parameter wanted);

  // The tensors from here on are the head's.
  void begin_head() { part_ = TensorPart::head; }
  void mark_order(std::size_t layer) { graph_.order = layer; }

  // The key of campaign.toml that the next layers come from.
  void blame(std::string key) { key_ = std::move(key); }
  [[noreturn]] void refuse(const std::string& problem) const;

  Graph finish() &&;

 private:
  std::size_t matrix(const LayerSpec& spec, std::vector<std::int64_t> shape, TensorRole role, double deviation);
  std::size_t vector(const std::string& name, std::int64_t size, float mean);
  void give_tensors(Layer& layer);

  Graph graph_;
  std::map<std::string, std::size_t> named_;
  std::uint64_t size_ = 0;
  TensorPart part_ = TensorPart::body;
  std::string key_ = "model.width";
};

// Fills in the layer's defaults, and yields its output's shape. Throws std::invalid_argument.
Shape infer_shape(LayerSpec& spec, const std::vector<Shape>& inputs);

// Adds the adapters, and freezes what the model says.
void apply_tuning(Graph& graph);

// Of a transformer's first weights, and of those that write to its residual stream.
inline constexpr double transformer_deviation = 0.02;
double residual_deviation(const ModelSpec& model);

void build_gpt2(GraphBuilder& graph);
void build_llama(GraphBuilder& graph);
void build_albert(GraphBuilder& graph);
void build_resnet(GraphBuilder& graph);
void build_mlp(GraphBuilder& graph);
void build_written(GraphBuilder& graph);
void build_own(GraphBuilder& graph);

// Logits for each token of the vocabulary, through the embedding's weights if the model is `tied`.
void add_word_head(GraphBuilder& graph, std::size_t x, const std::string& embedding);

// SwAV's projection and prototypes, on a row of features.
void add_swav_head(GraphBuilder& graph, std::size_t x);

}  // namespace potluck
