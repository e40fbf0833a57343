// The elastic pace, in the simulator and at a hub whose time stands still.
#include <numeric>

#include "base/process.h"
#include "base/text.h"
#include "hub/crowd.h"
#include "hub_rig.h"
#include "unit/unit_runner.h"

namespace potluck::elastic_test {
namespace {

using std::chrono::seconds;
using testing::AllOf;
using testing::Each;
using testing::Ge;
using testing::Le;

Manifest elastic(Rule rule, std::uint64_t rounds) {
  auto manifest = tiny_manifest(rounds, 4);
  manifest.training.pace = Pace::elastic;
  manifest.training.rule = rule;
  if (rule == Rule::local) manifest.goal.tokens = rounds * manifest.tokens_per_round();
  return manifest;
}

Scenario crowd_of(const Manifest& manifest, const std::vector<Household>& households) {
  return {.manifest = manifest,
          .volunteers = static_cast<std::uint32_t>(households.size()),
          .unit_time = seconds(100),
          .households = households};
}

double busy_share(const SimTally& tally, std::size_t who) {
  return seconds_of(tally.efforts[who].busy) / seconds_of(tally.elapsed);
}

double ratio(std::uint64_t count, std::uint64_t other) {
  return static_cast<double>(count) / static_cast<double>(other);
}

class ElasticRule : public testing::TestWithParam<Rule> {};
INSTANTIATE_TEST_SUITE_P(, ElasticRule, testing::Values(Rule::local, Rule::sync));

TEST_P(ElasticRule, WorkFollowsSpeedAndNobodyWaits) {
  const auto tally = must(simulate(crowd_of(elastic(GetParam(), 40), {{1}, {3}, {6}, {10}})));
  EXPECT_NEAR(ratio(tally.efforts[3].samples, tally.efforts[0].samples), 10, 1);
  for (std::size_t who = 0; who < 4; ++who) EXPECT_GT(busy_share(tally, who), 0.9) << who;
  EXPECT_THAT(tally.round_samples.size(), AllOf(Ge(39), Le(42)));
  EXPECT_LT(tally.merged_units, 4 * 45);
  EXPECT_EQ(tally.ahead_units, 0);
}

TEST_P(ElasticRule, EveryFaultAtOnceLosesNothingAndCountsNothingTwice) {
  std::uint64_t late = 0;
  std::uint64_t ahead = 0;
  for (std::uint32_t seed = 0; seed < parse_count(environment("POTLUCK_SIM_SEEDS").value_or("")).value_or(30); ++seed) {
    auto manifest = elastic(GetParam(), 14);
    manifest.training.overlap = static_cast<Overlap>(seed % 3);
    if (seed % 4 == 0) manifest.goal.tokens.reset();
    if (seed % 2 == 0) manifest.training.upload = manifest.training.download = CodecKind::subset;
    const Faults faults{.lost = 0.04,
                        .late = 0.04,
                        .doubled = 0.1,
                        .garbled = 0.02,
                        .hub_crash = seconds(60),
                        .full_disk = seconds(90),
                        .volunteer_crash = seconds(80)};
    const auto tally = must(simulate({.seed = seed,
                                      .manifest = manifest,
                                      .volunteers = 1 + seed % 7,
                                      .faults = faults,
                                      .arrival_time = seconds(100)}));
    late += tally.late_units;
    ahead += tally.ahead_units;
  }
  EXPECT_GT(late, 20);
  EXPECT_EQ(ahead > 20, GetParam() == Rule::local);
}

TEST(Elastic, WorkingAheadHidesAThinLink) {
  auto manifest = elastic(Rule::local, 30);
  const std::vector<Household> thin(4, {.speed = 5, .up_bytes = 50});
  const auto overlapped = must(simulate(crowd_of(manifest, thin)));
  manifest.training.overlap = Overlap::never;
  const auto in_turn = must(simulate(crowd_of(manifest, thin)));
  EXPECT_GT(ratio(overlapped.ahead_units, overlapped.merged_units), 0.7);
  EXPECT_EQ(in_turn.ahead_units, 0);
  EXPECT_LT(seconds_of(overlapped.elapsed), 0.7 * seconds_of(in_turn.elapsed));
  EXPECT_GT(busy_share(overlapped, 0), 0.8);
}

TEST(Elastic, ARoundOfSyncHoldsItsSamplesWhoeverSuppliesThem) {
  for (const std::uint32_t volunteers : {1, 3, 40}) {
    const auto tally =
        must(simulate({.manifest = elastic(Rule::sync, 12), .volunteers = volunteers, .unit_time = seconds(100)}));
    EXPECT_THAT(tally.round_samples, AllOf(testing::SizeIs(12), Each(AllOf(Ge(2400), Le(2640))))) << volunteers;
  }
}

TEST(Elastic, ARoundLastsAboutAsLongAsTheOwnerSays) {
  auto manifest = elastic(Rule::local, 20);
  manifest.goal.tokens.reset();
  manifest.training.round_seconds = 60;
  EXPECT_NEAR(seconds_of(must(simulate(crowd_of(manifest, {{2}, {20}}))).elapsed), 20 * 60, 100);
}

TEST(Elastic, ACrowdThatSwellsAndShrinksWithinAFewRoundsStaysBusy) {
  std::vector<Household> households(16);
  for (int i = 0; i < 14; ++i) {
    households[i + 2].arrives = seconds(20 * (i + 1));
    households[i].leaves = seconds(20 * (i + 15));
  }
  const auto tally = must(simulate(crowd_of(elastic(Rule::local, 20), households)));
  for (std::size_t who = 0; who < 16; ++who) {
    const auto stay = households[who].leaves.value_or(tally.elapsed) - households[who].arrives;
    EXPECT_GT(seconds_of(tally.efforts[who].busy) / seconds_of(stay), 0.85) << who;
  }
  EXPECT_THAT(tally.round_samples, Each(Le(2 * 2400)));
}

TEST(Elastic, AThinBatchRaisesTheRateByItsRootAndAtMostTwofold) {
  Recipe recipe{.batch = 36};
  recipe.optimizer.learning_rate = 1;
  const auto rate = [&](std::uint32_t batch) { return optimizer_for(recipe, {.batch = batch}).learning_rate; };
  EXPECT_THAT((std::array{rate(72), rate(36), rate(16), rate(9), rate(1)}), testing::ElementsAre(1, 1, 1.5, 2, 2));
  recipe.optimizer.kind = OptimizerKind::sgd;
  EXPECT_EQ(rate(9), 1);
}

TEST(Elastic, ASpeedAtOtherBatchesIsForgotten) {
  Crowd crowd(seconds(60));
  Time now;
  const auto speed_after = [&](int took, double thinning) {
    const auto& machine = crowd.hear({}, now);
    crowd.hold({}, {.unit = {.steps = 10, .batch = 10}, .since = now, .thinning = thinning});
    now += seconds(took);
    crowd.handle_delivered(0, now);
    return machine.speed.value();
  };
  for (int i = 0; i < 3; ++i) EXPECT_EQ(speed_after(10, 1), 10);
  EXPECT_EQ(speed_after(20, 1), 10) << "one slow unit is not believed";
  EXPECT_EQ(speed_after(25, 0.5), 4);
}

TEST(Elastic, OneVeryFastMachineGetsABoundedShare) {
  auto manifest = elastic(Rule::local, 40);
  manifest.policy.speed_limit = 8;
  const auto tally = must(simulate(crowd_of(manifest, {{1}, {1}, {1}, {200}})));
  EXPECT_THAT(ratio(tally.efforts[3].samples, tally.efforts[0].samples), AllOf(Ge(6), Le(12)));
}

TEST(Elastic, ALinkThatCanNeverKeepUpIsToldTheRateAndHoldsUpNobody) {
  const Household good{.speed = 10};
  auto scenario = crowd_of(elastic(Rule::local, 60),
                           {good, good, good, {.speed = 10, .up_bytes = 20}, {.speed = 10, .down_bytes = 5}});
  constexpr int seeds = 4;
  double busy = 0;
  for (scenario.seed = 0; scenario.seed < seeds; ++scenario.seed) {
    const auto tally = must(simulate(scenario));
    EXPECT_THAT(tally.efforts[3].warnings, testing::ContainsRegex("cannot keep up.* needs [0-9.]+ k?bit/s up"));
    EXPECT_THAT(tally.efforts[4].warnings, testing::ContainsRegex("cannot keep up.* needs [0-9.]+ k?bit/s down"));
    EXPECT_EQ(tally.efforts[0].warnings, "");
    busy += busy_share(tally, 0) / seeds;
  }
  EXPECT_GT(busy, 0.7);
}

TEST(Elastic, OfTwoMachinesTheWorseLinkDoesNotSetTheRound) {
  auto manifest = elastic(Rule::local, 20);
  manifest.goal.tokens.reset();
  manifest.training.round_seconds = 10;
  EXPECT_LT(must(simulate(crowd_of(manifest, {{.speed = 10}, {.speed = 10, .up_bytes = 50}}))).elapsed, seconds(270));
}

TEST(Elastic, AnUplinkBudgetIsKeptAndItsTimeIsFilledWithWork) {
  auto manifest = elastic(Rule::local, 20);
  manifest.goal.tokens.reset();
  manifest.policy.lease_seconds = 300;
  manifest.training.uplink = 200;  // a contribution with its messages takes three minutes
  auto scenario = crowd_of(manifest, {{5}, {10}, {20}});
  scenario.arrival_time = seconds(100);
  const auto tally = must(simulate(scenario));
  EXPECT_GT(tally.elapsed, 20 * seconds(170));
  EXPECT_LE(tally.merged_units, 3 * 23);
  for (std::size_t who = 0; who < 3; ++who) EXPECT_GT(busy_share(tally, who), 0.85) << who;
}

TEST(Elastic, ALargeResultGoesUpInPartsThroughFaults) {
  auto manifest = elastic(Rule::local, 4);
  manifest.model.width = 96;
  manifest.training.upload = CodecKind::dense32;
  auto scenario = crowd_of(manifest, {{.up_bytes = 10'000}, {.up_bytes = 10'000}});
  scenario.faults = {.lost = 0.03, .doubled = 0.1, .garbled = 0.02, .hub_crash = seconds(300)};
  const auto tally = must(simulate(scenario));
  EXPECT_GT(tally.parts, 3 * tally.merged_units);
}

class TwoMachines : public testing::Test {
 protected:
  // Each does its trial in a second.
  void SetUp() override {
    const auto first = rig.lease(10);
    const auto second = rig.lease(11);
    rig.pass(seconds(1));
    ASSERT_EQ(rig.deliver(rig.contribution(10, first)), "accepted");
    ASSERT_EQ(rig.deliver(rig.contribution(11, second)), "accepted");
  }

