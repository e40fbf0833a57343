// The one way to run a unit: its samples, the engine, the codec.
#pragma once

#include "data/samples.h"
#include "protocol/unit.h"
#include "unit/engine_process.h"

namespace potluck {

// An engine for this campaign's model, at its precision.
Result<EngineProcess> engine_for(const Campaign& campaign, Device device, std::uint32_t threads);

class UnitRunner {
 public:
  // Both must outlive it.
  UnitRunner(const Campaign& campaign, EngineProcess& engine, unsigned threads);

  // From the engine's weights, which are those of the unit's round.
  Result<UnitResult> run(const Unit& unit, BlobSource& blobs, const std::stop_token& stop = {});

 private:
  const Manifest& manifest_;
  EngineProcess& engine_;
  Sampler sampler_;
  PayloadFormat format_;
};

}  // namespace potluck
