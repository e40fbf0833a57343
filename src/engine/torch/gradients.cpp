#include "engine/torch/gradients.h"

#include <ATen/ops/cat.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/autograd.h>

#include "engine/training.h"

namespace potluck {
namespace {

// The logits of a large vocabulary outweigh all else, so the output layer takes so many places at a time.
constexpr std::int64_t places_at_once = 256;

void backpropagate(const at::Tensor& y, const at::Tensor& gradient = {}) {
  if (y.requires_grad()) torch::autograd::backward({y}, gradient.defined() ? Tensors{gradient} : Tensors{});
}

class Stretches {
 public:
  Stretches(const Graph& graph, const Pass& pass) : graph_(graph), pass_(pass) {
    while (first_trained_ < graph.layers.size() && !is_trained(graph, graph.layers[first_trained_])) ++first_trained_;
  }

  // From the output of layer `start` to the loss, and back. Yields that output's gradient, if it has any use.
  at::Tensor finish(std::size_t start, const at::Tensor& x, const Samples& samples, const Weighing& weighing,
                    at::Tensor& loss) const {
    const bool in_pieces = graph_.layers[start].spec.kind == LayerKind::scored && x.size(0) > 0;
    Tensors gradients;
    for (std::int64_t first = 0; const auto& piece : in_pieces ? x.split(places_at_once) : Tensors{x}) {
      const auto input = leaf(start, piece);
      auto outputs = forward_from(graph_, pass_, start, input, graph_.layers.size() - 1);
      const auto own = samples.loss(outputs, first);
      const auto order = weighing.each_order > 0 ? samples.order_loss(outputs) : at::Tensor();
      outputs = {};
      const auto weighed = own.mul(weighing.each_target);
      backpropagate(order.defined() ? weighed.add(order, weighing.each_order) : weighed);
      loss = loss.defined() ? loss.add(own.detach()) : own.detach();
      if (input.grad().defined()) gradients.push_back(input.grad());
      first += piece.size(0);
    }
    return gradients.empty() ? at::Tensor() : at::cat(gradients);
  }

  // The same, for a stretch whose last layer's gradient is known.
  at::Tensor redo(std::size_t start, const at::Tensor& x, std::size_t last, const at::Tensor& gradient) const {
    const auto input = leaf(start, x);
    backpropagate(forward_from(graph_, pass_, start, input, last).logits, gradient);
    return input.grad();
  }

 private:
  at::Tensor leaf(std::size_t layer, const at::Tensor& x) const {
    return x.detach().requires_grad_(layer >= first_trained_);
  }

  const Graph& graph_;
  const Pass& pass_;
  std::size_t first_trained_ = 0;
};

}  // namespace

at::Tensor add_gradients(const Graph& graph, const Pass& pass, const Samples& samples, const Weighing& weighing,
                         const std::vector<std::size_t>& points) {
  std::vector<std::pair<std::size_t, at::Tensor>> starts{{0, pass.input}};
  if (!points.empty()) {
    const c10::NoGradGuard without_gradients;
    const auto trial = trial_of(graph, pass);
    for (const auto point : points) {
      starts.emplace_back(point, forward_from(graph, trial, starts.back().first, starts.back().second, point).logits);
    }
  }
  const Stretches stretches(graph, pass);
  at::Tensor loss;
  auto gradient = stretches.finish(starts.back().first, starts.back().second, samples, weighing, loss);
  while (starts.size() > 1) {
    const auto last = starts.back().first;
    starts.pop_back();
    // A stretch that needs no gradient still runs if it may have statistics to move.
    if (!gradient.defined() && graph.size(TensorKind::statistic) == 0) break;
    gradient = stretches.redo(starts.back().first, starts.back().second, last, gradient);
  }
  return loss;
}

}  // namespace potluck
