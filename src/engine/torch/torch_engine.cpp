#include "engine/torch/torch_engine.h"

#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/autograd.h>

#include <algorithm>
#include <cmath>

#include "engine/torch/devices.h"
#include "engine/torch/inner_optimizer.h"

namespace potluck {
namespace {

// A GPU that has less than this shows it by running out, and the batch is then split further.
constexpr std::uint64_t gpu_activation_budget_bytes = 8 * activation_budget_bytes;

// Larger batches fall out of a processor's cache, and evaluate more slowly.
constexpr std::int64_t evaluation_tokens = 2048;

// Shares the memory. libtorch has no read-only tensors, so take care not to write through it.
template <class T>
at::Tensor tensor_over(std::span<T> values) {
  using Value = std::remove_const_t<T>;
  return at::from_blob(const_cast<Value*>(values.data()), {static_cast<std::int64_t>(values.size())},
                       c10::CppTypeToScalarType<Value>::value);
}

at::Tensor total_loss(const at::Tensor& logits, const at::Tensor& targets) {
  return at::cross_entropy_loss(logits.flatten(0, 1), targets.flatten(), {}, at::Reduction::Sum);
}

class TorchEngine final : public Engine {
 public:
  TorchEngine(Graph graph, const EngineOptions& options)
      : graph_(std::move(graph)),
        hardware_(claim_hardware(options)),
        products_(hardware_.arithmetic.precision == Precision::bfloat16 ? at::kBFloat16 : at::kFloat) {
    const auto budget = hardware_.device.is_cuda() ? gpu_activation_budget_bytes : activation_budget_bytes;
    const auto window_bytes = sizeof(float) * activations_per_token(graph_) * graph_.context;
    micro_batch_ = std::max<std::int64_t>(1, static_cast<std::int64_t>(budget / window_bytes));
  }

  Arithmetic arithmetic() const override { return hardware_.arithmetic; }

  void load(std::span<const float> weights) override { weights_ = tensor_over(weights).to(hardware_.device); }

  UnitReport run_unit(const UnitTask& task, TokenView windows, std::span<float> result) override {
    micro_batch_ = std::min<std::int64_t>(micro_batch_, task.batch);
    const auto batches = on_device(windows).view({-1, task.batch, graph_.context + 1});
    while (true) {
      try {
        const auto out = tensor_over(result);
        UnitReport report{.loss = task.rule == Rule::local ? descend(task, batches, out) : accumulate(batches, out),
                          .arithmetic = hardware_.arithmetic};
        report.arithmetic.micro_batch = static_cast<std::uint32_t>(micro_batch_);
        return report;
      } catch (const c10::OutOfMemoryError&) {
        if (micro_batch_ == 1) throw;
        micro_batch_ /= 2;
      }
    }
  }

  Score evaluate(TokenView windows) override {
    const auto parameters = views_of(graph_, weights_);
    const auto size = std::max<std::int64_t>(1, evaluation_tokens / graph_.context);
    Score score;
    for (const auto& batch : on_device(windows).view({-1, graph_.context + 1}).split(size)) {
      const auto logits = forward(graph_, parameters, inputs_of(batch), at::kFloat);
      const auto targets = targets_of(batch);
      score.total_loss += total_loss(logits, targets).item<double>();
      score.correct += logits.argmax(-1).eq(targets).sum().item<std::int64_t>();
      score.tokens += targets.numel();
    }
    if (!std::isfinite(score.total_loss)) throw NotFinite("the loss is not finite");
    return score;
  }

  std::vector<float> logits(TokenView tokens) override {
    const auto all = forward(graph_, views_of(graph_, weights_), on_device(tokens).unsqueeze(0), at::kFloat);
    std::vector<float> values(all.numel());
    tensor_over(std::span(values)).copy_(all.flatten());
    return values;
  }

 private:
  at::Tensor on_device(TokenView tokens) const { return tensor_over(tokens).to(hardware_.device, at::kLong); }
  at::Tensor inputs_of(const at::Tensor& batch) const { return batch.narrow(1, 0, graph_.context); }
  at::Tensor targets_of(const at::Tensor& batch) const { return batch.narrow(1, 1, graph_.context); }

  at::Tensor zero_gradient() const {
    const auto size = graph_.size(TensorKind::trained) + graph_.size(TensorKind::statistic);
    return at::zeros({static_cast<std::int64_t>(size)}, weights_.options());
  }

  // Adds the gradient of the batch's mean loss, and yields that loss.
  double add_gradient(const at::Tensor& weights, const at::Tensor& batch, const at::Tensor& gradient) const {
    auto parameters = views_of(graph_, weights);
    const auto gradients = views_of(graph_, gradient);
    Tensors leaves;
    Tensors sums;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      if (graph_.parameters[i].kind != TensorKind::trained) continue;
      parameters[i] = parameters[i].detach().requires_grad_();
      leaves.push_back(parameters[i]);
      sums.push_back(gradients[i]);
    }
    double mean = 0;
    for (const auto& part : batch.split(micro_batch_)) {
      const auto logits = forward(graph_, parameters, inputs_of(part), products_);
      const auto loss = total_loss(logits, targets_of(part)).div(batch.size(0) * graph_.context);
      const auto found = torch::autograd::grad({loss}, leaves);
      for (std::size_t i = 0; i < found.size(); ++i) sums[i].add_(found[i]);
      mean += loss.item<double>();
    }
    if (!std::isfinite(mean)) throw NotFinite("the loss is not finite");
    return mean;
  }

  double accumulate(const at::Tensor& batches, const at::Tensor& out) const {
    const auto gradient = zero_gradient();
    double loss = 0;
    for (const auto& batch : batches.unbind(0)) loss += add_gradient(weights_, batch, gradient);
    out.copy_(gradient.div_(batches.size(0)));
    return loss / static_cast<double>(batches.size(0));
  }

  double descend(const UnitTask& task, const at::Tensor& batches, const at::Tensor& out) const {
    const auto weights = weights_.clone();
    const auto gradient = zero_gradient();
    InnerOptimizer optimizer(graph_, task.optimizer, weights, gradient, products_);
    double loss = 0;
    for (auto step = task.first_step; const auto& batch : batches.unbind(0)) {
      loss += add_gradient(weights, batch, gradient.zero_());
      const auto norm = gradient.norm().item<double>();
      if (!std::isfinite(norm)) throw NotFinite("the gradient is not finite");
      if (task.optimizer.clip > 0 && norm > task.optimizer.clip) gradient.mul_(task.optimizer.clip / norm);
      optimizer.step(learning_rate_at(task.optimizer, step++, task.total_steps));
    }
    out.copy_(weights.sub_(weights_).narrow(0, 0, out.numel()));
    return loss / static_cast<double>(batches.size(0));
  }

  Graph graph_;
  Hardware hardware_;
  at::ScalarType products_;
  std::int64_t micro_batch_ = 1;
  at::Tensor weights_;
};

}  // namespace

std::unique_ptr<Engine> make_torch_engine(Graph graph, const EngineOptions& options) {
  return std::make_unique<TorchEngine>(std::move(graph), options);
}

}  // namespace potluck
