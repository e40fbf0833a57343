#include "engine/torch/torch_engine.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/autograd.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/torch/devices.h"
#include "engine/torch/fast.h"
#include "engine/torch/inner_optimizer.h"
#include "engine/torch/tasks.h"

namespace potluck {
namespace {

// A GPU that has less than this shows it by running out, and the batch is then split further.
constexpr std::uint64_t gpu_activation_budget_bytes = 8 * activation_budget_bytes;

void append(std::vector<float>& to, const at::Tensor& values) {
  if (!values.defined()) return;
  to.resize(to.size() + values.numel());
  tensor_over(std::span(to).last(values.numel())).copy_(values.flatten());
}

// A unit's own copy of what moves. What is frozen stays where it was loaded.
struct Working {
  at::Tensor weights;
  at::Tensor gradient;  // of the trained tensors
  Pass pass;
  Tensors leaves;
  Tensors sums;  // each leaf's part of `gradient`
};

class TorchEngine final : public Engine {
 public:
  TorchEngine(Graph graph, const EngineOptions& options, Kernels kernels)
      : graph_(std::move(graph)),
        hardware_(claim_hardware(options)),
        products_(hardware_.arithmetic.precision == Precision::bfloat16 ? at::kBFloat16 : at::kFloat),
        fast_(has_fast_kernels && kernels == Kernels::fast && hardware_.device.is_cpu()) {
    if (fast_) hardware_.arithmetic.engine += ", own kernels";
    const auto budget = hardware_.device.is_cuda() ? gpu_activation_budget_bytes : activation_budget_bytes;
    const auto sample_bytes = sizeof(float) * activations_per_sample(graph_);
    micro_batch_ = std::max<std::int64_t>(1, static_cast<std::int64_t>(budget / sample_bytes));
    if (options.micro_batch > 0) micro_batch_ = options.micro_batch;
  }

  Arithmetic arithmetic() const override { return hardware_.arithmetic; }

  void load(std::span<const float> weights) override {
    weights_ = tensor_over(weights).to(hardware_.device);
    parameters_ = views_of(graph_, weights_);
    remembered_.clear();
  }

  UnitReport run_unit(const UnitTask& task, const BatchSource& batches, std::span<float> result) override {
    while (true) {
      const auto micro_batch = std::min<std::int64_t>(micro_batch_, task.batch);
      try {
        UnitReport report{.loss = train(task, batches, tensor_over(result)), .arithmetic = hardware_.arithmetic};
        report.arithmetic.micro_batch = static_cast<std::uint32_t>(micro_batch);
        return report;
      } catch (const c10::OutOfMemoryError&) {
        if (micro_batch == 1) throw;
        micro_batch_ = micro_batch / 2;
      }
    }
  }

  Score evaluate(const Batch& batch) override {
    Score score{.tokens = static_cast<std::uint64_t>(count_targets(batch))};
    Pass pass{.parameters = parameters_, .fast = fast_};
    each_scored_part(batch, pass, [&](const Samples& samples, const Outputs& outputs) {
      score.total_loss += samples.loss(outputs).item<double>();
      score.correct += samples.correct(outputs);
    });
    if (!std::isfinite(score.total_loss)) throw NotFinite("the loss is not finite");
    return score;
  }

  Prediction predict(const Batch& batch) override {
    Prediction prediction;
    Pass pass{.parameters = parameters_, .fast = fast_};
    each_part(batch, pass, [&](const Samples&, const Outputs& outputs) {
      append(prediction.logits, outputs.logits);
      append(prediction.order, outputs.order);
    });
    return prediction;
  }

  std::vector<float> next_logits(TokenView tokens) override {
    auto known = std::exchange(remembered_, {});
    if (known.empty() || known.size() >= tokens.size() || !std::ranges::equal(known, tokens.first(known.size()))) {
      known.clear();
      memory_ = {.layers = decltype(memory_.layers)(graph_.layers.size())};
    }
    const auto fresh = tensor_over(tokens.subspan(known.size())).to(hardware_.device, at::kLong);
    const Pass pass{.parameters = parameters_,
                    .input = fresh.unsqueeze(0),
                    .scored = at::full({1}, fresh.size(0) - 1, fresh.options()),
                    .memory = &memory_};
    std::vector<float> logits;
    append(logits, forward(graph_, pass).logits);
    remembered_.assign(tokens.begin(), tokens.end());
    return logits;
  }

 private:
  // Parts of even size, as batch norm does badly on a small remainder.
  void each_part(const Batch& batch, Pass& pass, const auto& visit) const {
    std::int64_t first = 0;
    for (auto parts = (batch.samples + micro_batch_ - 1) / micro_batch_; parts > 0; --parts) {
      const auto count = (batch.samples - first) / parts;
      const Samples samples(graph_, batch, first, count, hardware_.device);
      samples.feed(pass);
      visit(samples, forward(graph_, pass));
      first += count;
      if (pass.training) pass.training->first_sample += pass.input.size(0);
    }
  }