  // Machine 10 alone does its unit on time, and the round closes without the other.
  void finish_round() {
    const auto lease = rig.lease(10);
    const auto round = rig.hub->chain().round();
    rig.pass(Duration(1000 * lease.unit.samples() / 48));
    ASSERT_EQ(rig.deliver(rig.contribution(10, lease)), "accepted");
    for (int waited = 0; rig.hub->chain().round() == round; ++waited) {
      ASSERT_LT(waited, 7);
      rig.request(10, {.verb = Verb::renew});
      rig.pass(seconds(1));
    }
  }

  HubRig rig{elastic(Rule::local, 20)};
};

TEST(Elastic, ACrowdThatComesLateToATimedRoundGetsWorkAtOnce) {
  auto manifest = elastic(Rule::local, 20);
  manifest.training.round_seconds = 60;
  manifest.goal = {.rounds = 20};
  manifest.trust.audit_rate = 0;
  HubRig rig(manifest);
  for (std::uint8_t who = 10; who < 50; ++who) {
    const auto trial = rig.lease(who);
    rig.pass(Duration(100));
    ASSERT_EQ(rig.deliver(rig.contribution(who, trial)), "accepted");
    EXPECT_TRUE(rig.request(who).lease) << who - 10 << " came before it";
  }
}

TEST_F(TwoMachines, WorkThatIsARoundLateCountsAtHalfItsWeightAndOnlyOnce) {
  const auto slow = rig.lease(11);
  const auto late = rig.contribution(11, slow);
  finish_round();
  EXPECT_EQ(rig.deliver(late), "accepted");
  const auto& manifest = rig.campaign.manifest;
  EXPECT_EQ(2 * scale_of(manifest, slow.unit, {1}), scale_of(manifest, slow.unit, {0}));
  const auto before = rig.hub->status().tokens;
  rig.restart();
  EXPECT_EQ(rig.deliver(late), "replayed");
  EXPECT_EQ(rig.hub->status().tokens, before);
}

TEST_F(TwoMachines, WorkThatIsTwoRoundsLateIsRefused) {
  const auto late = rig.contribution(11, rig.lease(11));
  finish_round();
  finish_round();
  EXPECT_EQ(rig.deliver(late), "too_late");
}

TEST_F(TwoMachines, AskingAgainAndAgainYieldsOneResultsWorth) {
  const auto first = rig.lease(11);
  const auto second = rig.lease(11);
  EXPECT_EQ(rig.deliver(rig.contribution(11, second)), "accepted");
  EXPECT_NE(rig.deliver(rig.contribution(11, first)), "accepted");
}

TEST_F(TwoMachines, AVolunteerCannotEnlargeItsUnit) {
  auto lease = rig.lease(11);
  ++lease.unit.steps;
  EXPECT_EQ(rig.deliver(rig.contribution(11, lease)), "never_leased");
}

}  // namespace
}  // namespace potluck::elastic_test
