// Runs the real hub and volunteer logic, keeper, ledger and codecs in simulated time, among faults that one seed
// decides. Only the engine is a toy.
#pragma once

#include "base/clock.h"
#include "spec/manifest.h"

namespace potluck {

struct Faults {
  // The chance of each, for each message or download.
  double lost = 0;
  double late = 0;
  double doubled = 0;
  double garbled = 0;

  // The mean time between two; zero for never.
  Duration hub_crash{0};
  Duration full_disk{0};
  Duration volunteer_crash{0};
};

struct Scenario {
  std::uint64_t seed = 0;
  Manifest manifest;  // its keys are filled in
  std::uint32_t volunteers = 4;
  Faults faults;
  Duration unit_time = std::chrono::seconds(2);  // volunteers take from half to twice this
  Duration arrival_time{0};                      // they join within this
  Duration longest_absence = std::chrono::seconds(60);
};

// Shows that a scenario did what it set out to.
struct Tally {
  std::uint64_t lost = 0;
  std::uint64_t late = 0;
  std::uint64_t doubled = 0;
  std::uint64_t garbled = 0;
  std::uint64_t hub_crashes = 0;
  std::uint64_t refused_writes = 0;
  std::uint64_t volunteer_crashes = 0;
  std::uint64_t units_computed = 0;
  std::uint64_t steps_fetched = 0;
  std::uint64_t checkpoints_fetched = 0;
  std::uint64_t most_blobs = 0;  // at the hub at one time
  Duration elapsed{0};

  bool operator==(const Tally&) const = default;
};

// Fails, naming the seed, unless every volunteer ends with the weights that a run without hub or faults gives, and the
// ledger holds every contribution that was acknowledged.
Result<Tally> simulate(const Scenario& scenario);

}  // namespace potluck
