#include "engine/cpu/head.h"

#include <cmath>
#include <vector>

#include "engine/cpu/activations.h"

namespace potluck {
namespace {

float scale_of(const Head& head) { return 1 / std::sqrt(static_cast<float>(head.queries.columns)); }

}  // namespace

void attend_causally(const Head& head, const Product& probabilities, const Product& out) {
  multiply_into(probabilities, head.queries, head.keys.transposed(), Wanted::lower);
  causal_softmax(probabilities, scale_of(head));
  multiply_into(out, probabilities, head.values);
}

void attend_causally_backward(const Head& head, const Factor& probabilities, const Factor& gradient,
                              const Head& gradients) {
  thread_local std::vector<float> memory;
  memory.resize(probabilities.rows * probabilities.columns);
  const Product scores{memory.data(), probabilities.rows, probabilities.columns};
  multiply_into(gradients.values, probabilities.transposed(), gradient);
  multiply_into(scores, gradient, head.values.transposed(), Wanted::lower);
  causal_softmax_backward(scores, probabilities, scale_of(head));
  multiply_into(gradients.queries, scores, head.keys);
  multiply_into(gradients.keys, scores.transposed(), head.queries);
}

}  // namespace potluck
