#include "crowd_rig.h"
#include "trust/deputy.h"

namespace potluck::delegation_test {
namespace {

using std::chrono::seconds;

constexpr std::uint8_t worker = 10;
constexpr std::uint8_t first = 20;
constexpr std::uint8_t second = 21;

Manifest delegated(Stepping stepping) {
  auto manifest = tiny_manifest(8, 2);
  manifest.training.rule = Rule::sync;
  manifest.policy.stepper = stepping;
  return manifest;
}

class Delegation : public testing::TestWithParam<Stepping> {
 protected:
  void trust(std::uint8_t who) {
    ASSERT_EQ(rig.order(owner_number, {.action = Action::trust, .key = key_of(who)}), "done");
    rig.request(who, {.verb = Verb::renew});
  }

  void step_by(std::uint8_t who, Deputy& deputy, const std::function<void(MadeStep&)>& spoil = {}) {
    const auto errand = must(rig.request(who).errand);
    auto made = must(deputy.step(errand.path, must(errand.step), rig.blobs,
                                 std::bind_front(&LedgerDb::details, &rig.ledger), rig.deposits));
    if (spoil) spoil(made);
    rig.request(who, {.verb = Verb::renew, .finding = Finding{.number = errand.number, .step = made}});
  }

  void run_round_by(std::uint8_t who, Deputy& deputy) {
    rig.work({worker, worker});
    step_by(who, deputy);
    EXPECT_EQ(rig.hub->status().stepper, key_of(who));
  }

  // Where the hub has made every step.
  static BlobHash weights_after(std::uint64_t rounds) {
    CrowdRig alone(delegated(GetParam()));
    alone.run_rounds(rounds);
    return alone.weights();
  }

  CrowdRig rig{delegated(GetParam())};
  Deputy one{rig.campaign, 1, {}};
  Deputy other{rig.campaign, 1, {}};
};

INSTANTIATE_TEST_SUITE_P(BothWays, Delegation, testing::Values(Stepping::summed, Stepping::direct));

TEST_P(Delegation, AnotherTakesOverAndThenTheHubAndTheWeightsAreTheSame) {
  trust(first);
  for (int round = 0; round < 4; ++round) run_round_by(first, one);
  trust(second);
  rig.work({worker, worker});
  ASSERT_TRUE(rig.request(first).errand);
  rig.pass(seconds(20));
  rig.request(second, {.verb = Verb::renew});
  rig.pass(seconds(11));
  step_by(second, other);
  EXPECT_EQ(rig.hub->status().stepper, key_of(second));
  rig.restart();
  rig.request(second, {.verb = Verb::renew});
  run_round_by(second, other);
  run_round_by(second, other);
  rig.work({worker, worker});
  rig.pass(seconds(31));
  EXPECT_EQ(rig.hub->status().stepper, std::nullopt);
  EXPECT_EQ(rig.weights(), weights_after(8));
}

TEST_P(Delegation, ACheckpointHasTheDelegatesStateWithoutAReplay) {
  trust(first);
  run_round_by(first, one);
  run_round_by(first, one);
  rig.work({worker, worker});
  step_by(first, one, [&](MadeStep&) {
    // No round could be done again without its first weights.
    rig.blobs.remove(rig.entries().front().weights);
  });
  EXPECT_EQ(rig.hub->chain().checkpoint().round.value, 3);
}

TEST_P(Delegation, AStepThatDoesNotHoldIsMadeByTheHub) {
  trust(first);
  run_round_by(first, one);
  rig.work({worker, worker});
  step_by(first, one, [](MadeStep& made) { made.weights = {}; });
  EXPECT_EQ(rig.hub->status().stepper, std::nullopt);
  rig.run_rounds(1);
  EXPECT_EQ(rig.weights(), weights_after(3));
}

TEST_P(Delegation, AKeyThatIsNotTrustedGetsNoStepAndGivesNone) {
  trust(first);
  rig.work({worker, worker});
  EXPECT_FALSE(rig.request(second).errand);
  const auto errand = must(rig.request(first).errand);
  rig.request(second, {.verb = Verb::renew, .finding = Finding{.number = errand.number, .step = MadeStep()}});
  EXPECT_EQ(rig.hub->status().round.value, 0);
}

TEST(DelegatedStepper, TheFasterOfTwoIsChosen) {
  CrowdRig rig(delegated(Stepping::direct));
  for (const auto who : {first, second}) rig.order(owner_number, {.action = Action::trust, .key = key_of(who)});
  const auto slow = rig.lease(first);
  const auto fast = rig.lease(second);
  rig.pass(seconds(1));
  rig.request(second, {.computed = Computed{.slot = fast.unit.slot}});
  rig.deliver(rig.contribution(second, fast));
  rig.pass(seconds(9));
  rig.request(first, {.computed = Computed{.slot = slow.unit.slot}});
  rig.deliver(rig.contribution(first, slow));
  EXPECT_FALSE(rig.request(first).errand);
  EXPECT_TRUE(rig.request(second).errand);
}

TEST(DelegatedEvaluation, AHubWithoutAnEngineAsksATrustedVolunteer) {
  auto manifest = tiny_manifest(8, 1);
  manifest.policy.evaluate_every = 1;
  CrowdRig rig(manifest);
  rig.evaluates = false;
  rig.order(owner_number, {.action = Action::trust, .key = key_of(first)});
  rig.request(first, {.verb = Verb::renew});
  rig.run_rounds(2);
  const auto errand = must(rig.request(first).errand);
  ASSERT_TRUE(errand.evaluate);
  const Evaluation evaluation{.round = errand.path.back().round, .loss = 0.25, .sample = "To be"};
  rig.request(first, {.verb = Verb::renew, .finding = Finding{.number = errand.number, .evaluation = evaluation}});
  EXPECT_EQ(rig.hub->status().loss, 0.25);
  EXPECT_EQ(rig.hub->status().evaluated_round, RoundIndex{2});
  EXPECT_EQ(rig.hub->status().sample, "To be");
}

}  // namespace
}  // namespace potluck::delegation_test
