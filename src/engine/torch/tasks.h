// What each task feeds a graph, and how it scores the outputs.
#pragma once

#include <ATen/ops/from_blob.h>

#include <span>

#include "engine/torch/layers.h"
#include "spec/batch.h"

namespace potluck {

// Shares the memory. libtorch has no read-only tensors, so take care not to write through it.
template <class T>
at::Tensor tensor_over(std::span<T> values) {
  using Value = std::remove_const_t<T>;
  return at::from_blob(const_cast<Value*>(values.data()), {static_cast<std::int64_t>(values.size())},
                       c10::CppTypeToScalarType<Value>::value);
}

// Some of a batch's samples, on a device.
class Samples {
 public:
  // The batch must outlive it.
  Samples(const Graph& graph, const Batch& batch, std::int64_t first, std::int64_t count, c10::Device device);

  // Sets the pass's input, segments and scored places.
  void feed(Pass& pass) const;

  // Under `swav`, for samples that are part of a batch: takes their share of the whole batch's codes.
  void aim_at(const at::Tensor& codes) { targets_ = codes.narrow(0, first_, input_.size(0) / swav_views); }

  // Each is a sum over the targets.
  at::Tensor loss(const Outputs& outputs) const;
  std::int64_t correct(const Outputs& outputs) const;

  // A sum over the samples; undefined unless the model learns sentence order.
  at::Tensor order_loss(const Outputs& outputs) const;

 private:
  Task task_;
  std::int64_t first_;
  at::Tensor input_;
  at::Tensor segments_;
  at::Tensor scored_;
  at::Tensor targets_;  // (N): tokens, classes or answers
  at::Tensor swapped_;
};

// (B × views, K) -> (B, views, K): each view shares the batch out evenly among the prototypes.
at::Tensor swav_codes(const at::Tensor& scores);

// The tokens, or else the samples, that a batch's loss is the mean over.
std::int64_t count_targets(const Batch& batch);

}  // namespace potluck
