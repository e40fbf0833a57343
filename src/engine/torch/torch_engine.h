// The default engine, on libtorch.
#pragma once

#include <memory>

#include "engine/engine.h"
#include "engine/expert_task.h"

namespace potluck {

enum class KernelChoice {
  best,   // those of engine/cpu/, except where libtorch has AMX for the products
  own,    // those in any case
  plain,  // libtorch alone, by the very path that a GPU takes. The others are tested against it.
};

// Sets libtorch's threads and determinism for the whole process. Throws NoSuchDevice.
std::unique_ptr<Engine> make_torch_engine(Graph graph, const EngineOptions& options,
                                          KernelChoice kernels = KernelChoice::best, ExpertSource experts = {});

}  // namespace potluck
