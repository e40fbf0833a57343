#include "engine/torch/mixture.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/zeros.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include <map>
#include <ranges>

#include "engine/beam.h"
#include "engine/torch/devices.h"
#include "engine/torch/fast.h"

// NOLINTBEGIN(misc-no-recursion): a layer of experts runs their graph, which has no experts itself
namespace potluck {
namespace {

using Chosen = std::vector<std::int32_t>;  // (R, K)

// Far below any score, and finite, so that a row without experts yields zeros.
constexpr double absent_score = -1e30;

template <class T>
at::Tensor copy_to(c10::Device device, const std::vector<T>& values, at::ScalarType type) {
  return tensor_over(std::span(values)).to(device, type, /*non_blocking=*/false, /*copy=*/true);
}

// What a call's backward pass needs.
struct Called : torch::CustomClassHolder {
  const ExpertSource* source = nullptr;
  std::uint32_t layer = 0;
  Batch batch;
};

// Hosts have made the outputs, and are asked for the input's gradient. They learn by that call, so it is made even
// where nothing before them is trained: the gate's scores are an input only to see to that.
struct Hosted : torch::autograd::Function<Hosted> {
  static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& rows,
                            const at::Tensor& /*scores*/, const c10::intrusive_ptr<Called>& called,
                            const std::vector<float>& outputs) {
    context->saved_data["called"] = c10::IValue::make_capsule(called);
    return copy_to(rows.device(), outputs, at::kFloat);
  }

  static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                 const torch::autograd::variable_list& gradients) {
    const auto called = c10::static_intrusive_pointer_cast<Called>(context->saved_data["called"].toCapsule());
    called->batch.answers = values_of(gradients.front());
    const auto answer = (*called->source)(called->layer, std::move(called->batch));
    return {copy_to(gradients.front().device(), answer.values, at::kFloat), {}, {}, {}};
  }
};

class MixtureRun {
 public:
  MixtureRun(const Graph& graph, std::size_t index, const Pass& pass)
      : graph_(graph), index_(index), layer_(graph.layers[index]), pass_(pass), top_(layer_.spec.top) {}

  at::Tensor operator()(const at::Tensor& x) {
    const auto form = layer_.expert->layers.front().shape.form;
    const auto rows = form == Shape::Form::row ? x.flatten(0, -2) : x;
    auto gist = form == Shape::Form::image ? rows.mean({2, 3}) : rows;
    // Any later token would show the earlier ones their future.
    if (form == Shape::Form::sequence) gist = rows.select(1, 0);
    const auto scores = at::linear(gist, pass_.parameters[layer_.weight.value_or(0)].to(at::kFloat));
    const auto outputs = graph_.model.hosted ? ask_hosts(rows, scores) : run_here(rows, scores);
    const auto chosen = copy_to(x.device(), chosen_, at::kLong).view({-1, top_});
    if (scores.requires_grad() && pass_.loss_weight > 0) add_balance(scores, chosen);
    const auto mixed = outputs.view({rows.size(0), top_, -1}).mul(weights_of(scores, chosen).unsqueeze(2)).sum(1);
    return shaped_as(layer_.shape, x.size(0), mixed);
  }

 private:
  at::Tensor ask_hosts(const at::Tensor& rows, const at::Tensor& scores) {
    if (pass_.experts == nullptr || !*pass_.experts) throw std::runtime_error("this model's experts are on hosts");
    const auto called = c10::make_intrusive<Called>();
    called->source = pass_.experts;
    called->layer = static_cast<std::uint32_t>(index_);
    called->batch = {.samples = static_cast<std::uint32_t>(rows.size(0)), .values = values_of(rows)};
    auto asked = called->batch;
    asked.answers = values_of(scores);
    const auto answer = (*pass_.experts)(called->layer, std::move(asked));
    called->batch.labels = chosen_ = answer.labels;
    return Hosted::apply(rows.flatten(), scores, called, answer.values);
  }

