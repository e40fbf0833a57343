#include "engine/torch/unit_run.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>
#include <c10/core/AutogradState.h>

#include <cmath>
#include <mutex>
#include <thread>

#include "engine/torch/gradients.h"
#include "engine/torch/inner_optimizer.h"
#include "engine/training.h"

namespace potluck {
namespace {

// The loaded weights stay on the processor, and are sent again in slabs to find the change.
constexpr std::int64_t slab_values = 1 << 24;
constexpr std::int64_t codec_chunk = 4096;

// Small gradients vanish in float16 unless the loss is scaled up (Micikevicius et al., 2018). A unit carries nothing
// to the next, so each starts high and backs off.
constexpr double first_loss_scale = 16'384;
constexpr double loss_scale_cut = 4;

// Only the largest of each chunk leave the device, with their places.
void copy_largest(const at::Tensor& values, std::int64_t keep, const at::Tensor& out) {
  const auto whole = values.numel() / codec_chunk * codec_chunk;
  out.slice(0, whole).copy_(values.slice(0, whole));
  for (std::int64_t first = 0; first < whole; first += slab_values) {
    const auto chunks = [&](const at::Tensor& all) {
      return all.slice(0, first, std::min(first + slab_values, whole)).view({-1, codec_chunk});
    };
    const auto places = std::get<1>(chunks(values).abs().topk(keep, 1, /*largest=*/true, /*sorted=*/false));
    chunks(out).zero_().scatter_(1, places.to(at::kShort).cpu().to(at::kLong), chunks(values).gather(1, places).cpu());
  }
}

class UnitRun {
 public:
  UnitRun(const UnitSetting& setting, const UnitTask& task, at::Tensor loaded, at::Tensor result)
      : setting_(setting),
        graph_(setting.splitter.graph),
        device_(setting.splitter.device),
        task_(task),
        loaded_(std::move(loaded)),
        result_(std::move(result)),
        weights_(loaded_.slice(0, 0, result_.numel()).to(device_, /*non_blocking=*/false, /*copy=*/true)),
        gradient_(at::zeros({static_cast<std::int64_t>(graph_.size(TensorKind::trained))}, weights_.options())),
        pass_{.parameters = views_of(graph_, weights_),
              .products = setting.products,
              .fast = setting.fast,
              .training = Chance{.seed = task.seed}},
        scale_(setting.products == at::kHalf ? first_loss_scale : 1) {
    const auto gradients = views_of(graph_, gradient_);
    const auto frozen = views_of(graph_, loaded_);
    for (std::size_t i = 0; i < graph_.parameters.size(); ++i) {
      const auto& parameter = graph_.parameters[i];
      if (parameter.kind == TensorKind::trained) pass_.parameters[i].requires_grad_().mutable_grad() = gradients[i];
      if (parameter.kind != TensorKind::frozen) continue;
      pass_.parameters[i] =
          frozen[i].to(parameter.role == TensorRole::vector ? at::kFloat : setting.products).to(device_);
    }
    if (setting.recompute) points_ = recompute_points(graph_);
    if (task.masked) wanted_ = trained(result_).ne(0).to(device_);
  }

  double train(const BatchSource& batches) {
    std::optional<InnerOptimizer> optimizer;
    if (task_.rule == Rule::local) optimizer.emplace(graph_, task_.optimizer, weights_, gradient_, pass_);
    if (optimizer && task_.masked) origin_ = trained(loaded_).to(device_);
    if (graph_.model.hosted) return train_in_flight(batches, optimizer);
    Progress now{.chance = {.seed = task_.seed}};
    auto clean = saved(now);
    for (auto batch = batches(0); now.step < task_.steps;) {
      const auto queued = add_gradient(batch, now.chance);
      const auto queued_norm = optimizer || scale_ > 1 ? gradient_.norm() : at::Tensor();
      // The next batch is fetched while a GPU still works on this one.
      if (++now.step < task_.steps) batch = batches(now.step);
      now.loss += queued.item<double>();
      if (!std::isfinite(now.loss)) throw NotFinite("the loss is not finite");
      const auto norm = queued_norm.defined() ? queued_norm.item<double>() / scale_ : 0;
      if (!std::isfinite(norm)) {
        now = back_off(clean);
        batch = batches(now.step);
      } else if (optimizer) {
        move(*optimizer, norm, rate_at(task_, now.step - 1));
        clean = saved(now);
      }
    }
    return now.loss / task_.steps;
  }

  void deliver() const {
    for (std::int64_t first = 0; first < weights_.numel(); first += slab_values) {
      const auto end = std::min(first + slab_values, weights_.numel());
      weights_.slice(0, first, end).sub_(loaded_.slice(0, first, end).to(device_));
    }
    const auto values = task_.rule == Rule::local ? trained(weights_) : gradient_.div_(scale_ * task_.steps);
    if (task_.masked) values.mul_(wanted_);
    // A variance may honestly jump by more than a payload can carry. It then gets there over several rounds.
    statistics(result_).copy_(statistics(weights_).clamp_(-limits::value_magnitude / 2, limits::value_magnitude / 2));
    // Each value that is selected takes six bytes.
    if (setting_.select && task_.keep > 0 && task_.keep <= codec_chunk / 2) {
      copy_largest(values, task_.keep, trained(result_));
    } else {
      trained(result_).copy_(values);
    }
  }

