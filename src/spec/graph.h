// A model as data: its parameters, and the known layers that use them. C++20, for the engine's own build.
#pragma once

#include <memory>
#include <stdexcept>

#include "spec/model.h"

namespace potluck {

// In the order in which they lie in the flat store.
enum class TensorKind {
  trained,
  statistic,  // such as batch norm's: travels dense, is averaged, and bypasses the optimizer
  frozen,     // never travels in a round
};

// Decides how an optimizer treats a tensor. Vectors get no weight decay, and only hidden matrices get Muon.
enum class TensorRole { hidden_matrix, embedding, vector };

enum class TensorPart {
  body,
  head,     // makes the task's outputs, so a base model may lack it, and `new_head` replaces it
  adapter,  // LoRA's
};

struct Parameter {
  std::string name;                 // in a family that transformers knows, the name that it has there
  std::vector<std::int64_t> shape;  // a matrix is (outputs, inputs), a convolution (outputs, inputs, H, W)
  TensorRole role = TensorRole::vector;
  TensorKind kind = TensorKind::trained;
  TensorPart part = TensorPart::body;
  float initial_mean = 0;
  float initial_deviation = 0;
  std::uint64_t offset = 0;  // in the flat store

  std::uint64_t size() const;
  std::uint64_t columns() const { return shape.empty() ? 1 : size() / static_cast<std::uint64_t>(shape.front()); }
};

// One sample's value.
struct Shape {
  enum class Form { ids, sequence, image, row };

  Form form = Form::row;
  std::int64_t channels = 1;
  std::int64_t height = 1;  // for ids and sequences, the tokens
  std::int64_t width = 1;

  std::int64_t places() const { return height * width; }
  bool operator==(const Shape&) const = default;
};

struct Adapter {
  std::size_t a = 0;
  std::size_t b = 0;
};

struct Graph;

struct Layer {
  LayerSpec spec;                     // with every default filled in
  std::vector<std::size_t> inputs;    // earlier layers
  std::optional<std::size_t> weight;  // parameters; two layers may share one
  std::optional<std::size_t> bias;
  std::vector<std::size_t> more;  // batch norm's mean and variance; an LSTM's recurrent matrix; each expert's in turn
  std::optional<Adapter> adapter;
  std::shared_ptr<const Graph> expert;  // what each of its experts is; `weight` and `bias` are then their gate's
  Shape shape;                          // of its output
};

struct Graph {
  ModelSpec model;  // completed
  std::vector<Parameter> parameters;
  std::vector<Layer> layers;         // the last one yields the task's outputs
  std::optional<std::size_t> order;  // the layer that yields ALBERT's two logits of sentence order

  // Gives each parameter its offset. Call it once the last one is added.
  void lay_out();

  std::uint64_t size() const;
  std::uint64_t size(TensorKind kind) const;
  std::uint64_t moving_size() const;  // all but what is frozen
};

// Sizes or layers that do not fit together, or are past a limit.
struct BadModel : std::runtime_error {
  BadModel(std::string blamed, const std::string& message) : std::runtime_error(message), key(std::move(blamed)) {}

  std::string key;  // of campaign.toml, such as "model.heads" or "model.layer.3"
};

// Takes no memory for weights. Throws BadModel; `checked_graph` in spec/manifest.h yields an error instead.
Graph build_graph(const ModelSpec& model);

// Forward and backward.
double flops_per_sample(const Graph& graph);

// Up to this many tokens, an engine may keep attention's scores for the backward pass. Past it, it must not.
inline constexpr std::int64_t longest_plain_attention = 512;

// How many numbers the backward pass keeps.
std::uint64_t activations_per_sample(const Graph& graph);

// Layers whose output is all that later ones read, spaced so that recomputing between them keeps the least.
std::vector<std::size_t> recompute_points(const Graph& graph);
std::uint64_t recomputed_activations_per_sample(const Graph& graph);

}  // namespace potluck
