// The default engine, on libtorch.
#pragma once

#include <memory>

#include "engine/engine.h"

namespace potluck {

// `plain` is libtorch alone, which the fast kernels are tested against.
enum class Kernels { fast, plain };

// Sets libtorch's threads and determinism for the whole process. Throws NoSuchDevice.
std::unique_ptr<Engine> make_torch_engine(Graph graph, const EngineOptions& options, Kernels kernels = Kernels::fast);

}  // namespace potluck
