#include "sim/simulation.h"
#include "trust/crowd_rig.h"

namespace potluck::heal_test {
namespace {

using std::chrono::seconds;

std::optional<double> choice_among(std::array<double, 6> losses, std::optional<std::array<double, 6>> probes = {}) {
  std::vector<Candidate> candidates{{0}, {0.25}, {0.5}, {0.75}, {1}, {}};
  for (std::size_t i = 0; i < losses.size(); ++i) {
    candidates[i].loss = losses.at(i);
    if (probes) candidates[i].probe_loss = probes->at(i);
  }
  return choose_candidate(candidates).share;
}

TEST(HealChoice, ItIsTheLargestShareThatIsNearTheBestAndHelpsTheProbes) {
  EXPECT_EQ(choice_among({1.84, 1.85, 1.87, 1.9, 1.96, 2.11}), 0.5);
  EXPECT_EQ(choice_among({1.84, 1.841, 1.843, 1.846, 1.85, 1.86}), 1);
  EXPECT_EQ(choice_among({1.84, 1.92, 1.94, 2.1, 2.2, 2.4}), 0.25);
  EXPECT_EQ(choice_among({1.95, 1.87, 2.08, 2.6, 3.29, 2.11}), 0.25);
  EXPECT_EQ(choice_among({2.5, 2.4, 2.3, 2.6, 3.29, 2.11}), std::nullopt);
  EXPECT_EQ(choice_among({1.95, 1.87, 2.08, 2.6, 3.29, 2.11}, {{9, 8, 4, 4, 4, 3}}), 0.5);
  EXPECT_EQ(choice_among({1.95, 1.87, 2.08, 2.6, 3.29, 2.11}, {{9, 8, 8, 8, 8, 3}}), std::nullopt);
}

class Healing : public testing::Test {
 protected:
  Healing() { rig.work({10, 11}, 8); }

  HealReport heal(const HealWish& wish) {
    EXPECT_EQ(rig.order(owner_number, {.action = Action::heal, .heal = wish}), "done");
    return rig.trust().heals.back();
  }

  HealReport undo() {
    rig.order(owner_number, {.action = Action::undo});
    return rig.trust().heals.back();
  }

