// The functions of a transformer that need an exponential.
#pragma once

#include <span>

#include "engine/cpu/products.h"

namespace potluck {

// Yields the derivative too, as it shares the exponential. `by_tanh` is GPT-2's approximation.
void gelu_with_slope(std::span<const float> x, bool by_tanh, float* y, float* slope);

// Row i becomes the softmax of `scale` times its columns 0 to i, and then zeros.
void causal_softmax(const Product& scores, float scale);

// Turns the gradient of those probabilities into that of the scores. Reads nothing above the diagonal of `gradient`.
void causal_softmax_backward(const Product& gradient, const Factor& probabilities, float scale);

}  // namespace potluck
