#include "engine/torch/torch_engine.h"

#include <ATen/ops/full.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "engine/cpu/learner.h"
#include "engine/torch/fast.h"
#include "engine/torch/unit_run.h"
#include "spec/experts.h"

namespace potluck {
namespace {

// A GPU that has less than this shows it by running out, and the batch is then split further.
constexpr std::uint64_t gpu_activation_budget_bytes = 8 * activation_budget_bytes;

// Each device says it in its own way.
bool is_out_of_memory(const std::exception& error) {
  const std::array signs{"out of memory", "can't allocate memory", "_ALLOC_FAILED"};
  return dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
         dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
         std::ranges::any_of(signs, [&](const char* sign) { return std::strstr(error.what(), sign) != nullptr; });
}

bool has_amx() {
#ifdef __x86_64__
  return __builtin_cpu_supports("amx-bf16");
#else
  return false;
#endif
}

class TorchEngine final : public Engine {
 public:
  TorchEngine(Graph graph, const EngineOptions& options, KernelChoice kernels, ExpertSource experts)
      : graph_(std::move(graph)),
        experts_(std::move(experts)),
        hardware_(claim_hardware(options)),
        splitter_{graph_, hardware_.device, options.micro_batch},
        fast_(has_fast_kernels && kernels != KernelChoice::plain && hardware_.device.is_cpu()),
        select_(kernels == KernelChoice::plain || !hardware_.device.is_cpu()),
        recompute_(options.recompute) {
    // A loss scale backs off by doing batches again, and hosted experts have learnt from those.
    if (graph_.model.hosted && hardware_.products == at::kHalf) {
      hardware_.products = at::kFloat;
      hardware_.arithmetic.precision = Precision::float32;
    }
    if constexpr (has_fast_kernels) {
      const bool in_half = hardware_.products == at::kBFloat16 && (kernels == KernelChoice::own || !has_amx());
      own_units_ = fast_ && (in_half || hardware_.products == at::kFloat) && cpu::can_run(graph_);
    }
    if (fast_) hardware_.arithmetic.engine += ", own kernels";
    const auto budget = hardware_.device.is_cpu() ? activation_budget_bytes : gpu_activation_budget_bytes;
    const auto samples = static_cast<std::int64_t>(budget / (sizeof(float) * activations_per_sample(graph_)));
    if (options.micro_batch == 0) splitter_.micro_batch = std::max<std::int64_t>(1, samples);
  }

  Arithmetic arithmetic() const override {
    auto found = hardware_.arithmetic;
    // libtorch then sums in another order.
    if (recompute_ && !own_units_) found.engine += ", recomputing";
    return found;
  }

  void load(std::span<const float> weights) override {
    loaded_ = tensor_over(weights);
    parameters_.clear();
    remembered_.clear();
  }

  UnitReport run_unit(const UnitTask& task, const BatchSource& batches, std::span<float> result) override {
    parameters_.clear();
    remembered_.clear();
    memory_ = {};
    result = result.first(graph_.moving_size());
    // A try may write over the mask before it runs out of memory.
    const std::vector<bool> mask(result.begin(), task.masked ? result.end() : result.begin());
    UnitReport report;
    within_memory(task.batch, [&](bool again) {
      if (again) std::ranges::copy(mask, result.begin());
      report = {.loss = train(task, batches, result), .arithmetic = arithmetic()};
    });
    report.arithmetic.micro_batch =
        static_cast<std::uint32_t>(std::min<std::int64_t>(splitter_.micro_batch, task.batch));
    return report;
  }

  Score evaluate(const Batch& batch) override {
    Score score;
    within_memory(batch.samples, [&](bool) {
      score = {.tokens = static_cast<std::uint64_t>(count_targets(batch))};
      Pass pass{.parameters = parameters(), .fast = fast_, .experts = &experts_};
      splitter_.each_scored_part(batch, pass, [&](const Samples& samples) {
        const auto outputs = forward(graph_, pass);
        score.total_loss += samples.loss(outputs).item<double>();
        score.correct += samples.correct(outputs);
      });
    });
    if (!std::isfinite(score.total_loss)) throw NotFinite("the loss is not finite");
    return score;
  }

