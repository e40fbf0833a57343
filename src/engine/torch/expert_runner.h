// Runs a host's experts in 32 bits, and moves each by AdamW as its gradients arrive.
#pragma once

#include <memory>

#include "engine/engine.h"
#include "engine/expert_task.h"

namespace potluck {

class ExpertRunner {
 public:
  virtual ~ExpertRunner() = default;

  // The task and the batch's sizes must fit the graph.
  virtual Batch run(const ExpertTask& task, const Batch& batch) = 0;
};

// For a whole model. The weights must outlive it, and it touches only those of the experts that it runs.
std::unique_ptr<ExpertRunner> make_expert_runner(Graph whole, std::span<float> weights, const EngineOptions& options);

}  // namespace potluck
