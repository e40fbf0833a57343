#include "engine/torch/layers.h"

#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/lstm.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/rms_norm.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/zeros.h>

#include "engine/torch/attention.h"
#include "engine/torch/devices.h"
#include "engine/torch/fast.h"
#include "engine/torch/mixture.h"

// NOLINTBEGIN(misc-no-recursion): a layer of experts runs their graph, which has no experts itself
namespace potluck {
namespace {

constexpr double statistics_momentum = 0.1;

at::Tensor unit_length(const at::Tensor& x) { return x.div(x.norm(2, {-1}, /*keepdim=*/true).clamp_min(1e-12)); }

at::Tensor tensor_of(const Pass& pass, std::optional<std::size_t> parameter) {
  return parameter ? pass.parameters[*parameter] : at::Tensor();
}

class LayerRun {
 public:
  LayerRun(const Graph& graph, std::size_t index, const Pass& pass)
      : graph_(graph),
        index_(index),
        layer_(graph.layers[index]),
        pass_(pass),
        weight_(tensor_of(pass, layer_.weight)),
        bias_(tensor_of(pass, layer_.bias)) {}

  at::Tensor operator()(const Tensors& inputs) const {
    const auto& x = inputs.front();
    const auto width = layer_.shape.channels;
    switch (layer_.spec.kind) {
      case LayerKind::embedding:
        return at::embedding(weight_, x).to(at::kFloat);
      case LayerKind::positions:
        return x.add(weight_.narrow(0, pass_.memory == nullptr ? 0 : pass_.memory->tokens, x.size(1)));
      case LayerKind::segments:
        return x.add(at::embedding(weight_, pass_.segments.clamp_min(0)));
      case LayerKind::linear:
        return linear(x.to(pass_.products));
      case LayerKind::attention:
        return run_attention(graph_, index_, inputs, pass_);
      case LayerKind::experts:
        return run_mixture(graph_, index_, x, pass_);
      case LayerKind::lstm:
        return lstm(x.to(at::kFloat));
      case LayerKind::layer_norm:
        return at::layer_norm(x.to(at::kFloat), {width}, weight_, bias_, graph_.model.epsilon);
      case LayerKind::rms_norm:
        return at::rms_norm(x.to(at::kFloat), {width}, weight_, graph_.model.epsilon);
      case LayerKind::batch_norm:
        return batch_norm(x);
      case LayerKind::dropout:
        return pass_.training ? dropout(x, *pass_.training) : x;
      case LayerKind::convolution:
      case LayerKind::max_pool:
      case LayerKind::average_pool:
        return slide(x);
      case LayerKind::add:
      case LayerKind::multiply:
      case LayerKind::concatenate:
        return combine(inputs);
      case LayerKind::scored:
        return pass_.scored.defined() ? x.flatten(0, 1).index_select(0, pass_.scored) : x.flatten(0, 1);
      default:
        return plain(x);
    }
  }

 private:
  at::Tensor plain(const at::Tensor& x) const {
    switch (layer_.spec.kind) {
      case LayerKind::relu:
        return x.relu();
      case LayerKind::gelu:
        return gelu(x, /*by_tanh=*/false);
      case LayerKind::gelu_tanh:
        return gelu(x, /*by_tanh=*/true);
      case LayerKind::silu:
        return at::silu(x);
      case LayerKind::tanh:
        return x.tanh();
      case LayerKind::sigmoid:
        return x.sigmoid();
      case LayerKind::global_pool:
        return x.to(at::kFloat).mean({2, 3});
      case LayerKind::first_token:
        return x.select(1, 0);
      case LayerKind::flatten:
        return x.flatten(1);
      case LayerKind::unit_length:
        return unit_length(x.to(at::kFloat));
      default:
        throw std::logic_error("a layer of unknown kind");
    }
  }

  at::Tensor gelu(const at::Tensor& x, bool by_tanh) const {
    if constexpr (has_fast_kernels) {
      if (pass_.fast) return fast_gelu(x, by_tanh);
    }
    return at::gelu(x, by_tanh ? "tanh" : "none");
  }

  at::Tensor affine(const at::Tensor& x, std::optional<std::size_t> weight,
                    std::optional<std::size_t> bias = {}) const {
    if constexpr (has_fast_kernels) {
      if (pass_.fast) return fast_linear(x, for_product(weight), for_product(bias));
    }
    return at::linear(x, for_product(weight), for_product(bias));
  }

  at::Tensor for_product(std::optional<std::size_t> parameter) const {
    return parameter ? pass_.parameters[*parameter].to(pass_.products) : at::Tensor();
  }

  at::Tensor linear(const at::Tensor& x) const {
    // SwAV's scores are cosines, which Sinkhorn's exponential needs to more places than bfloat16 has.
    if (graph_.model.task == Task::swav && index_ + 1 == graph_.layers.size()) {
      return at::linear(x.to(at::kFloat), unit_length(weight_.to(at::kFloat)));
    }
    auto y = affine(x, layer_.weight, layer_.bias);
    if (!layer_.adapter) return y;
    const auto& lora = graph_.model.lora;
    return y.add(affine(affine(x, layer_.adapter->a), layer_.adapter->b), lora.alpha / lora.rank);
  }

