// Answers calls to the blocks that an engine holds, within HostMemory.
#pragma once

#include "experts/host_memory.h"
#include "experts/sequences.h"
#include "mesh/allowance.h"
#include "unit/engine_process.h"

namespace potluck {

// For any thread. The engine runs one call at a time.
class BlockServer {
 public:
  // The split and the calls must outlive it.
  BlockServer(const Split& split, const BlobHash& weights, BlockSpan span, EngineProcess engine, PeerCalls& calls);

  // The body of a request to the route `block`.
  Result<Bytes> handle(const VolunteerKey& from, ByteView body, const std::stop_token& stop);

 private:
  Result<Bytes> run(const VolunteerKey& from, const BlockCall& call, ByteView arrays, const std::stop_token& stop);

  const Split& split_;
  BlobHash weights_;
  BlockSpan span_;
  PeerCalls& calls_;
  HostMemory memory_;
  Allowance waiting_;
  std::mutex mutex_;
  EngineProcess engine_;
  Sequences sequences_;
};

}  // namespace potluck
