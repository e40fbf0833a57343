// One head of causal attention, for one sample.
#pragma once

#include "engine/cpu/products.h"

namespace potluck {

// (T, D) each.
struct Head {
  Product queries;
  Product keys;
  Product values;
};

// Fills `out`, (T, D), and `probabilities`, (T, T), which the backward pass needs.
void attend_causally(const Head& head, const Product& probabilities, const Product& out);

// From the gradient of `out`, fills those of the inputs.
void attend_causally_backward(const Head& head, const Factor& probabilities, const Factor& gradient,
                              const Head& gradients);

}  // namespace potluck