  at::Tensor slide(const at::Tensor& x) const {
    const auto twice = [](std::int64_t side) { return std::array{side, side}; };
    const auto kernel = twice(layer_.spec.kernel);
    const auto stride = twice(layer_.spec.stride);
    const auto padding = twice(layer_.spec.padding.value_or(0));
    if (layer_.spec.kind == LayerKind::max_pool) return at::max_pool2d(x, kernel, stride, padding);
    if (layer_.spec.kind == LayerKind::average_pool) return at::avg_pool2d(x, kernel, stride, padding);
    // With channels last, neither oneDNN nor cuDNN has to reorder the image for each layer.
    const auto last = [](const at::Tensor& each) {
      return each.to(each.options(), false, false, at::MemoryFormat::ChannelsLast);
    };
    return at::conv2d(last(x.to(pass_.products)), last(for_product(layer_.weight)), for_product(layer_.bias), stride,
                      at::IntArrayRef(padding));
  }

  at::Tensor batch_norm(const at::Tensor& x) const {
    // One value alone has no variance.
    const bool moves = pass_.training && graph_.parameters[layer_.more[0]].kind == TensorKind::statistic &&
                       x.numel() > layer_.shape.channels;
    return at::batch_norm(x, weight_, bias_, pass_.parameters[layer_.more[0]], pass_.parameters[layer_.more[1]], moves,
                          statistics_momentum, graph_.model.epsilon, /*cudnn_enabled=*/true);
  }

  at::Tensor lstm(const at::Tensor& x) const {
    const auto zeros = at::zeros({1, x.size(0), layer_.shape.channels}, x.options());
    const bool goes_on = pass_.memory != nullptr && pass_.memory->tokens > 0;
    const auto before = goes_on ? pass_.memory->layers[index_] : std::array{zeros, zeros};
    const Tensors tensors{weight_.to(at::kFloat), pass_.parameters[layer_.more[0]].to(at::kFloat), bias_,
                          at::zeros(bias_.sizes(), x.options())};
    auto [y, output, cell] = at::lstm(x, before, tensors, /*has_biases=*/true, /*num_layers=*/1, /*dropout=*/0,
                                      pass_.training.has_value(), /*bidirectional=*/false, /*batch_first=*/true);
    if (pass_.memory != nullptr) pass_.memory->layers[index_] = {output, cell};
    return y;
  }

  at::Tensor dropout(const at::Tensor& x, const Chance& chance) const {
    const auto keep = at::empty(x.sizes(), at::kBool);
    const auto count = x.numel() / x.size(0);
    for (std::int64_t sample = 0; sample < x.size(0); ++sample) {
      Keeps keeps(chance, index_, layer_.spec.rate, sample);
      std::generate_n(keep.data_ptr<bool>() + sample * count, count, [&] { return keeps.next(); });
    }
    return x.mul(sent_to(x.device(), keep)).div(1 - layer_.spec.rate);
  }

  at::Tensor combine(const Tensors& inputs) const {
    if (layer_.spec.kind == LayerKind::concatenate)
      return at::cat(inputs, layer_.shape.form == Shape::Form::image ? 1 : -1);
    auto y = inputs.front();
    for (std::size_t i = 1; i < inputs.size(); ++i)
      y = layer_.spec.kind == LayerKind::add ? y.add(inputs[i]) : y.mul(inputs[i]);
    return y;
  }

  const Graph& graph_;
  std::size_t index_;
  const Layer& layer_;
  const Pass& pass_;
  at::Tensor weight_;
  at::Tensor bias_;
};

}  // namespace

Tensors views_of(const Graph& graph, const at::Tensor& flat) {
  Tensors views;
  for (const auto& parameter : graph.parameters) {
    const auto offset = static_cast<std::int64_t>(parameter.offset);
    const auto size = static_cast<std::int64_t>(parameter.size());
    // Apart for autograd, which would otherwise take a change to a statistic for a change to every tensor.
    views.push_back(offset < flat.numel() ? flat.narrow(0, offset, size).view(parameter.shape).variable_data()
                                          : at::Tensor());
  }
  return views;
}

Outputs forward_from(const Graph& graph, const Pass& pass, std::size_t start, at::Tensor x, std::size_t last) {
  std::vector<std::size_t> readers(graph.layers.size());
  for (const auto& layer : graph.layers) {
    for (const auto input : layer.inputs) ++readers[input];
  }
  Tensors outputs(graph.layers.size());
  outputs[start] = std::move(x);
  for (auto i = start + 1; i <= last; ++i) {
    Tensors inputs;
    for (const auto input : graph.layers[i].inputs) {
      inputs.push_back(outputs[input]);
      // Frees what the backward pass has no use for.
      if (--readers[input] == 0) outputs[input].reset();
    }
    outputs[i] = LayerRun(graph, i, pass)(inputs);
  }
  return {.logits = outputs[last], .order = graph.order ? outputs[*graph.order] : at::Tensor()};
}

Outputs forward(const Graph& graph, const Pass& pass) {
  auto outputs = forward_from(graph, pass, 0, pass.input, graph.layers.size() - 1);
  if (pass.memory != nullptr) pass.memory->tokens += pass.input.size(1);
  return outputs;
}

}  // namespace potluck
// NOLINTEND(misc-no-recursion)
