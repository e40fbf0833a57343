// GPT-2 (Radford et al., 2019) as a graph. Parameters carry the names that `transformers` gives them.
#include <cmath>

#include "spec/model.h"

namespace potluck {
namespace {

constexpr float deviation = 0.02F;

class Gpt2Builder {
 public:
  explicit Gpt2Builder(const ModelSpec& model) : model_(model), width_(model.width) {}

  Graph build(std::int64_t vocabulary) && {
    graph_.context = model_.context;
    const auto words = table("transformer.wte.weight", vocabulary);
    const auto positions = table("transformer.wpe.weight", model_.context);
    auto x = graph_.add(Layer{.kind = LayerKind::tokens});
    x = graph_.add(Layer{.kind = LayerKind::embedding, .inputs = {x}, .weight = words, .width = width_});
    x = graph_.add(Layer{.kind = LayerKind::add_positions, .inputs = {x}, .weight = positions, .width = width_});
    for (std::uint32_t i = 0; i < model_.layers; ++i) x = block("transformer.h." + std::to_string(i), x);
    x = norm("transformer.ln_f", x);
    graph_.add(Layer{.kind = LayerKind::linear, .inputs = {x}, .weight = words, .width = vocabulary});
    return std::move(graph_);
  }

 private:
  std::size_t block(const std::string& name, std::size_t x) {
    // Every block adds twice to the residual stream, whose variance should not grow with depth.
    const auto residual = deviation / std::sqrt(2 * static_cast<float>(model_.layers));
    auto y = linear(name + ".attn.c_attn", norm(name + ".ln_1", x), 3 * width_, deviation);
    y = graph_.add(Layer{.kind = LayerKind::causal_attention, .inputs = {y}, .width = width_, .heads = model_.heads});
    y = linear(name + ".attn.c_proj", y, width_, residual);
    x = graph_.add(Layer{.kind = LayerKind::add, .inputs = {x, y}, .width = width_});
    y = linear(name + ".mlp.c_fc", norm(name + ".ln_2", x), 4 * width_, deviation);
    y = graph_.add(Layer{.kind = LayerKind::gelu, .inputs = {y}, .width = 4 * width_});
    y = linear(name + ".mlp.c_proj", y, width_, residual);
    return graph_.add(Layer{.kind = LayerKind::add, .inputs = {x, y}, .width = width_});
  }

  std::size_t table(const std::string& name, std::int64_t rows) {
    return graph_.add(Parameter{
        .name = name, .shape = {rows, width_}, .role = TensorRole::embedding, .initial_deviation = deviation});
  }

  std::size_t norm(const std::string& name, std::size_t x) {
    const auto weight = graph_.add(Parameter{.name = name + ".weight", .shape = {width_}, .initial_mean = 1});
    return graph_.add(Layer{
        .kind = LayerKind::layer_norm, .inputs = {x}, .weight = weight, .bias = bias(name, width_), .width = width_});
  }

  std::size_t linear(const std::string& name, std::size_t x, std::int64_t outputs, float spread) {
    const auto weight = graph_.add(Parameter{.name = name + ".weight",
                                             .shape = {outputs, graph_.layers[x].width},
                                             .role = TensorRole::hidden_matrix,
                                             .initial_deviation = spread});
    return graph_.add(Layer{
        .kind = LayerKind::linear, .inputs = {x}, .weight = weight, .bias = bias(name, outputs), .width = outputs});
  }

  std::optional<std::size_t> bias(const std::string& name, std::int64_t size) {
    if (!model_.bias) return std::nullopt;
    return graph_.add(Parameter{.name = name + ".bias", .shape = {size}});
  }

  ModelSpec model_;
  std::int64_t width_;
  Graph graph_;
};

}  // namespace

Graph build_gpt2(const ModelSpec& model, std::uint32_t vocabulary) { return Gpt2Builder(model).build(vocabulary); }

}  // namespace potluck
