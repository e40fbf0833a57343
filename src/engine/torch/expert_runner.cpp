#include "engine/torch/expert_runner.h"

#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/full.h>
#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/autograd.h>

#include <cmath>
#include <map>

#include "engine/torch/devices.h"
#include "engine/torch/mixture.h"
#include "spec/experts.h"

namespace potluck {
namespace {

class TorchExperts final : public ExpertRunner {
 public:
  TorchExperts(Graph whole, std::span<float> weights, const EngineOptions& options)
      : whole_(std::move(whole)), layers_(whole_), weights_(weights), device_(claim_hardware(options).device) {}

  Batch run(const ExpertTask& task, const Batch& batch) override {
    for (const auto number : task.dropped) held_.erase(number);
    std::span inputs(batch.values);
    std::span gradients(batch.answers);
    const auto take = [&](std::span<const float>& from, std::size_t count) {
      return tensor_over(std::exchange(from, from.subspan(count)).first(count)).to(device_);
    };
    Batch answer;
    for (const auto& part : task.parts) {
      const auto& layer = layers_.of(part.expert);
      const auto& graph = *layer.expert;
      const auto flat = take(inputs, part.rows * layer.input_values(part.tokens));
      const c10::AutoGradMode gradient_mode(part.backward);
      auto& held = hold(part.expert);
      const Pass pass{.parameters = held.parameters,
                      .fast = device_.is_cpu(),
                      .input = shaped_as(graph.layers.front().shape, part.rows, flat).requires_grad_(part.backward)};
      auto made = forward(graph, pass).logits;
      if (part.backward) {
        auto wanted = held.parameters;
        wanted.push_back(pass.input);
        const auto given = take(gradients, made.numel()).view(made.sizes());
        auto found = torch::autograd::grad({made}, wanted, {given});
        made = found.back();
        found.pop_back();
        move(held, found, task);
      }
      append_tensor(answer.values, made);
    }
    for (const auto number : task.wanted) {
      if (held_.contains(number) && !device_.is_cpu()) shared(number).copy_(held_.at(number).weights);
    }
    return answer;
  }

 private:
  struct Held {
    at::Tensor weights;  // on a processor, the shared memory itself
    Tensors parameters;
    Tensors firsts;
    Tensors seconds;
    double steps = 0;
  };

  at::Tensor shared(std::uint32_t number) const {
    return tensor_over(weights_.subspan(layers_.offset_in(whole_, number), layers_.size_of(number)));
  }

  Held& hold(std::uint32_t number) {
    auto& held = held_[number];
    if (held.weights.defined()) return held;
    const auto& graph = *layers_.of(number).expert;
    held.weights = shared(number).to(device_);
    held.parameters = views_of(graph, held.weights);
    for (const auto& parameter : held.parameters) parameter.requires_grad_();
    held.firsts = views_of(graph, at::zeros(held.weights.sizes(), held.weights.options()));
    held.seconds = views_of(graph, at::zeros(held.weights.sizes(), held.weights.options()));
    return held;
  }

  static void move(Held& held, Tensors& gradients, const ExpertTask& task) {
    const c10::NoGradGuard without_gradients;
    const auto& spec = task.optimizer;
    auto squares = at::zeros({}, held.weights.options());
    for (auto& gradient : gradients) {
      gradient = gradient.contiguous();
      squares.add_(gradient.flatten().dot(gradient.flatten()));
    }
    const auto norm = std::sqrt(squares.item<double>());
    // One caller's overflow must not spoil the expert for all.
    if (!std::isfinite(norm) || task.rate == 0) return;
    const auto cut = spec.clip > 0 && norm > spec.clip ? std::optional(squares.fill_(norm / spec.clip)) : std::nullopt;
    const Tensors steps(gradients.size(), at::full({}, ++held.steps, held.weights.options()));
    at::_fused_adamw_(held.parameters, gradients, held.firsts, held.seconds, {}, steps, task.rate, spec.momentum,
                      spec.beta2, /*weight_decay=*/0, OptimizerSpec::epsilon, /*amsgrad=*/false, /*maximize=*/false,
                      cut);
  }

  Graph whole_;
  ExpertLayers layers_;
  std::span<float> weights_;
  c10::Device device_;
  std::map<std::uint32_t, Held> held_;
};

}  // namespace

std::unique_ptr<ExpertRunner> make_expert_runner(Graph whole, std::span<float> weights, const EngineOptions& options) {
  return std::make_unique<TorchExperts>(std::move(whole), weights, options);
}

}  // namespace potluck
