#include "engine/torch/inner_optimizer.h"

#include <ATen/ops/baddbmm.h>
#include <ATen/ops/div.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/sqrt.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros_like.h>

#include <cmath>

#include "engine/torch/fast.h"

namespace potluck {
namespace {

// (N, R, C): moves every singular value of each matrix to about one. The Gram matrix is taken on the shorter side.
at::Tensor orthogonalize(at::Tensor x, bool fast) {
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
    auto& group = muon ? muon_[rows.sizes().vec()] : others_;
    group.push_back({.weights = all_weights[i].view_as(rows),
                     .gradient = rows,
                     .first = at::zeros_like(rows),
                     .second = muon || spec.kind == OptimizerKind::sgd ? at::Tensor() : at::zeros_like(rows),
                     .decay = parameter.role == TensorRole::vector ? 0 : spec.weight_decay});
  }
}

void InnerOptimizer::step(double rate) {
  ++steps_;
  for (const auto& [shape, group] : muon_) step_muon(group, rate);
  for (const auto& tensor : others_) {
    if (spec_.kind == OptimizerKind::sgd) {
      tensor.weights.mul_(1 - rate * tensor.decay).sub_(nesterov_direction(tensor), rate);
    } else {
      step_adam(tensor, rate);
    }
  }
}

const at::Tensor& InnerOptimizer::nesterov_direction(const Trained& tensor) const {
  tensor.first.mul_(spec_.momentum).add_(tensor.gradient);
  return tensor.gradient.add_(tensor.first, spec_.momentum);
}

void InnerOptimizer::step_adam(const Trained& tensor, double rate) const {
  tensor.first.lerp_(tensor.gradient, 1 - spec_.momentum);
  tensor.second.lerp_(tensor.gradient.square_(), 1 - spec_.beta2);
  // All else happens in the spent gradient, as fresh memory for a large tensor costs more than the arithmetic.
  auto spare = tensor.gradient;
  const auto root_bias = std::sqrt(1 - std::pow(spec_.beta2, steps_));
  const auto unbias = root_bias / (1 - std::pow(spec_.momentum, steps_));
  const auto& root = at::sqrt_out(spare, tensor.second).add_(OptimizerSpec::epsilon * root_bias);
  if (spec_.kind != OptimizerKind::lamb) {
    tensor.weights.mul_(1 - rate * tensor.decay).addcdiv_(tensor.first, root, -rate * unbias);
    return;
  }
  const auto& move = at::div_out(spare, tensor.first, root).mul_(unbias).add_(tensor.weights, tensor.decay);
  const auto size = tensor.weights.norm();
  const auto length = move.norm();
  tensor.weights.sub_(move.mul_(at::where(size.gt(0).logical_and(length.gt(0)), size.div(length), 1)), rate);
}

void InnerOptimizer::step_muon(const Group& group, double rate) const {
  const auto& sample = group.front().weights;
  const auto count = static_cast<std::int64_t>(group.size());
  const auto stacked = at::empty({count, sample.size(0), sample.size(1)}, sample.options().dtype(products_));
  for (std::int64_t i = 0; const auto& tensor : group) {
    const auto& direction = nesterov_direction(tensor);
    stacked[i++].copy_(direction.div_(direction.norm().add_(OptimizerSpec::newton_schulz_epsilon)));
  }
  const auto moves = orthogonalize(stacked, fast_);
  const auto size = spec_.muon_scale * std::sqrt(static_cast<double>(std::max(sample.size(0), sample.size(1))));
  for (std::int64_t i = 0; const auto& tensor : group) {
    tensor.weights.mul_(1 - rate * tensor.decay).sub_(tensor.gradient.copy_(moves[i++]), rate * size);
  }
}

}  // namespace potluck