  // SwAV's codes mean little among a few images, so a batch that is split is first run through to find them.
  void each_scored_part(const Batch& batch, Pass& pass, const auto& visit) const {
    if (graph_.model.task != Task::swav || std::cmp_less_equal(batch.samples, micro_batch_))
      return each_part(batch, pass, visit);
    Tensors scores;
    {
      const c10::NoGradGuard without_gradients;
      auto trial = pass;
      for (std::size_t i = 0; i < graph_.parameters.size(); ++i) {
        if (graph_.parameters[i].kind == TensorKind::statistic) trial.parameters[i] = pass.parameters[i].clone();
      }
      each_part(batch, trial, [&](const Samples&, const Outputs& outputs) { scores.push_back(outputs.logits); });
    }
    each_part(batch, pass, [&, codes = swav_codes(at::cat(scores))](Samples samples, const Outputs& outputs) {
      samples.aim_at(codes);
      visit(samples, outputs);
    });
  }

  Working begin_unit(const UnitTask& task) const {
    Working working{
        .weights = weights_.narrow(0, 0, static_cast<std::int64_t>(graph_.moving_size())).clone(),
        .gradient = at::zeros({static_cast<std::int64_t>(graph_.size(TensorKind::trained))}, weights_.options())};
    auto& pass = working.pass = {.parameters = views_of(graph_, working.weights),
                                 .cast = Tensors(graph_.parameters.size()),
                                 .products = products_,
                                 .fast = fast_ && products_ == at::kFloat,
                                 .training = Chance{.seed = task.seed}};
    const auto gradients = views_of(graph_, working.gradient);
    for (std::size_t i = 0; i < graph_.parameters.size(); ++i) {
      const auto& parameter = graph_.parameters[i];
      if (parameter.kind == TensorKind::frozen) {
        pass.parameters[i] = parameters_[i];
        pass.cast[i] = parameters_[i].to(products_);
      } else if (parameter.kind == TensorKind::trained) {
        working.leaves.push_back(pass.parameters[i].requires_grad_());
        working.sums.push_back(gradients[i]);
      }
    }
    return working;
  }

  // Published ALBERTs lack this classifier, so a frozen one may be mere noise.
  bool learns_order() const {
    return graph_.order &&
           graph_.parameters[graph_.layers[*graph_.order].weight.value_or(0)].kind == TensorKind::trained;
  }

  // Adds the gradient of the batch's mean loss, and yields that loss without sentence order's.
  double add_gradient(Working& working, const Batch& batch) const {
    const auto targets = std::max<std::int64_t>(1, count_targets(batch));
    double mean = 0;
    each_scored_part(batch, working.pass, [&](const Samples& samples, const Outputs& outputs) {
      const auto loss = samples.loss(outputs).div(targets);
      const auto order = learns_order() ? samples.order_loss(outputs) : at::Tensor();
      const auto found = torch::autograd::grad({order.defined() ? loss.add(order, 1.0 / batch.samples) : loss},
                                               working.leaves, {}, std::nullopt, false, /*allow_unused=*/true);
      for (std::size_t i = 0; i < found.size(); ++i) {
        if (found[i].defined()) working.sums[i].add_(found[i]);
      }
      mean += loss.item<double>();
    });
    if (!std::isfinite(mean)) throw NotFinite("the loss is not finite");
    return mean;
  }

  double train(const UnitTask& task, const BatchSource& batches, const at::Tensor& out) const {
    auto working = begin_unit(task);
    const auto& gradient = working.gradient;
    std::optional<InnerOptimizer> optimizer;
    if (task.rule == Rule::local) optimizer.emplace(graph_, task.optimizer, working.weights, gradient, working.pass);
    auto trained = working.weights.narrow(0, 0, gradient.numel());
    const auto wanted = task.masked ? out.narrow(0, 0, gradient.numel()).ne(0).to(hardware_.device) : at::Tensor();
    double loss = 0;
    for (std::uint32_t step = 0; step < task.steps; ++step) {
      loss += add_gradient(working, batches(step));
      if (!optimizer) continue;
      const auto norm = gradient.norm().item<double>();
      if (!std::isfinite(norm)) throw NotFinite("the gradient is not finite");
      if (task.optimizer.clip > 0 && norm > task.optimizer.clip) gradient.mul_(task.optimizer.clip / norm);
      const auto place = static_cast<double>(task.first_step) + step * task.stride;
      optimizer->step(learning_rate_at(task.optimizer, place, task.total_steps));
      // The optimizer sees the whole gradient, as Muon on a masked one learns far more slowly.
      if (task.masked) at::where_out(trained, wanted, trained, weights_.narrow(0, 0, trained.numel()));
      gradient.zero_();
    }
    const auto change = working.weights.sub_(weights_.narrow(0, 0, out.numel()));
    if (!optimizer) change.narrow(0, 0, gradient.numel()).copy_(gradient.div_(task.steps));
    if (task.masked) change.narrow(0, 0, gradient.numel()).mul_(wanted);
    // A variance may honestly jump by more than a payload can carry. It then gets there over several rounds.
    change.slice(0, gradient.numel()).clamp_(-limits::value_magnitude / 2, limits::value_magnitude / 2);
    out.copy_(change);
    return loss / task.steps;
  }

  Graph graph_;
  Hardware hardware_;
  at::ScalarType products_;
  bool fast_;
  std::int64_t micro_batch_ = 1;
  at::Tensor weights_;
  Tensors parameters_;
  std::vector<std::int32_t> remembered_;  // the tokens that `memory_` holds
  Memory memory_;
};

}  // namespace

std::unique_ptr<Engine> make_torch_engine(Graph graph, const EngineOptions& options, Kernels kernels) {
  return std::make_unique<TorchEngine>(std::move(graph), options, kernels);
}

}  // namespace potluck
