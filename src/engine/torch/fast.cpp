#include "engine/torch/fast.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/linear.h>
#include <torch/csrc/autograd/custom_function.h>

#include "engine/cpu/activations.h"
#include "engine/cpu/head.h"
#include "engine/cpu/newton_schulz.h"

namespace potluck {
namespace {

using Context = torch::autograd::AutogradContext;
using Gradients = torch::autograd::variable_list;
using Index = std::int64_t;

// With fewer rows, packing the other factor costs more than the product.
constexpr Index fewest_rows = 16;
constexpr Index fewest_values = 16'384;

// A contiguous tensor, with all sizes but the last as rows.
Product matrix_of(const at::Tensor& tensor) {
  return {tensor.data_ptr<float>(), tensor.numel() / tensor.size(-1), tensor.size(-1)};
}

at::Tensor product(at::IntArrayRef sizes, const Factor& a, const Factor& b) {
  auto result = at::empty(sizes, at::kFloat);
  const auto out = matrix_of(result);
  at::parallel_for(0, out.rows, fewest_rows, [&](Index first, Index end) {
    multiply_into(out.part(first, 0, end - first, out.columns), a.part(first, 0, end - first, a.columns), b);
  });
  return result;
}

struct Linear : torch::autograd::Function<Linear> {
  static at::Tensor forward(Context* context, const at::Tensor& x, const at::Tensor& weight) {
    // A frozen matrix needs no gradient, so its input need not be kept.
    context->save_for_backward({weight.requires_grad() ? x : at::Tensor(), weight});
    auto sizes = x.sizes().vec();
    sizes.back() = weight.size(0);
    return product(sizes, matrix_of(x), matrix_of(weight).transposed());
  }

  static Gradients backward(Context* context, const Gradients& outputs) {
    const auto saved = context->get_saved_variables();
    const auto& x = saved[0];
    const auto& weight = saved[1];
    const auto output = outputs.front().contiguous();
    auto sizes = output.sizes().vec();
    sizes.back() = weight.size(1);
    return {context->needs_input_grad(0) ? product(sizes, matrix_of(output), matrix_of(weight)) : at::Tensor(),
            x.defined() ? product(weight.sizes(), matrix_of(output).transposed(), matrix_of(x)) : at::Tensor()};
  }
};

struct Gelu : torch::autograd::Function<Gelu> {
  static at::Tensor forward(Context* context, const at::Tensor& x, bool by_tanh) {
    auto y = at::empty(x.sizes(), at::kFloat);
    const auto slope = at::empty(x.sizes(), at::kFloat);
    at::parallel_for(0, x.numel(), fewest_values, [&](Index first, Index end) {
      gelu_with_slope({x.data_ptr<float>() + first, x.data_ptr<float>() + end}, by_tanh, y.data_ptr<float>() + first,
                      slope.data_ptr<float>() + first);
    });
    context->save_for_backward({slope});
    return y;
  }

  static Gradients backward(Context* context, const Gradients& outputs) {
    // In place, as the engine goes backward only once.
    return {context->get_saved_variables().front().mul_(outputs.front()), {}};
  }
};

// Where each sample's heads lie, counted through the batch.
struct HeadLayout {
  Index tokens;
  Index heads;
  Index width;

  // In the `third` of a tensor of (B, T, 3C), or in one of (B, T, C).
  Product part(const at::Tensor& tensor, Index i, Index third = 0) const {
    return matrix_of(tensor).part(i / heads * tokens, (third * heads + i % heads) * width, tokens, width);
  }

  Head head(const at::Tensor& x, Index i) const { return {part(x, i, 0), part(x, i, 1), part(x, i, 2)}; }
  Product square(const at::Tensor& all, Index i) const { return matrix_of(all).part(i * tokens, 0, tokens, tokens); }
};

void for_each_of(Index count, const auto& visit) {
  at::parallel_for(0, count, 1, [&](Index first, Index end) {
    for (auto i = first; i < end; ++i) visit(i);
  });
}

struct Attention : torch::autograd::Function<Attention> {
  static at::Tensor forward(Context* context, const at::Tensor& x, Index heads) {
    const HeadLayout layout{x.size(1), heads, x.size(2) / 3 / heads};
    auto y = at::empty({x.size(0), layout.tokens, x.size(2) / 3}, at::kFloat);
    const auto probabilities = at::empty({x.size(0), heads, layout.tokens, layout.tokens}, at::kFloat);
    for_each_of(x.size(0) * heads, [&](Index i) {
      attend_causally(layout.head(x, i), layout.square(probabilities, i), layout.part(y, i));
    });
    context->save_for_backward({x, probabilities});
    return y;
  }

  static Gradients backward(Context* context, const Gradients& outputs) {
    const auto saved = context->get_saved_variables();
    const auto& x = saved[0];
    const auto& probabilities = saved[1];
    const auto heads = probabilities.size(1);
    const HeadLayout layout{x.size(1), heads, x.size(2) / 3 / heads};
    const auto output = outputs.front().contiguous();
    const auto input = at::empty(x.sizes(), at::kFloat);
    for_each_of(x.size(0) * heads, [&](Index i) {
      attend_causally_backward(layout.head(x, i), layout.square(probabilities, i), layout.part(output, i),
                               layout.head(input, i));
    });
    return {input, {}};
  }
};

}  // namespace

at::Tensor fast_linear(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) {
  if (x.numel() < fewest_rows * x.size(-1)) return at::linear(x, weight, bias);
  const auto y = Linear::apply(x.contiguous(), weight.contiguous());
  return bias.defined() ? y.add_(bias) : y;
}

at::Tensor fast_gelu(const at::Tensor& x, bool by_tanh) { return Gelu::apply(x.contiguous(), by_tanh); }

at::Tensor fast_attention(const at::Tensor& x, std::int64_t heads) { return Attention::apply(x.contiguous(), heads); }

void fast_orthogonalize(const at::Tensor& matrices) {
  const auto all = matrix_of(matrices);
  const auto rows = matrices.size(1);
  for_each_of(matrices.size(0), [&](Index i) { orthogonalize_in_place(all.part(i * rows, 0, rows, all.columns)); });
}

}  // namespace potluck