  CrowdRig rig{audited_manifest(99, 2, {.audit_rate = 0})};
};

TEST_F(Healing, AllOfABadUnitIsGoneAsIfItHadSentZeros) {
  const auto send_for_11 = [](CrowdRig& into, float value) {
    const auto format = PayloadFormat::upload(into.campaign.graph, into.campaign.manifest.training);
    into.work({10});
    const auto lease = into.lease(11);
    into.deliver(
        into.contribution(11, lease, must(format.encode(lease.unit.round, std::vector(format.values(), value)))));
  };
  CrowdRig clean(rig.campaign.manifest);
  clean.work({10, 11}, 8);
  send_for_11(clean, 0);
  send_for_11(rig, 0.01F);
  const auto poisoned = rig.weights();
  EXPECT_THAT(heal({.volunteer = key_of(11), .first_round = 9, .share = 1}).tainted, testing::ElementsAre(poisoned));
  EXPECT_NE(rig.weights(), poisoned);
  EXPECT_EQ(rig.weights(), clean.weights());
}

TEST_F(Healing, ADryRunComparesSixWaysAndChangesNothing) {
  const auto before = rig.weights();
  const auto report = heal({.volunteer = key_of(11), .dry_run = true});
  EXPECT_EQ(report.units, 8);
  EXPECT_EQ(std::ranges::count_if(report.candidates, [](const auto& each) { return each.loss.has_value(); }), 6);
  EXPECT_TRUE(report.chosen && !report.entry);
  EXPECT_EQ(rig.weights(), before);
}

TEST_F(Healing, HealsAddUpOutlastARestartAndAreUndoneInTurn) {
  const auto before = rig.weights();
  heal({.first_round = 7, .last_round = 7, .share = 1});
  const auto once = rig.weights();
  heal({.first_round = 2, .last_round = 2, .share = 0.5});
  CrowdRig other(rig.campaign.manifest);
  other.work({10, 11}, 8);
  for (const auto& wish :
       {HealWish{.first_round = 2, .last_round = 2, .share = 0.5}, {.first_round = 7, .last_round = 7, .share = 1}}) {
    other.order(owner_number, {.action = Action::heal, .heal = wish});
  }
  EXPECT_EQ(rig.weights(), other.weights());
  rig.restart();
  undo();
  EXPECT_EQ(rig.weights(), once);
  undo();
  EXPECT_EQ(rig.weights(), before);
  EXPECT_EQ(undo().problem, "there is no heal to undo");
}

TEST_F(Healing, WorkThatAHealOvertakesStillCounts) {
  const auto body = rig.contribution(10, rig.lease(10));
  heal({.volunteer = key_of(11), .share = 1});
  EXPECT_EQ(rig.deliver(body), "accepted");
  rig.work({11});
  EXPECT_EQ(rig.hub->chain().round().value, 9);
}

TEST_F(Healing, ItSaysWhatIsOutOfReach) {
  EXPECT_EQ(heal({.volunteer = key_of(12)}).problem, "no such work is in the model");
  rig.work({10, 10}, 40);
  EXPECT_THAT(must(heal({.volunteer = key_of(11)}).problem), HasSubstr("has pruned the earlier ones"));
}

TEST_F(Healing, AFullDiskOnlyDelaysIt) {
  rig.blobs.full = true;
  EXPECT_FALSE(heal({.volunteer = key_of(11)}).done);
  rig.blobs.full = false;
  rig.pass(seconds(3));
  EXPECT_TRUE(rig.trust().heals.back().entry);
  EXPECT_EQ(rig.hub->status().state, State::running);
}

TEST(Heal, OneThatTheOwnerUndidIsNotMadeAgain) {
  CrowdRig rig(audited_manifest(99, 2));
  rig.work({10, 11}, 12);
  rig.work({10});
  rig.cheat(11);
  rig.order(owner_number, {.action = Action::ban, .key = key_of(11)});
  rig.pass(seconds(60));
  rig.order(owner_number, {.action = Action::undo});
  const auto undone = rig.weights();
  rig.restart();
  EXPECT_EQ(rig.trust().heals.size(), 2);
  EXPECT_EQ(rig.weights(), undone);
}

TEST(Divergence, ALossThatSoarsIsHealedTwiceAndThenPausesTheCampaign) {
  auto manifest = audited_manifest(99, 1);
  manifest.policy.evaluate_every = 1;
  CrowdRig rig(manifest);
  for (std::size_t heals = 0; heals < 3; ++heals) {
    rig.work({10}, 2);
    EXPECT_EQ(rig.trust().heals.size(), heals);
    rig.loss = 10 * must(rig.loss);
    rig.work({10});
  }
  EXPECT_EQ(rig.hub->status().state, State::paused);
  EXPECT_FALSE(rig.request(10).halted);
  rig.pass(std::chrono::hours(24));
  EXPECT_THAT(must(rig.request(10).halted), HasSubstr("the held-out loss rose from 100 to"));
  rig.order(owner_number, {.action = Action::heal, .heal = HealWish{.first_round = 9}});
  EXPECT_EQ(rig.hub->status().state, State::running);
}

TEST(Divergence, AStepThatIsNotFiniteRollsBackAndItsRoundIsDoneAgain) {
  auto manifest = audited_manifest(99, 1, {.screening = false, .audit_rate = 0});
  manifest.training.outer_rate = 2;
  CrowdRig rig(manifest);
  rig.work({10}, 6);
  const auto format = PayloadFormat::upload(rig.campaign.graph, manifest.training);
  const auto lease = rig.lease(10);
  const auto body =
      rig.contribution(10, lease, must(format.encode(lease.unit.round, std::vector(format.values(), 1000.0F))));
  EXPECT_EQ(rig.deliver(body), "accepted");
  EXPECT_THAT(describe(rig.trust().heals.at(0)), HasSubstr("rolling back to before round 3"));
  EXPECT_EQ(rig.deliver(body), "too_late");
  rig.work({10}, 2);
  EXPECT_EQ(rig.hub->chain().round().value, 8);
}

TEST(Simulation, AmongFaultsACheatIsBannedNobodyElseIsAndAllFollowTheHeal) {
  for (std::uint32_t seed = 0; seed < 20; ++seed) {
    auto manifest = audited_manifest(20, 4);
    manifest.policy.evaluate_every = seed % 3;
    // Every two share a key.
    const Household cheat{.cheats_from = RoundIndex()};
    const auto tally = must(simulate({.seed = seed,
                                      .manifest = manifest,
                                      .volunteers = 6,
                                      .faults = {.lost = 0.02,
                                                 .late = 0.02,
                                                 .doubled = 0.1,
                                                 .garbled = 0.02,
                                                 .hub_crash = seconds(120),
                                                 .full_disk = seconds(90),
                                                 .volunteer_crash = seconds(120)},
                                      .households = {{}, {}, {}, {}, cheat, cheat}}));
    EXPECT_EQ(tally.bans, 1) << seed;
    EXPECT_GE(tally.heals, 1) << seed;
  }
}

}  // namespace
}  // namespace potluck::heal_test
