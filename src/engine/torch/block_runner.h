// Runs some of a graph's layers forward or backward, in 32 bits and without dropout. Their weights do not change.
#pragma once

#include <memory>

#include "engine/block_task.h"
#include "engine/engine.h"

namespace potluck {

class BlockRunner {
 public:
  virtual ~BlockRunner() = default;

  // The task and the batch's sizes must fit the graph.
  virtual Batch run(const BlockTask& task, const Batch& batch) = 0;
};

// The weights must outlive it. It reads only those of the layers that it runs.
std::unique_ptr<BlockRunner> make_block_runner(Graph graph, std::span<const float> weights,
                                               const EngineOptions& options);

}  // namespace potluck
