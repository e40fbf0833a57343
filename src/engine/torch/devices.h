// Which device and precision an engine gets, and how values reach it.
#pragma once

#include <ATen/ops/from_blob.h>

#include "engine/engine.h"

namespace potluck {

struct Hardware {
  c10::Device device = c10::kCPU;
  Arithmetic arithmetic;
  at::ScalarType products = at::kFloat;
};

// Also makes libtorch repeatable, for the whole process. Throws NoSuchDevice.
Hardware claim_hardware(const EngineOptions& options);

// Shares the memory. libtorch has no read-only tensors, so take care not to write through it.
template <class T>
at::Tensor tensor_over(std::span<T> values) {
  using Value = std::remove_const_t<T>;
  return at::from_blob(const_cast<Value*>(values.data()), {static_cast<std::int64_t>(values.size())},
                       c10::CppTypeToScalarType<Value>::value);
}

// Both take the values in the order of its sizes, to the processor. An undefined tensor has none.
inline void append_tensor(std::vector<float>& to, const at::Tensor& tensor) {
  if (!tensor.defined()) return;
  to.resize(to.size() + tensor.numel());
  tensor_over(std::span(to).last(tensor.numel())).view(tensor.sizes()).copy_(tensor.detach());
}

inline std::vector<float> values_of(const at::Tensor& tensor) {
  std::vector<float> values;
  append_tensor(values, tensor);
  return values;
}

// For a small tensor. It does not wait for the work that the device has queued.
at::Tensor sent_to(c10::Device device, const at::Tensor& values);

}  // namespace potluck
