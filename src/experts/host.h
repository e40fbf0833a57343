// A host: it takes the scarcest blocks that fit, announces them, answers calls, and moves where it is needed.
#pragma once

#include "client/link.h"
#include "engine/engine.h"
#include "mesh/node.h"

namespace potluck {

struct ServeOptions {
  Link link;
  NodeOptions node;
  EngineOptions engine;
  std::uint64_t memory_bytes = 0;
  std::uint32_t most_blocks = UINT32_MAX;
};

// Until it is stopped, or the hub no longer lets its key host.
Result<> run_host(const ServeOptions& options, const std::stop_token& stop);

}  // namespace potluck