 private:
  struct Progress {
    std::uint32_t step = 0;
    double loss = 0;
    Chance chance;
    at::Tensor statistics;
  };

  at::Tensor trained(const at::Tensor& flat) const { return flat.slice(0, 0, gradient_.numel()); }
  at::Tensor statistics(const at::Tensor& flat) const { return flat.slice(0, gradient_.numel()); }

  // Each batch has a thread, which computes only in its turn, and gives that up while it waits for hosts. A step takes
  // whatever has been added to the gradient by then, so later layers move by their part while earlier ones still wait.
  double train_in_flight(const BatchSource& batches, std::optional<InnerOptimizer>& optimizer) {
    std::mutex turn;
    const ExpertSource waiting = [&](std::uint32_t layer, Batch batch) {
      turn.unlock();
      const std::unique_ptr<std::mutex, void (*)(std::mutex*)> again(&turn, [](std::mutex* own) { own->lock(); });
      return (*setting_.experts)(layer, std::move(batch));
    };
    pass_.experts = &waiting;
    std::uint32_t begun = 0;
    Progress now;
    std::exception_ptr failure;
    const auto work = [&] {
      // Or a GPU's one thread would run every backward pass, and wait for each call.
      c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
      const std::scoped_lock lock(turn);
      try {
        while (begun < task_.steps && !failure) {
          Chance chance{.seed = task_.seed, .first_sample = std::uint64_t{begun} * task_.batch};
          const auto loss = add_gradient(batches(begun++), chance).item<double>();
          const auto norm = gradient_.norm().item<double>();
          if (!std::isfinite(loss + norm)) throw NotFinite("the loss or its gradient is not finite");
          now.loss += loss;
          if (optimizer) move(*optimizer, norm, rate_at(task_, now.step++));
        }
      } catch (const std::exception&) {
        failure = std::current_exception();
      }
    };
    {
      std::vector<std::jthread> threads(std::min(task_.in_flight, task_.steps));
      for (auto& thread : threads) thread = std::jthread(work);
    }
    pass_.experts = nullptr;
    if (failure) std::rethrow_exception(failure);
    return now.loss / task_.steps;
  }

  Progress saved(Progress progress) const {
    if (scale_ > 1) progress.statistics = statistics(weights_).clone();
    return progress;
  }

  void move(InnerOptimizer& optimizer, double norm, double rate) const {
    const auto clip = task_.optimizer.clip > 0 && norm > task_.optimizer.clip ? task_.optimizer.clip / norm : 1;
    if (clip / scale_ != 1) gradient_.mul_(clip / scale_);
    optimizer.step(rate);
    // The optimizer sees the whole gradient, as Muon on a masked one learns far more slowly.
    if (auto moved = trained(weights_); task_.masked) at::where_out(moved, wanted_, moved, origin_);
    gradient_.zero_();
  }

  // Goes back to when the gradient was last empty.
  Progress back_off(const Progress& clean) {
    if (scale_ == 1) throw NotFinite("the gradient is not finite");
    scale_ /= loss_scale_cut;
    gradient_.zero_();
    statistics(weights_).copy_(clean.statistics);
    return clean;
  }

  // Adds the gradient of the batch's mean loss, and yields that loss.
  at::Tensor add_gradient(const Batch& batch, Chance& chance) {
    const auto targets = static_cast<double>(std::max<std::int64_t>(1, count_targets(batch)));
    // Published ALBERTs lack the classifier of order, so a frozen one may be mere noise.
    const bool learns_order = graph_.order && is_trained(graph_, graph_.layers[*graph_.order]);
    const Weighing weighing{scale_ / targets, learns_order ? scale_ / batch.samples : 0};
    auto loss = at::zeros({}, weights_.options());
    auto pass = pass_;
    pass.training = chance;
    setting_.splitter.each_scored_part(batch, pass, [&](const Samples& samples) {
      pass.loss_weight = scale_ * static_cast<double>(pass.input.size(0)) / batch.samples;
      loss.add_(add_gradients(graph_, pass, samples, weighing, points_));
    });
    chance = pass.training.value_or(chance);
    return loss.div_(targets);
  }

  const UnitSetting& setting_;
  const Graph& graph_;
  c10::Device device_;
  const UnitTask& task_;
  at::Tensor loaded_;
  at::Tensor result_;
  at::Tensor weights_;   // all that moves
  at::Tensor gradient_;  // of the trained tensors, times `scale_`
  Pass pass_;
  double scale_;
  at::Tensor wanted_;
  at::Tensor origin_;  // of what a mask leaves alone
  std::vector<std::size_t> points_;
};

}  // namespace

double run_torch_unit(const UnitSetting& setting, const UnitTask& task, const BatchSource& batches,
                      const at::Tensor& loaded, const at::Tensor& result) {
  UnitRun run(setting, task, loaded, result);
  const auto loss = run.train(batches);
  run.deliver();
  return loss;
}

}  // namespace potluck
