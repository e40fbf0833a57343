// A model family with its sizes. C++20, for the engine's own build.
#pragma once

#include "base/limits.h"
#include "spec/layer.h"

namespace potluck {

// An `own` model is only tensors here. Its code, inputs and task are in a script that each volunteer has chosen to run.
enum class Family { gpt2, llama, albert, resnet, mlp, graph, own };
constexpr auto names_of(Family) {
  return std::to_array<std::string_view>({"gpt2", "llama", "albert", "resnet", "mlp", "graph", "own"});
}

enum class Input { text, images, table, own };
constexpr auto names_of(Input) { return std::to_array<std::string_view>({"text", "images", "table", "own"}); }

enum class Task { next_token, masked, classify, regress, swav, own };
constexpr auto names_of(Task) {
  return std::to_array<std::string_view>({"next_token", "masked", "classify", "regress", "swav", "own"});
}

constexpr bool has_accuracy(Task task) {
  return task == Task::next_token || task == Task::masked || task == Task::classify;
}

enum class Activation { relu, gelu, gelu_tanh, silu, tanh };
constexpr auto names_of(Activation) {
  return std::to_array<std::string_view>({"relu", "gelu", "gelu_tanh", "silu", "tanh"});
}

// Llama 3's scaling slows the frequencies whose wavelength is over `context` / `low` by `factor`, leaves those under
// `context` / `high`, and blends between.
struct Rope {
  double theta = 10'000;
  double factor = 1;
  double low = 1;
  double high = 4;
  std::uint32_t context = 8192;

  void fields(auto& field) {
    field("rope_theta", theta, Range{1, 1e12});
    field("rope_factor", factor, Range{1, 1024});
    field("rope_low", low, Range{1e-3, 1024});
    field("rope_high", high, Range{1e-3, 1024});
    field("rope_context", context, Range{1, 1 << 24});
  }
};

// With a rank, every tensor is frozen but the adapters and a new head. A linear layer NAME gains NAME.lora_A.weight
// (rank, inputs) and NAME.lora_B.weight (outputs, rank), and adds `alpha` / `rank` × B A to its matrix.
struct Lora {
  std::uint32_t rank = 0;
  double alpha = 16;
  std::vector<std::string> targets;  // patterns; none for every hidden linear layer

  void fields(auto& field) {
    field("lora_rank", rank, Range{0, 1024});
    field("lora_alpha", alpha, Range{1e-3, 1e4});
    field("lora_targets", targets, Range{0, 256});
  }
};

struct OwnTensor {
  std::string name;
  std::vector<std::int64_t> shape;

  void fields(auto& field) {
    field("name", name, Range{1, 300});
    field("shape", shape, Range{0, 8});
  }
};

// A size of 0 follows from the others, or from the data.
struct ModelSpec {
  Family family = Family::gpt2;
  Input input = Input::text;
  Task task = Task::next_token;
  std::uint32_t layers = 4;
  std::uint32_t width = 128;  // in a resnet, of the stem
  Activation activation = Activation::gelu;
  double epsilon = 1e-5;  // of every norm
  double dropout = 0;

  std::uint32_t context = 64;   // the tokens in a sample
  std::uint32_t positions = 0;  // the most that the model can take; `context`
  std::uint32_t heads = 4;
  std::uint32_t kv_heads = 0;    // `heads`
  std::uint32_t head_width = 0;  // `width` / `heads`
  std::uint32_t hidden = 0;      // within a block's feed-forward part; 4 × `width`, or in a llama about 8/3
  std::uint32_t embedding = 0;   // ALBERT's narrow word vectors; `width`, and at most 128
  bool bias = false;
  bool tied = true;  // the output layer shares the embedding's weights
  Rope rope;

  std::uint32_t image = 0;  // the side of the square that the model sees
  std::uint32_t channels = 0;
  std::vector<std::uint32_t> blocks;  // in each stage of a resnet
  std::vector<std::uint32_t> widths;  // of each stage's output; `width`, doubling, and four times that in a bottleneck
  bool bottleneck = false;
  std::uint32_t projection = 128;  // SwAV's
  std::uint32_t prototypes = 100;

  std::vector<LayerSpec> graph;
  bool hosted = false;              // its experts are on hosts, and their tensors are not among its own
  std::vector<std::string> freeze;  // patterns of tensors' names
  Lora lora;
  bool new_head = false;  // the output layer starts afresh, and is trained whatever else is frozen

  std::uint32_t vocabulary = 0;    // the embedding's rows, which may be more than the tokenizer has tokens
  std::uint32_t features = 0;      // the numbers that a row becomes
  std::uint32_t outputs = 0;       // the classes, or 1 to regress
  std::vector<OwnTensor> tensors;  // of an `own` model

  // Those that campaign.toml may set.
  void chosen_fields(auto& field) {
    field("family", family);
    field("input", input);
    field("task", task);
    field("layers", layers, Range{1, 256});
    field("width", width, Range{2, 32'768});
    field("activation", activation);
    field("epsilon", epsilon, Range{1e-15, 1});
    field("dropout", dropout, Range{0, 0.99});
    field("context", context, Range{2, 32'768});
    field("positions", positions, Range{0, 1 << 24});
    field("heads", heads, Range{1, 256});
    field("kv_heads", kv_heads, Range{0, 256});
    field("head_width", head_width, Range{0, 32'768});
    field("hidden", hidden, Range{0, 1 << 18});
    field("embedding", embedding, Range{0, 32'768});
    field("bias", bias);
    field("tied", tied);
    rope.fields(field);
    field("image", image, Range{0, 1024});
    field("channels", channels, Range{0, 3});
    field("blocks", blocks, Range{0, 8});
    field("widths", widths, Range{0, 8});
    field("bottleneck", bottleneck);
    field("projection", projection, Range{2, 32'768});
    field("prototypes", prototypes, Range{2, 65'536});
    field("layer", graph, Range{0, 2000});
    field("hosted", hosted);
    field("freeze", freeze, Range{0, 256});
    lora.fields(field);
    field("new_head", new_head);
  }

  void fields(auto& field) {
    chosen_fields(field);
    field("vocabulary", vocabulary, Range{0, limits::vocabulary});
    field("features", features, Range{0, 1 << 20});
    field("outputs", outputs, Range{0, limits::classes});
    field("tensors", tensors, Range{0, limits::layers});
  }
};

// The family's defaults: its input, task, activation and so on.
ModelSpec default_model(Family family);

// Replaces each 0 that follows from the other sizes.
ModelSpec completed(ModelSpec model);

}  // namespace potluck
