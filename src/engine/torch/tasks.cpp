#include "engine/torch/tasks.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <utility>

namespace potluck {
namespace {

// As in Caron et al., 2020.
constexpr double swav_temperature = 0.1;
constexpr double sinkhorn_epsilon = 0.05;
constexpr int sinkhorn_steps = 3;

at::Tensor summed_cross_entropy(const at::Tensor& logits, const at::Tensor& targets) {
  return at::cross_entropy_loss(logits.to(at::kFloat), targets, {}, at::Reduction::Sum);
}

// (B × views, K) -> (B, views, K): each view shares the batch out evenly among the prototypes.
at::Tensor swav_codes(const at::Tensor& scores) {
  auto codes = scores.detach().to(at::kFloat).unflatten(0, {-1, swav_views}).div(sinkhorn_epsilon).exp();
  for (int i = 0; i < sinkhorn_steps; ++i) {
    codes = codes.div(codes.sum(0, /*keepdim=*/true));
    codes = codes.div(codes.sum(2, /*keepdim=*/true));
  }
  return codes;
}

}  // namespace

Samples::Samples(const Graph& graph, const Batch& batch, std::int64_t first, std::int64_t count, c10::Device device)
    : task_(graph.model.task), first_(first) {
  const auto rows = [&](const auto& values) {
    if (values.empty()) return at::Tensor();
    const auto all = tensor_over(std::span(values)).view({batch.samples, -1});
    return all.narrow(0, first, count).to(all.is_floating_point() ? at::kFloat : at::kLong);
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
  for (auto* each : {&input_, &segments_, &scored_, &targets_, &swapped_}) {
    if (each->defined()) *each = sent_to(device, *each);
  }
}

void Samples::feed(Pass& pass) const {
  pass.input = input_;
  pass.segments = segments_;
  pass.scored = scored_;
}

at::Tensor Samples::loss(const Outputs& outputs, std::int64_t first) const {
  if (task_ == Task::swav) {
    // Each view must predict the other's codes.
    const auto codes = (targets_.defined() ? targets_ : swav_codes(outputs.logits)).flip(1).flatten(0, 1);
    return codes.mul(outputs.logits.to(at::kFloat).div(swav_temperature).log_softmax(1)).sum().div(-swav_views);
  }
  if (task_ == Task::regress) return outputs.logits.to(at::kFloat).flatten().sub(targets_).square().sum();
  return summed_cross_entropy(outputs.logits, targets_.narrow(0, first, outputs.logits.size(0)));
}

std::int64_t Samples::correct(const Outputs& outputs) const {
  return has_accuracy(task_) ? outputs.logits.argmax(-1).eq(targets_).sum().item<std::int64_t>() : 0;
}

at::Tensor Samples::order_loss(const Outputs& outputs) const {
  return outputs.order.defined() && swapped_.defined() ? summed_cross_entropy(outputs.order, swapped_.flatten())
                                                       : at::Tensor();
}

void Splitter::each_part(const Batch& batch, Pass& pass, const Visit& visit) const {
  std::int64_t first = 0;
  for (auto parts = (batch.samples + micro_batch - 1) / micro_batch; parts > 0; --parts) {
    const auto count = (batch.samples - first) / parts;
    const Samples samples(graph, batch, first, count, device);
    samples.feed(pass);
    visit(samples);
    first += count;
    if (pass.training) pass.training->first_sample += pass.input.size(0);
  }
}

// SwAV's codes mean little among a few images, so a batch that is split is first run through to find them.
void Splitter::each_scored_part(const Batch& batch, Pass& pass, const Visit& visit) const {
  if (graph.model.task != Task::swav || std::cmp_less_equal(batch.samples, micro_batch)) {
    return each_part(batch, pass, visit);
  }
  Tensors scores;
  {
    const c10::NoGradGuard without_gradients;
    auto trial = trial_of(graph, pass);
    each_part(batch, trial, [&](const Samples&) { scores.push_back(forward(graph, trial).logits); });
  }
  each_part(batch, pass, [&, codes = swav_codes(at::cat(scores))](Samples samples) {
    samples.aim_at(codes);
    visit(samples);
  });
}

Pass trial_of(const Graph& graph, Pass pass) {
  for (std::size_t i = 0; i < graph.parameters.size(); ++i) {
    if (graph.parameters[i].kind == TensorKind::statistic) pass.parameters[i] = pass.parameters[i].clone();
  }
  return pass;
}

std::int64_t count_targets(const Batch& batch) {
  if (batch.tokens.empty()) return batch.samples;
  return std::ssize(batch.targets) - std::ranges::count(batch.targets, no_target);
}

}  // namespace potluck
