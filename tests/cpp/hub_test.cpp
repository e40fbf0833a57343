#include "hub_rig.h"

namespace potluck::hub_test {
namespace {

using std::chrono::seconds;

constexpr std::uint8_t first = 10;
constexpr std::uint8_t second = 11;

TEST(Hub, ASilentVolunteersUnitIsLeasedAgainAndTheFirstResultCounts) {
  HubRig rig(tiny_manifest(2, 1));
  const auto silent = rig.lease(first);
  EXPECT_THAT(must(rig.request(second).waiting_for), HasSubstr("other volunteers to finish 1 unit of round 1"));
  rig.pass(seconds(16));
  const auto again = rig.lease(second);
  EXPECT_EQ(again.unit, silent.unit);
  const auto late = rig.contribution(second, again);
  EXPECT_EQ(rig.deliver(rig.contribution(first, silent)), "accepted");
  EXPECT_EQ(rig.deliver(late), "too_late");
}

TEST(Hub, ASlowVolunteerThatRenewsKeepsItsLeaseEvenThroughARestart) {
  HubRig rig(tiny_manifest(2, 1));
  const auto lease = rig.lease(first);
  for (int i = 0; i < 50; ++i) {
    rig.pass(seconds(5));
    if (i == 20) rig.restart();
    ASSERT_FALSE(rig.request(first, {.verb = Verb::renew, .lease = lease}).refusal);
    ASSERT_FALSE(rig.request(second).lease);
  }
  EXPECT_EQ(rig.deliver(rig.contribution(first, lease)), "accepted");
}

TEST(Hub, AHolderThatRenewsAndNeverDeliversCannotStallTheRound) {
  HubRig rig(tiny_manifest(3, 1));
  rig.run_rounds(1);
  const auto lease = rig.lease(first);
  for (int i = 0; i < 24; ++i) {
    ASSERT_FALSE(rig.request(second).lease);
    rig.pass(seconds(5));
    rig.request(first, {.verb = Verb::renew, .lease = lease});
  }
  EXPECT_EQ(rig.deliver(rig.contribution(second, rig.lease(second))), "accepted");
  // Nor does it get to hold up the next one.
  const auto next = rig.lease(first);
  rig.pass(seconds(1));
  EXPECT_EQ(rig.lease(second).unit, next.unit);
}

TEST(Hub, AReturnedUnitGoesAtOnceToAVolunteerThatWaits) {
  HubRig rig(tiny_manifest(2, 1));
  const auto lease = rig.lease(first);
  const auto& answer = rig.send_request(rig.signed_request(second, {.patient = true}));
  EXPECT_TRUE(answer.empty());
  rig.request(first, {.verb = Verb::release, .problem = "NaN"});
  EXPECT_EQ(must(HubRig::read(answer).lease).unit, lease.unit);
}

TEST(Hub, AVolunteerThatHangsUpWhileWaitingGetsNoLease) {
  HubRig rig(tiny_manifest(2, 1));
  rig.lease(first);
  const auto& answer = rig.send_request(rig.signed_request(second, {.patient = true}));
  rig.hub->handle_hangup(rig.caller);
  rig.request(first, {.verb = Verb::release});
  EXPECT_FALSE(HubRig::read(answer).lease);
}

TEST(Hub, AVolunteerGetsOtherWorkWhileItSendsAndItsUnitBackIfItRestarts) {
  HubRig rig(tiny_manifest(2, 2));
  const auto sending = [&](std::uint32_t slot) { return rig.request(first, {.computed = Computed{.slot = slot}}); };
  const auto one = rig.lease(first).unit.slot;
  const auto two = must(sending(one).lease);
  EXPECT_NE(two.unit.slot, one);
  EXPECT_FALSE(rig.request(second).lease);
  EXPECT_EQ(rig.deliver(rig.contribution(first, two)), "accepted");
  EXPECT_FALSE(sending(one).lease);
  EXPECT_EQ(rig.lease(first).unit.slot, one);
}

TEST(Hub, AVolunteersNewRequestEndsTheOneThatItGaveUpOn) {
  HubRig rig(tiny_manifest(2, 1));
  rig.lease(first);
  const auto& earlier = rig.send_request(rig.signed_request(second, {.patient = true}));
  rig.request(second);
  rig.request(first, {.verb = Verb::release});
  EXPECT_FALSE(HubRig::read(earlier).lease);
}

TEST(Hub, ARequestIsGoodOnlyOnce) {
  HubRig rig(tiny_manifest(2, 1));
  const auto body = rig.signed_request(first, {});
  const auto refusal = [&] { return HubRig::read(rig.send_request(body)).refusal.value_or(Refusal{"none"}).code; };
  EXPECT_EQ(refusal(), "none");
  EXPECT_EQ(refusal(), "replayed");
  rig.restart();
  EXPECT_EQ(refusal(), "stale_nonce");
}

TEST(Hub, NoChangedByteOrLengthGetsAContributionAccepted) {
  HubRig rig(tiny_manifest(2, 2));
  const auto good = rig.contribution(first, rig.lease(first));
  const auto blobs = rig.blobs.blobs;
  for (std::size_t i = 0; i < good.size(); ++i) {
    auto changed = good;
    changed[i] ^= 1;
    ASSERT_NE(rig.deliver(changed), "accepted") << i;
    ASSERT_EQ(rig.deliver(copy_of(ByteView(good).first(i))), "truncated") << i;
  }
  EXPECT_EQ(rig.blobs.blobs, blobs);
  EXPECT_EQ(rig.deliver(good), "accepted");
}

TEST(Hub, AnAcknowledgedContributionOutlastsACrash) {
  HubRig rig(tiny_manifest(2, 2));
  const auto body = rig.contribution(first, rig.lease(first));
  EXPECT_EQ(rig.deliver(body), "accepted");
  rig.restart();
  EXPECT_EQ(rig.deliver(body), "replayed");
  EXPECT_EQ(rig.deliver(rig.contribution(second, rig.lease(second))), "accepted");
  EXPECT_EQ(rig.hub->status().round.value, 1);
}

TEST(Hub, AFullDiskPausesTheCampaignUntilThereIsRoom) {
  HubRig rig(tiny_manifest(2, 1));
  const auto body = rig.contribution(first, rig.lease(first));
  rig.blobs.full = true;
  EXPECT_EQ(rig.deliver(body), "paused");
  rig.pass(seconds(30));
  EXPECT_EQ(rig.hub->status().state, State::paused);
  EXPECT_THAT(must(rig.request(second).waiting_for), HasSubstr("disk"));
  rig.blobs.full = false;
  rig.pass(seconds(3));
  EXPECT_EQ(rig.deliver(body), "accepted");
}

TEST(Hub, AnEvaluatorThatHangsHoldsUpNeitherRoundsNorTheEnd) {
  auto manifest = tiny_manifest(4, 1);
  manifest.policy.evaluate_every = 1;
  HubRig rig(manifest);
  rig.loss.reset();
  rig.run_rounds(4);
  rig.pass(seconds(61));
  EXPECT_EQ(rig.hub->status().state, State::finished);
}

TEST(Hub, AGoalOfLossEndsTheCampaignEarly) {
  auto manifest = tiny_manifest(50, 1);
  manifest.data.holdout = manifest.data.train;
  manifest.policy.evaluate_every = 1;
  manifest.goal.loss = 0.5;
  HubRig rig(manifest);
  rig.run_rounds(1);
  rig.loss = 0.4;
  rig.run_rounds(1);
  EXPECT_EQ(rig.hub->status().state, State::finished);
  EXPECT_EQ(rig.hub->chain().checkpoint().round.value, 2);
}

// At one moment, each under a key of its own unless `key` is given.
std::vector<Reply> greet_crowd(HubRig& rig, std::uint32_t count, std::optional<std::uint8_t> key,
                               std::uint32_t machines = 1) {
  const auto nonce = HubRig::read(rig.send_request({})).nonce;
  std::vector<Reply> replies;
  for (std::uint32_t i = 0; i < count; ++i) {
    const auto seed = hash_of<KeySeed>(bytes_of(std::array{i}));
    const auto process = ByteReader(sha256(bytes_of(std::array{i % machines}))).read<ProcessId>();
    const Request request{.verb = Verb::renew, .nonce = nonce, .process = process, .serial = i};
    const auto message = Signed::make(key ? test_key(*key) : SecretKey(seed), Purpose::request,
                                      rig.hub->chain().scope(), print_message(request));
    replies.push_back(HubRig::read(rig.send_request(message.encode())));
  }
  return replies;
}

TEST(Hub, ACrowdThatComesAtOnceIsToldToReturnSpreadOut) {
  auto manifest = tiny_manifest(2, 1);
  manifest.trust.new_keys_per_minute = 10'000;
  HubRig rig(manifest);
  const auto replies = greet_crowd(rig, 3000, std::nullopt);
  EXPECT_FALSE(replies[1990].refusal);
  EXPECT_EQ(must(replies[2500].refusal).code, "busy");
  EXPECT_NEAR(must(replies[2500].retry_seconds), 0.5, 0.01);
  EXPECT_NEAR(must(replies[2999].retry_seconds), 1, 0.01);
}

TEST(Hub, OneKeyHasALimitOfMachinesAndOfRequestsThatLeavesOthersAlone) {
  HubRig rig(tiny_manifest(2, 1));
  const auto machines = greet_crowd(rig, 1001, first, 1001);
  EXPECT_FALSE(machines[999].refusal);
  EXPECT_THAT(must(machines.back().refusal).message, HasSubstr("limit of 1,000 machines"));
  EXPECT_THAT(must(greet_crowd(rig, 10'010, second).back().refusal).message, HasSubstr("500 requests a second"));
  EXPECT_FALSE(rig.request(12).refusal);
  rig.pass(seconds(1));
  EXPECT_FALSE(rig.request(second, {.verb = Verb::renew, .process = {}}).refusal);
}

TEST(Hub, ADownloadPinsItsCheckpointButNotForEver) {
  HubRig rig(tiny_manifest(50, 1));
  rig.hub->handle_download({0}, rig.now);
  rig.run_rounds(9);
  EXPECT_EQ(rig.hub->status().oldest_round.value, 0);
  rig.run_rounds(3);
  EXPECT_EQ(rig.hub->status().oldest_round.value, 3);
  rig.pass(seconds(61));
  rig.run_rounds(3);
  EXPECT_EQ(rig.hub->status().oldest_round.value, 12);
}

}  // namespace
}  // namespace potluck::hub_test
