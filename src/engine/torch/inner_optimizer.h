// The optimizer within a unit of the rule `local`. It starts from zero moments and is dropped with the unit.
#pragma once

#include <map>

#include "engine/torch/layers.h"
#include "spec/recipe.h"

namespace potluck {

class InnerOptimizer {
 public:
  // `weights` and `gradient` are flat, and are shared with the caller.
  InnerOptimizer(const Graph& graph, const OptimizerSpec& spec, const at::Tensor& weights, const at::Tensor& gradient,
                 const Pass& pass);

  // Moves the weights, and uses the gradient up.
  void step(double rate);

 private:
  struct Trained {
    at::Tensor weights;
    at::Tensor gradient;
    at::Tensor first;
    at::Tensor second;
    double decay = 0;
  };
  using Group = std::vector<Trained>;

  void step_adam(const Trained& tensor, double rate) const;
  void step_muon(const Group& group, double rate) const;
  const at::Tensor& nesterov_direction(const Trained& tensor) const;

  OptimizerSpec spec_;
  at::ScalarType products_;
  bool fast_;
  std::map<std::vector<std::int64_t>, Group> muon_;  // by shape, so that each shape is one batched product
  Group others_;
  double steps_ = 0;
};

}  // namespace potluck
