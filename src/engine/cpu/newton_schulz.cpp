// A step is X = P X, where P is a polynomial of the Gram matrix G = X X'. The next Gram matrix is P G P, so several
// steps can be taken among small symmetric matrices, and applied to X at once.
#include "engine/cpu/newton_schulz.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "spec/recipe.h"

namespace potluck {
namespace {

class Iteration {
 public:
  explicit Iteration(std::int64_t side) : memory_(4 * side * side) {
    for (auto* next = memory_.data(); auto* square : {&gram_, &step_, &steps_, &spare_}) {
      *square = {std::exchange(next, next + side * side), side, side};
    }
  }

  void advance(const Product& from, const Product& to, int count) {
    const bool tall = from.rows > from.columns;
    const auto wide = tall ? from.transposed() : from;
    multiply_into(gram_, wide, wide.transposed(), Wanted::symmetric);
    find_step(steps_);
    for (int i = 1; i < count; ++i) {
      const auto& last = i == 1 ? steps_ : step_;
      multiply_into(spare_, last, gram_, Wanted::symmetric);
      multiply_into(gram_, spare_, last, Wanted::symmetric);
      find_step(step_);
      multiply_into(spare_, step_, steps_, Wanted::symmetric);
      std::swap(spare_, steps_);
    }
    tall ? multiply_into(to, from, steps_) : multiply_into(to, steps_, from);
  }

 private:
  void find_step(const Product& step) const {
    const auto [a, b, c] = OptimizerSpec::newton_schulz;
    multiply_into(step, gram_, gram_, Wanted::symmetric);
    for (std::int64_t i = 0; i < step.rows * step.columns; ++i) {
      step.values[i] = static_cast<float>(b) * gram_.values[i] + static_cast<float>(c) * step.values[i];
    }
    for (std::int64_t i = 0; i < step.rows; ++i) step.at(i, i) += static_cast<float>(a);
  }

  std::vector<float> memory_;
  Product gram_;
  Product step_;
  Product steps_;  // the product of all so far
  Product spare_;
};

}  // namespace

void orthogonalize_in_place(const Product& x) {
  // Each step multiplies the Gram matrix's rounding errors by up to twelve, so it is taken afresh once.
  constexpr int first_steps = 2;
  std::vector<float> memory(x.rows * x.columns);
  const Product halfway{memory.data(), x.rows, x.columns};
  Iteration iteration(std::min(x.rows, x.columns));
  iteration.advance(x, halfway, first_steps);
  iteration.advance(halfway, x, OptimizerSpec::newton_schulz_steps - first_steps);
}

}  // namespace potluck
