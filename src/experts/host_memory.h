// What a host's memory goes to. No part grows with what callers do.
#pragma once

#include "base/limits.h"
#include "experts/split.h"

namespace potluck {

// The engine, `potluck` and `potluck-mesh`, with as many small requests as that lets in.
inline constexpr std::uint64_t host_program_bytes = 400 * limits::MiB;

// In bytes.
struct HostMemory {
  std::uint64_t weights = 0;
  std::uint64_t sequences = 0;  // keys, values and adapters
  std::uint64_t waiting = 0;    // calls that are fetched, or wait for the engine
  std::uint64_t answers = 0;    // that callers have yet to read
  std::uint64_t work = 0;       // the programs, and the one call that runs

  static HostMemory of(const Split& split, std::uint32_t blocks);
  std::uint64_t total() const { return weights + sequences + waiting + answers + work; }
};

// Of one token's keys and values in one block.
std::uint64_t kept_token_bytes(const Split& split);

// How many blocks fit, up to all. Fails if none does.
Result<std::uint32_t> capacity_within(const Split& split, std::uint64_t bytes);

}  // namespace potluck
