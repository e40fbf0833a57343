#include "base/process.h"
#include "base/text.h"
#include "fixtures.h"
#include "sim/simulation.h"

namespace potluck::sim_test {
namespace {

using std::chrono::seconds;

Scenario stormy(std::uint32_t seed) {
  Scenario scenario{.seed = seed,
                    .manifest = tiny_manifest(14, 1 + seed % 5),
                    .volunteers = 1 + seed % 7,
                    .faults = {.lost = 0.04,
                               .late = 0.04,
                               .doubled = 0.1,
                               .garbled = 0.02,
                               .hub_crash = seconds(60),
                               .full_disk = seconds(90),
                               .volunteer_crash = seconds(80),
                               .partition = seconds(200)},
                    .arrival_time = seconds(100)};
  scenario.manifest.policy.evaluate_every = seed % 3;
  return scenario;
}

TEST(Simulation, EveryFaultAtOnceLeavesTheModelAsItWouldBe) {
  const auto seeds = parse_count(environment("POTLUCK_SIM_SEEDS").value_or("")).value_or(100);
  SimTally most;
  for (std::uint32_t seed = 0; seed < seeds; ++seed) {
    const auto tally = must(simulate(stormy(seed)));
    for (const auto count :
         {&SimTally::lost, &SimTally::late, &SimTally::doubled, &SimTally::garbled, &SimTally::hub_crashes,
          &SimTally::refused_writes, &SimTally::volunteer_crashes, &SimTally::cut_off}) {
      most.*count = std::max(most.*count, tally.*count);
    }
  }
  EXPECT_GT(std::min({most.lost, most.late, most.doubled, most.garbled, most.hub_crashes, most.refused_writes,
                      most.volunteer_crashes, most.cut_off}),
            3);
}

TEST(Simulation, OneSeedGivesOneStory) {
  EXPECT_EQ(must(simulate(stormy(3))), must(simulate(stormy(3))));
  EXPECT_NE(must(simulate(stormy(3))), must(simulate(stormy(108))));
}

TEST(Simulation, WithoutFaultsNoWorkOrDownloadIsRepeated) {
  const auto tally = must(simulate({.manifest = tiny_manifest(20, 4), .volunteers = 4}));
  EXPECT_EQ(tally.units_computed, 20 * 4);
  EXPECT_EQ(tally.steps_fetched, 20 * 4);
  EXPECT_EQ(tally.checkpoints_fetched, 4);
}

TEST(Simulation, UnitsFarLongerThanALeaseAreNotLeasedTwice) {
  const auto tally = must(simulate({.manifest = tiny_manifest(4, 2), .volunteers = 5, .unit_time = seconds(200)}));
  EXPECT_EQ(tally.units_computed, 4 * 2);
}

TEST(Simulation, TheHubsDiskStaysBounded) {
  const auto blobs_after = [](std::uint64_t rounds) {
    return must(simulate({.manifest = tiny_manifest(rounds, 2), .volunteers = 2})).most_blobs;
  };
  EXPECT_LE(blobs_after(150), blobs_after(30) + 3);
}

TEST(Simulation, TwoThousandVolunteersShareACampaign) {
  const auto tally = must(simulate({.manifest = tiny_manifest(2, 1000),
                                    .volunteers = 2000,
                                    .faults = {.lost = 0.005, .doubled = 0.02, .volunteer_crash = seconds(2000)},
                                    .unit_time = seconds(10),
                                    .arrival_time = seconds(20)}));
  EXPECT_GE(tally.units_computed, 2000);
}

}  // namespace
}  // namespace potluck::sim_test
