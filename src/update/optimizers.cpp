#include "update/optimizers.h"

#include <algorithm>
#include <cmath>

#include "base/bulk.h"
#include "base/threads.h"
#include "update/matrix.h"

namespace potluck {
namespace {

// By squaring, because libm's last bit differs between machines.
double power(double base, std::uint64_t exponent) {
  double result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) result *= base;
    base *= base;
  }
  return result;
}

// Each of these replaces a gradient with a direction.
void nesterov_direction(double momentum, const OptimizerArrays& t) {
  const auto beta = static_cast<float>(momentum);
  for (std::size_t i = 0; i < t.mean.size(); ++i) {
    t.first[i] = beta * t.first[i] + t.mean[i];
    t.mean[i] += beta * t.first[i];
  }
}

void adam_direction(const OptimizerSpec& spec, const OptimizerArrays& t, std::uint64_t step) {
  const auto new_share1 = static_cast<float>(1 - spec.momentum);
  const auto new_share2 = static_cast<float>(1 - spec.beta2);
  const auto unbias1 = static_cast<float>(1 / (1 - power(spec.momentum, step + 1)));
  const auto unbias2 = static_cast<float>(1 / (1 - power(spec.beta2, step + 1)));
  for (std::size_t i = 0; i < t.mean.size(); ++i) {
    const auto g = t.mean[i];
    t.first[i] += new_share1 * (g - t.first[i]);
    t.second[i] += new_share2 * (g * g - t.second[i]);
    t.mean[i] = t.first[i] * unbias1 / (std::sqrt(t.second[i] * unbias2) + static_cast<float>(OptimizerSpec::epsilon));
  }
}

void sign_direction(double momentum, const OptimizerArrays& t) {
  nesterov_direction(momentum, t);
  for (auto& value : t.mean) value = value == 0 ? 0 : std::copysign(1.0F, value);
}

void muon_direction(const OptimizerSpec& spec, const Parameter& parameter, const OptimizerArrays& t) {
  nesterov_direction(spec.momentum, t);
  const auto rows = static_cast<std::size_t>(parameter.shape[0]);
  const auto x =
      orthogonalize({.rows = rows, .columns = t.mean.size() / rows, .values = {t.mean.begin(), t.mean.end()}});
  const auto size = static_cast<float>(spec.muon_scale * std::sqrt(static_cast<double>(std::max(x.rows, x.columns))));
  for (std::size_t i = 0; i < t.mean.size(); ++i) t.mean[i] = size * x.values[i];
}

void add_squares(std::span<const float> values, double& sum) {
  for (const double value : values) sum += value * value;
}

void scale_by(std::span<float> values, double factor) {
  each_stretch(values, [factor](std::span<float> stretch, std::size_t) {
    for (auto& value : stretch) value *= static_cast<float>(factor);
  });
}

// Only Muon needs a whole tensor in memory.
void update_tensor(const OptimizerSpec& spec, const Parameter& parameter, const OptimizerArrays& tensor,
                   std::uint64_t step, double rate) {
  const bool orthogonal = spec.kind == OptimizerKind::muon && parameter.role == TensorRole::hidden_matrix;
  if (orthogonal) muon_direction(spec, parameter, tensor);
  double size = 0;
  double move = 0;
  each_stretch(tensor.mean, [&](std::span<float> stretch, std::size_t at) {
    const auto t = tensor.part(at, stretch.size());
    if (spec.kind == OptimizerKind::sgd) {
      nesterov_direction(spec.momentum, t);
    } else if (spec.kind == OptimizerKind::sign) {
      sign_direction(spec.momentum, t);
    } else if (!orthogonal) {
      adam_direction(spec, t, step);
    }
    if (parameter.role != TensorRole::vector) {
      for (std::size_t i = 0; i < t.mean.size(); ++i) t.mean[i] += static_cast<float>(spec.weight_decay) * t.weights[i];
    }
    if (spec.kind == OptimizerKind::lamb) {
      add_squares(t.weights, size);
      add_squares(t.mean, move);
    }
    for (const auto each : std::array<std::span<const float>, 3>{t.weights, t.first, t.second}) let_go(each);
  });
  if (size > 0 && move > 0) rate *= std::sqrt(size) / std::sqrt(move);
  scale_by(tensor.mean, -rate);
  let_go(tensor.mean);
}

}  // namespace

bool needs_second_moment(const Recipe& recipe) {
  const auto kind = recipe.optimizer.kind;
  return recipe.rule == Rule::sync && kind != OptimizerKind::sgd && kind != OptimizerKind::sign;
}

OptimizerSpec stepper_optimizer(const Recipe& recipe) {
  auto spec = recipe.optimizer;
  if (recipe.upload == CodecKind::dgc) spec.momentum = spec.clip = 0;
  return spec;
}

void apply_nesterov(double rate, double momentum, const OptimizerArrays& arrays) {
  nesterov_direction(momentum, arrays);
  for (auto& value : arrays.mean) value *= static_cast<float>(rate);
}

void apply_optimizer(const OptimizerSpec& spec, const Graph& graph, const OptimizerArrays& arrays, std::uint64_t step,
                     std::uint64_t total_steps, unsigned threads) {
  double squares = 0;
  each_stretch(arrays.mean, [&](std::span<float> stretch, std::size_t) { add_squares(stretch, squares); });
  if (const auto norm = std::sqrt(squares); spec.clip > 0 && norm > spec.clip) scale_by(arrays.mean, spec.clip / norm);
  const auto rate = learning_rate_at(spec, static_cast<double>(step), total_steps);
  parallel_for(graph.parameters.size(), threads, [&](std::size_t index) {
    const auto& parameter = graph.parameters[index];
    if (parameter.kind != TensorKind::trained) return;
    update_tensor(spec, parameter, arrays.part(parameter.offset, parameter.size()), step, rate);
  });
}

}  // namespace potluck
