// Which device and precision an engine gets.
#pragma once

#include <c10/core/Device.h>

#include "engine/engine.h"

namespace potluck {

struct Hardware {
  c10::Device device = c10::kCPU;
  Arithmetic arithmetic;
};

// Also makes libtorch repeatable, for the whole process. Throws NoSuchDevice.
Hardware claim_hardware(const EngineOptions& options);

}  // namespace potluck
