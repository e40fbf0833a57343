// One unit on libtorch, on any device.
#pragma once

#include "engine/torch/tasks.h"

namespace potluck {

struct UnitSetting {
  Splitter splitter;
  at::ScalarType products = at::kFloat;
  bool fast = false;  // with the kernels of fast.h
  bool recompute = false;
  bool select = false;  // whether to honour the task's `keep`
  const ExpertSource* experts = nullptr;
};

// As Engine::run_unit does. `loaded` and `result` are on the processor. Yields the mean loss.
double run_torch_unit(const UnitSetting& setting, const UnitTask& task, const BatchSource& batches,
                      const at::Tensor& loaded, const at::Tensor& result);

}  // namespace potluck
