// The kernels of engine/cpu/ as differentiable operations on a processor's tensors of 32 bits.
#pragma once

#include <ATen/core/Tensor.h>

namespace potluck {

// The engine's own build has no Highway, and so none of these.
#ifdef POTLUCK_FAST_KERNELS
inline constexpr bool has_fast_kernels = true;
#else
inline constexpr bool has_fast_kernels = false;
#endif

// The bias may be undefined.
at::Tensor fast_linear(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias);

at::Tensor fast_gelu(const at::Tensor& x, bool by_tanh);

// Causal. Queries, keys and values side by side, (B, T, 3C) -> (B, T, C).
at::Tensor fast_attention(const at::Tensor& x, std::int64_t heads);

// (N, R, C), in place and without a gradient.
void fast_orthogonalize(const at::Tensor& matrices);

}  // namespace potluck
