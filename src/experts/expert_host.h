// A host of experts: it holds those that the hub charges it with, announces them, and saves them at the hub.
#pragma once

#include "experts/host.h"
#include "spec/manifest.h"

namespace potluck {

// In bytes. No part grows with what callers do.
std::uint64_t expert_host_memory(const Graph& graph, std::uint32_t experts);

// Tests and benchmarks stand between a host and its callers by this.
using Interposer = std::function<Node::Handler(Node::Handler)>;

// Until the campaign ends, it is stopped, or the hub no longer lets its key host.
Result<> run_expert_host(const Campaign& campaign, const ServeOptions& options, const std::stop_token& stop,
                         const Interposer& interposer = std::identity());

}  // namespace potluck