  Prediction predict(const Batch& batch) override {
    Prediction prediction;
    Pass pass{.parameters = parameters(), .fast = fast_, .experts = &experts_};
    splitter_.each_part(batch, pass, [&](const Samples&) {
      const auto outputs = forward(graph_, pass);
      append_tensor(prediction.logits, outputs.logits);
      append_tensor(prediction.order, outputs.order);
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
    const Pass pass{.parameters = parameters(),
                    .input = fresh.unsqueeze(0),
                    .scored = at::full({1}, fresh.size(0) - 1, fresh.options()),
                    .memory = &memory_,
                    .experts = &experts_};
    std::vector<float> logits;
    append_tensor(logits, forward(graph_, pass).logits);
    // An expert keeps nothing of the sequences that it takes.
    if (std::ranges::none_of(ExpertLayers(graph_).all(), &ExpertLayer::takes_sequences))
      remembered_.assign(tokens.begin(), tokens.end());
    return logits;
  }

 private:
  // For all but units, which hold what they need themselves. The two never take memory at once.
  const Tensors& parameters() {
    learner_.reset();
    if (parameters_.empty()) parameters_ = views_of(graph_, loaded_.to(hardware_.device));
    return parameters_;
  }

  void within_memory(std::int64_t samples, const std::function<void(bool again)>& work) {
    for (bool again = false;; again = true) {
      try {
        return work(again);
      } catch (const std::exception& error) {
        learner_.reset();
        if (!is_out_of_memory(error)) throw;
        economize(samples);
      }
    }
  }

  void economize(std::int64_t samples) {
    // Batch norm needs two samples, and an odd batch in parts of at most two leaves one alone.
    const std::int64_t least = graph_.size(TensorKind::statistic) > 0 ? 3 : 1;
    if (const auto current = std::min(splitter_.micro_batch, samples); current > least) {
      splitter_.micro_batch = std::max(current / 2, least);
    } else if (std::exchange(recompute_, true)) {
      throw OutOfMemory(std::string("this model does not fit in the free memory of the ") +
                        (hardware_.device.is_cpu() ? "machine" : "GPU") +
                        ", even in the smallest pieces and with activations recomputed. Close other programs that "
                        "use it" +
                        (hardware_.device.is_cpu() ? "." : ", or use --device cpu."));
    }
  }

  double train(const UnitTask& task, const BatchSource& batches, std::span<float> result) {
    if constexpr (has_fast_kernels) {
      if (own_units_) {
        const auto samples = static_cast<std::uint32_t>(std::min<std::int64_t>(splitter_.micro_batch, task.batch));
        if (!learner_ || samples > learner_samples_) {
          learner_.reset();
          learner_samples_ = samples;
          learner_ = std::make_shared<cpu::Learner>(graph_, EngineOptions{.precision = hardware_.arithmetic.precision,
                                                                          .threads = hardware_.arithmetic.threads,
                                                                          .micro_batch = samples,
                                                                          .recompute = recompute_});
        }
        return learner_->run_unit(task, batches, loaded_.data_ptr<float>(), result);
      }
    }
    return run_torch_unit({.splitter = splitter_,
                           .products = hardware_.products,
                           .fast = fast_ && hardware_.products == at::kFloat,
                           .recompute = recompute_,
                           .select = select_,
                           .experts = &experts_},
                          task, batches, loaded_, tensor_over(result));
  }

  Graph graph_;
  ExpertSource experts_;
  Hardware hardware_;
  Splitter splitter_;
  bool fast_;
  bool select_;
  bool recompute_;
  bool own_units_ = false;
  std::shared_ptr<cpu::Learner> learner_;  // shared, so that the engine's own build needs none of its code
  std::uint32_t learner_samples_ = 0;
  at::Tensor loaded_;
  Tensors parameters_;                    // on the device
  std::vector<std::int32_t> remembered_;  // the tokens that `memory_` holds
  Memory memory_;
};

}  // namespace

std::unique_ptr<Engine> make_torch_engine(Graph graph, const EngineOptions& options, KernelChoice kernels,
                                          ExpertSource experts) {
  return std::make_unique<TorchEngine>(std::move(graph), options, kernels, std::move(experts));
}

}  // namespace potluck