  at::Tensor run_here(const at::Tensor& rows, const at::Tensor& scores) {
    const auto all = values_of(scores);
    const auto width = scores.size(1);
    chosen_.resize(rows.size(0) * top_);
    for (std::int64_t row = 0; row < rows.size(0); ++row) {
      choose_experts(layer_.spec.grid, std::span(all).subspan(row * width, width),
                     std::span(chosen_).subspan(row * top_, top_), [](auto...) { return true; });
    }
    std::map<std::int32_t, std::vector<std::int64_t>> places;
    for (std::int64_t place = 0; place < std::ssize(chosen_); ++place) places[chosen_[place]].push_back(place);
    Tensors outputs;
    std::vector<std::int64_t> order(chosen_.size());
    std::int64_t made = 0;
    for (auto& [expert, own] : places) {
      for (auto& place : own) {
        order[place] = made++;
        place /= top_;
      }
      outputs.push_back(run_expert(expert, rows.index_select(0, copy_to(rows.device(), own, at::kLong))));
    }
    return at::cat(outputs).index_select(0, copy_to(rows.device(), order, at::kLong));
  }

  at::Tensor run_expert(std::size_t number, const at::Tensor& rows) const {
    Pass pass{.products = pass_.products, .fast = pass_.fast, .input = rows};
    // In 16 bits oneDNN compiles a product for each count of rows, and an expert's differs in every batch.
    if (rows.is_cpu() && pass.products != at::kFloat) pass = {.fast = has_fast_kernels, .input = rows};
    const auto tensors = layer_.expert->parameters.size();
    for (const auto tensor : std::span(layer_.more).subspan(number * tensors, tensors))
      pass.parameters.push_back(pass_.parameters[tensor]);
    return forward(*layer_.expert, pass).logits.to(at::kFloat).flatten(1);
  }

  // (R, K): a softmax among those that answered.
  at::Tensor weights_of(const at::Tensor& scores, const at::Tensor& chosen) const {
    auto sums = at::zeros(chosen.sizes(), scores.options());
    auto rest = chosen.clamp_min(0);
    auto end = scores.size(1);
    for (const std::int64_t points : std::views::reverse(layer_.spec.grid)) {
      end -= points;
      sums = sums.add(scores.gather(1, rest.remainder(points).add(end)));
      rest = rest.div(points, "floor");
    }
    return sums.masked_fill(chosen.eq(no_expert), absent_score).softmax(1);
  }

  // The loss of Fedus et al., 2021: each expert's share of the inputs times its mean chance, which is least when both
  // are even. Its gradient joins the scores' own, so that the loss that is reported stays the task's.
  void add_balance(const at::Tensor& scores, const at::Tensor& chosen) const {
    const auto own = scores.detach().requires_grad_();
    const std::vector<std::int64_t> sides(layer_.spec.grid.begin(), layer_.spec.grid.end());
    at::Tensor chances;
    for (const auto& side : own.split_with_sizes(sides, 1))
      chances = chances.defined() ? chances.unsqueeze(2).mul(side.softmax(1).unsqueeze(1)).flatten(1) : side.softmax(1);
    std::vector<float> shares(chances.size(1));
    for (const auto expert : chosen_) {
      if (expert != no_expert) shares[expert] += 1.0F / static_cast<float>(chosen.numel());
    }
    const auto weight = pass_.loss_weight * layer_.spec.balance.value_or(0) * static_cast<double>(shares.size());
    const auto loss = chances.mean(0).dot(copy_to(own.device(), shares, at::kFloat)).mul(weight);
    scores.register_hook([more = torch::autograd::grad({loss}, {own}).front()](const at::Tensor& gradient) {
      return gradient.add(more);
    });
  }

  const Graph& graph_;
  std::size_t index_;
  const Layer& layer_;
  const Pass& pass_;
  std::int64_t top_;
  Chosen chosen_;
};

}  // namespace

at::Tensor shaped_as(const Shape& shape, std::int64_t rows, const at::Tensor& values) {
  if (shape.form == Shape::Form::image) return values.view({rows, shape.channels, shape.height, shape.width});
  return shape.form == Shape::Form::row ? values.view({rows, shape.channels}) : values.view({rows, -1, shape.channels});
}

at::Tensor run_mixture(const Graph& graph, std::size_t index, const at::Tensor& input, const Pass& pass) {
  return MixtureRun(graph, index, pass)(input.to(at::kFloat));
}

}  // namespace potluck
// NOLINTEND(misc-no-recursion)
