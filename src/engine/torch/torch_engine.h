// The default engine, on libtorch.
#pragma once

#include <memory>

#include "engine/engine.h"

namespace potluck {

// Sets libtorch's threads and determinism for the whole process. Throws NoSuchDevice.
std::unique_ptr<Engine> make_torch_engine(Graph graph, const EngineOptions& options);

}  // namespace potluck
