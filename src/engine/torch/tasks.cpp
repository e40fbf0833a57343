#include "engine/torch/tasks.h"

#include <ATen/ops/cross_entropy_loss.h>

#include <algorithm>

namespace potluck {
namespace {

// As in Caron et al., 2020.
constexpr double swav_temperature = 0.1;
constexpr double sinkhorn_epsilon = 0.05;
constexpr int sinkhorn_steps = 3;

at::Tensor cross_entropy(const at::Tensor& logits, const at::Tensor& targets) {
  return at::cross_entropy_loss(logits, targets, {}, at::Reduction::Sum);
}

}  // namespace

at::Tensor swav_codes(const at::Tensor& scores) {
  auto codes = scores.detach().unflatten(0, {-1, swav_views}).div(sinkhorn_epsilon).exp();
  for (int i = 0; i < sinkhorn_steps; ++i) {
    codes = codes.div(codes.sum(0, /*keepdim=*/true));
    codes = codes.div(codes.sum(2, /*keepdim=*/true));
  }
  return codes;
}

Samples::Samples(const Graph& graph, const Batch& batch, std::int64_t first, std::int64_t count, c10::Device device)
    : task_(graph.model.task), first_(first) {
  const auto rows = [&](const auto& values) {
    if (values.empty()) return at::Tensor();
    const auto all = tensor_over(std::span(values)).view({batch.samples, -1});
    return all.narrow(0, first, count).to(device, all.is_floating_point() ? at::kFloat : at::kLong);
  };
  const auto& shape = graph.layers.front().shape;
  if (graph.model.input != Input::text) {
    input_ = rows(batch.values);
    if (shape.form == Shape::Form::image) input_ = input_.view({-1, shape.channels, shape.height, shape.width});
    if (task_ != Task::swav) targets_ = task_ == Task::regress ? rows(batch.answers) : rows(batch.labels);
  } else {
    input_ = rows(batch.tokens);
    targets_ = rows(batch.targets);
  }
  if (targets_.defined()) targets_ = targets_.flatten();
  if (task_ == Task::masked) {
    segments_ = batch.segments.empty() ? input_.mul(0) : rows(batch.segments);
    swapped_ = rows(batch.labels);
  }
  // The output layer is much of a small model's work, and most places of a masked text have no target.
  if (std::ranges::find(batch.targets, no_target) != batch.targets.end()) {
    scored_ = targets_.ne(no_target).nonzero().flatten();
    targets_ = targets_.index_select(0, scored_);
  }
}

void Samples::feed(Pass& pass) const {
  pass.input = input_;
  pass.segments = segments_;
  pass.scored = scored_;
}

at::Tensor Samples::loss(const Outputs& outputs) const {
  if (task_ == Task::swav) {
    // Each view must predict the other's codes.
    const auto codes = (targets_.defined() ? targets_ : swav_codes(outputs.logits)).flip(1).flatten(0, 1);
    return codes.mul(outputs.logits.div(swav_temperature).log_softmax(1)).sum().div(-swav_views);
  }
  if (task_ == Task::regress) return outputs.logits.flatten().sub(targets_).square().sum();
  return cross_entropy(outputs.logits, targets_);
}

std::int64_t Samples::correct(const Outputs& outputs) const {
  return has_accuracy(task_) ? outputs.logits.argmax(-1).eq(targets_).sum().item<std::int64_t>() : 0;
}

at::Tensor Samples::order_loss(const Outputs& outputs) const {
  return outputs.order.defined() && swapped_.defined() ? cross_entropy(outputs.order, swapped_.flatten())
                                                       : at::Tensor();
}

std::int64_t count_targets(const Batch& batch) {
  if (batch.tokens.empty()) return batch.samples;
  return std::ssize(batch.targets) - std::ranges::count(batch.targets, no_target);
}

}  // namespace potluck
