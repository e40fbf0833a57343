#include "engine/torch/block_runner.h"

#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/zeros.h>
#include <torch/csrc/autograd/autograd.h>

#include <map>
#include <utility>

#include "engine/torch/devices.h"
#include "engine/torch/layers.h"

namespace potluck {
namespace {

class TorchBlocks final : public BlockRunner {
 public:
  TorchBlocks(Graph graph, std::span<const float> weights, const EngineOptions& options)
      : graph_(std::move(graph)),
        device_(claim_hardware(options).device),
        parameters_(views_of(graph_, tensor_over(weights))) {}

  Batch run(const BlockTask& task, const Batch& batch) override {
    for (const auto number : task.ended) sequences_.erase(number);
    const auto adapter_values = task.seen > 0 ? 0 : adapt(task.adapting, {}).second;
    const auto all = tensor_over(std::span(batch.values)).to(device_);
    const auto width = graph_.layers[task.cuts.front()].shape.channels;
    const auto x = all.slice(0, 0, all.numel() - adapter_values).view({batch.samples, -1, width});
    const auto adapters = all.slice(0, x.numel());
    if (task.sequence) return {.values = values_of(extend(task, sequences_[*task.sequence], x, adapters))};
    auto pass = pass_for(task, adapters);
    pass.fast = device_.is_cpu();
    if (!batch.targets.empty()) return score(task, pass, x, batch);
    if (!batch.answers.empty()) return backward(task, pass, x, batch, adapter_values);
    return {.values = values_of(forward_from(graph_, pass, task.cuts.front(), x, task.cuts.back()).logits)};
  }

 private:
  struct Sequence {
    Memory memory;
    at::Tensor adapters;
  };

  // Gives the layers their adapters, as parameters after the graph's own. Yields those within `flat`, if that is
  // defined, and how many values they have.
  std::pair<Tensors, std::int64_t> adapt(const Adapting& adapting, const at::Tensor& flat) {
    graph_.model.lora = {.rank = adapting.rank, .alpha = adapting.alpha};
    for (auto& layer : graph_.layers) layer.adapter.reset();
    Tensors views;
    std::int64_t offset = 0;
    const auto add = [&](std::int64_t rows, std::int64_t columns) {
      views.push_back(flat.defined() ? flat.narrow(0, offset, rows * columns).view({rows, columns}).variable_data()
                                     : at::Tensor());
      offset += rows * columns;
      return parameters_.size() + views.size() - 1;
    };
    for (const auto index : adapting.layers) {
      auto& layer = graph_.layers[index];
      const auto& shape = graph_.parameters[layer.weight.value_or(0)].shape;
      layer.adapter = Adapter{.a = add(adapting.rank, shape[1]), .b = add(shape[0], adapting.rank)};
    }
    return {views, offset};
  }

  Pass pass_for(const BlockTask& task, const at::Tensor& adapters) {
    for (auto i = task.cuts.front() + 1; i <= task.cuts.back(); ++i) {
      for (const auto index : {graph_.layers[i].weight, graph_.layers[i].bias}) {
        if (index) parameters_[*index] = parameters_[*index].to(device_);
      }
    }
    Pass pass{.parameters = parameters_};
    pass.parameters.append_range(adapt(task.adapting, adapters).first);
    return pass;
  }

  at::Tensor extend(const BlockTask& task, Sequence& sequence, const at::Tensor& x, const at::Tensor& adapters) {
    auto& memory = sequence.memory;
    if (std::cmp_not_equal(memory.tokens, task.seen))
      throw std::runtime_error("the engine has started again, and lost the sequence");
    if (task.seen == 0) {
      memory.layers.resize(graph_.layers.size());
      sequence.adapters = adapters.clone();
    }
    auto pass = pass_for(task, sequence.adapters);
    pass.memory = &memory;
    auto y = forward_from(graph_, pass, task.cuts.front(), x, task.cuts.back()).logits;
    memory.tokens += x.size(1);
    // The first keys and values are views, which would keep the queries too.
    for (auto& kept : std::span(memory.layers).first(task.seen == 0 ? memory.layers.size() : 0)) {
      if (kept[0].defined()) kept = {kept[0].clone(), kept[1].clone()};
    }
    return y;
  }

  Batch score(const BlockTask& task, const Pass& pass, const at::Tensor& x, const Batch& batch) const {
    const auto input = x.detach().requires_grad_();
    const auto targets = tensor_over(std::span(batch.targets)).to(device_, at::kLong);
    const auto logits = forward_from(graph_, pass, task.cuts.front(), input, task.cuts.back()).logits;
    const auto loss = at::cross_entropy_loss(logits, targets, {}, at::Reduction::Sum, no_target);
    torch::autograd::backward({loss});
    return {.values = values_of(input.grad()), .answers = values_of(loss)};
  }

  Batch backward(const BlockTask& task, const Pass& pass, const at::Tensor& x, const Batch& batch,
                 std::int64_t adapter_values) {
    const auto& cuts = task.cuts;
    Tensors inputs{x};
    for (std::size_t i = 1; i + 1 < cuts.size(); ++i)
      inputs.push_back(forward_from(graph_, pass, cuts[i - 1], inputs.back(), cuts[i]).logits);
    const auto of_adapters = at::zeros({adapter_values}, x.options());
    for (auto index = parameters_.size(); const auto& view : adapt(task.adapting, of_adapters).first)
      pass.parameters[index++].requires_grad_().mutable_grad() = view;
    auto gradient = tensor_over(std::span(batch.answers)).to(device_).view(x.sizes());
    for (; !inputs.empty(); inputs.pop_back()) {
      const auto input = inputs.back().detach().requires_grad_();
      const auto at = inputs.size();
      torch::autograd::backward({forward_from(graph_, pass, cuts[at - 1], input, cuts[at]).logits}, {gradient});
      gradient = input.grad();
    }
    return {.values = values_of(gradient), .answers = values_of(of_adapters)};
  }

  Graph graph_;
  c10::Device device_;
  Tensors parameters_;  // each goes to the device when it is first needed
  std::map<std::uint64_t, Sequence> sequences_;
};

}  // namespace

std::unique_ptr<BlockRunner> make_block_runner(Graph graph, std::span<const float> weights,
                                               const EngineOptions& options) {
  return std::make_unique<TorchBlocks>(std::move(graph), weights, options);
}

}  // namespace potluck
