// What a campaign asks of each machine, worked out from its manifest alone.
#pragma once

#include "spec/manifest.h"

namespace potluck {

// In bytes, unless a name says otherwise.
struct Cost {
  std::uint64_t weights = 0;
  std::uint64_t data = 0;  // the training shards
  std::uint64_t contribution = 0;
  std::uint64_t step = 0;
  std::uint64_t volunteer_memory = 0;
  std::uint64_t volunteer_disk = 0;
  std::uint64_t hub_memory = 0;
  std::uint64_t hub_disk = 0;
  double unit_flops = 0;
  double evaluation_flops = 0;
};

Cost cost_of(const Campaign& campaign);

}  // namespace potluck
