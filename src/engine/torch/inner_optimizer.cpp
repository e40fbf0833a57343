#include "engine/torch/inner_optimizer.h"

#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/baddbmm.h>
#include <ATen/ops/div.h>
#include <ATen/ops/full.h>
#include <ATen/ops/sqrt.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros_like.h>

#include <algorithm>
#include <cmath>

#include "engine/torch/fast.h"

namespace potluck {
namespace {

// Muon's matrices of one shape are one batched product, which needs several copies of them.
constexpr std::int64_t most_stacked_values = 1 << 24;

// (N, R, C): moves every singular value of each matrix to about one. The Gram matrix is taken on the shorter side.
at::Tensor orthogonalize_stack(at::Tensor x, bool fast) {
  if constexpr (has_fast_kernels) {
    if (fast) {
      fast_orthogonalize(x);
      return x;
    }
  }
  const auto [a, b, c] = OptimizerSpec::newton_schulz;
  const bool tall = x.size(1) > x.size(2);
  for (int i = 0; i < OptimizerSpec::newton_schulz_steps; ++i) {
    const auto gram = tall ? x.mT().bmm(x) : x.bmm(x.mT());
    const auto factor = at::baddbmm(gram, gram, gram, b, c);
    x = tall ? at::baddbmm(x, x, factor, a) : at::baddbmm(x, factor, x, a);
  }
  return x;
}

}  // namespace

InnerOptimizer::InnerOptimizer(const Graph& graph, const OptimizerSpec& spec, const at::Tensor& weights,
                               const at::Tensor& gradient, const Pass& pass)
    : spec_(spec), products_(pass.products), fast_(pass.fast) {
  const auto all_weights = views_of(graph, weights);
  const auto gradients = views_of(graph, gradient);
  for (std::size_t i = 0; i < graph.parameters.size(); ++i) {
    const auto& parameter = graph.parameters[i];
    if (parameter.kind != TensorKind::trained) continue;
    const bool muon = spec.kind == OptimizerKind::muon && parameter.role == TensorRole::hidden_matrix;
    // Muon takes a convolution as a matrix with a row for each output.
    const auto rows = gradients[i].view({parameter.shape.front(), -1});
    const Group wanted{.muon_shape = muon ? rows.sizes().vec() : std::vector<std::int64_t>(),
                       .decay = parameter.role == TensorRole::vector ? 0 : spec.weight_decay};
    auto group = std::ranges::find_if(groups_, [&](const Group& each) {
      const bool full = muon && (std::ssize(each.weights) + 1) * rows.numel() > most_stacked_values;
      return each.muon_shape == wanted.muon_shape && each.decay == wanted.decay && !full;
    });
    if (group == groups_.end()) group = groups_.insert(group, wanted);
    group->weights.push_back(all_weights[i].view_as(rows));
    group->gradients.push_back(rows);
    group->firsts.push_back(at::zeros_like(rows));
    if (!muon && spec.kind != OptimizerKind::sgd) group->seconds.push_back(at::zeros_like(rows));
  }
}

void InnerOptimizer::step(double rate) {
  ++steps_;
  for (const auto& group : groups_) {
    if (!group.muon_shape.empty()) {
      step_muon(group, rate);
    } else if (spec_.kind == OptimizerKind::sgd) {
      find_nesterov_directions(group);
      at::_foreach_mul_(group.weights, 1 - rate * group.decay);
      at::_foreach_add_(group.weights, group.gradients, -rate);
    } else {
      spec_.kind == OptimizerKind::lamb ? step_lamb(group, rate) : step_adam(group, rate);
    }
  }
}

// In the gradients' place.
void InnerOptimizer::find_nesterov_directions(const Group& group) const {
  at::_foreach_mul_(group.firsts, spec_.momentum);
  at::_foreach_add_(group.firsts, group.gradients);
  at::_foreach_add_(group.gradients, group.firsts, spec_.momentum);
}

void InnerOptimizer::step_adam(const Group& group, double rate) const {
  const Tensors steps(group.weights.size(), at::full({}, steps_, group.weights.front().options()));
  at::_fused_adamw_(group.weights, group.gradients, group.firsts, group.seconds, {}, steps, rate, spec_.momentum,
                    spec_.beta2, group.decay, OptimizerSpec::epsilon, /*amsgrad=*/false, /*maximize=*/false);
}

// libtorch has no fused LAMB.
void InnerOptimizer::step_lamb(const Group& group, double rate) const {
  const auto root_bias = std::sqrt(1 - std::pow(spec_.beta2, steps_));
  const auto unbias = root_bias / (1 - std::pow(spec_.momentum, steps_));
  for (std::size_t i = 0; i < group.weights.size(); ++i) {
    // All happens in the spent gradient, as fresh memory for a large tensor costs more than the arithmetic.
    auto spare = group.gradients[i];
    const auto& weights = group.weights[i];
    const auto& first = group.firsts[i].lerp_(spare, 1 - spec_.momentum);
    const auto& second = group.seconds[i].lerp_(spare.square_(), 1 - spec_.beta2);
    const auto& root = at::sqrt_out(spare, second).add_(OptimizerSpec::epsilon * root_bias);
    const auto& move = at::div_out(spare, first, root).mul_(unbias).add_(weights, group.decay);
    const auto size = weights.norm();
    const auto length = move.norm();
    weights.sub_(move.mul_(at::where(size.gt(0).logical_and(length.gt(0)), size.div(length), 1)), rate);
  }
}

void InnerOptimizer::step_muon(const Group& group, double rate) const {
  find_nesterov_directions(group);
  const auto stacked = at::stack(group.gradients);
  stacked.div_(stacked.norm(2, {1, 2}, /*keepdim=*/true).add_(OptimizerSpec::newton_schulz_epsilon));
  stacked.copy_(orthogonalize_stack(stacked.to(products_), fast_));
  const auto size = spec_.muon_scale * std::sqrt(static_cast<double>(std::ranges::max(group.muon_shape)));
  at::_foreach_mul_(group.weights, 1 - rate * group.decay);
  at::_foreach_add_(group.weights, stacked.unbind(0), -rate * size);
}

}  // namespace potluck
