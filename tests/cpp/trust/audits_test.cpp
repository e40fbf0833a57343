#include <ranges>

#include "trust/crowd_rig.h"
#include "trust/examiner.h"

namespace potluck::audits_test {
namespace {

using std::chrono::seconds;

class Judging : public testing::Test {
 protected:
  // Of a new unit, or of the last one again.
  std::optional<Verdict> judge(Finding finding, bool again = false, Audits::Sender sender = {}) {
    if (!again) ++unit.id.slot;
    audits.add(unit, Urgency::routine);
    finding.payload = finding.payload.value_or(BlobHash{{1}});
    return audits.judge(unit, sender, key_of(3), finding, {}).transform([](const auto& each) { return each.verdict; });
  }

  Audits audits;
  Arithmetic ours{.device = "cpu AVX2"};
  Merged unit{.contribution = {.arithmetic = ours}};
};

TEST_F(Judging, EqualArithmeticMustGiveEqualBitsTwice) {
  EXPECT_EQ(judge({.arithmetic = ours, .payload = BlobHash(), .distance = 0}), Verdict::passed);
  EXPECT_EQ(judge({.arithmetic = ours, .distance = 1e-6}), std::nullopt);
  EXPECT_EQ(judge({.arithmetic = ours, .distance = 1e-6}, true), Verdict::failed);
  // An auditor whose own bits vary proves nothing.
  EXPECT_EQ(judge({.arithmetic = ours, .distance = 1e-6}), std::nullopt);
  EXPECT_EQ(judge({.arithmetic = ours, .payload = BlobHash{{2}}, .distance = 1e-6}, true), Verdict::passed);
}

TEST_F(Judging, OnlyTrustedPairsMoveTheTolerance) {
  EXPECT_EQ(judge({.distance = 0.05, .spread = 0.05}), Verdict::passed);
  for (int i = 0; i < 20; ++i) EXPECT_EQ(judge({.distance = 0.099}), Verdict::passed);
  EXPECT_EQ(audits.tolerance(), 0.1);
  EXPECT_EQ(judge({.distance = 0.2}), std::nullopt);
  EXPECT_EQ(judge({.distance = 0.2, .spread = 0.04}, true), Verdict::failed);
  EXPECT_EQ(judge({.distance = 0.2}, false, {.trusted = true}), Verdict::passed);
  EXPECT_EQ(audits.tolerance(), 0.4);
}

TEST_F(Judging, AUnitOnWhichHonestMachinesDifferIsNoGroundForABan) {
  judge({.distance = 0.01, .spread = 0.01});
  EXPECT_EQ(judge({.distance = 0.3}), std::nullopt);
  EXPECT_EQ(judge({.distance = 0.3, .spread = 0.2}, true), Verdict::passed);
}

TEST_F(Judging, AConfirmationGoesToAnotherAuditorIfOneIsThere) {
  judge({.distance = 1});
  EXPECT_FALSE(audits.take(key_of(3), true, {}));
  EXPECT_TRUE(must(audits.take(key_of(4), true, {})).pair);
}

TEST(Distance, ItSeesSizeAsWellAsDirection) {
  using Pair = std::array<float, 2>;
  EXPECT_EQ(distance_between(Pair{1, 2}, Pair{1, 2}), 0);
  EXPECT_EQ(distance_between(Pair{1, 0}, Pair{0, 1}), 1);
  EXPECT_EQ(distance_between(Pair{1, 2}, Pair{0, 0}), 1);
  EXPECT_EQ(distance_between(Pair{1, 2}, Pair{-1, -2}), 2);
  EXPECT_DOUBLE_EQ(distance_between(Pair{1, 2}, Pair{3, 6}), 0.4);
}

TEST(AuditChance, ItFallsWithARecordButNeverToZeroAndRisesWithWeight) {
  const TrustPolicy policy;
  EXPECT_EQ(audit_chance(policy, {}, 10, 1), 1);
  EXPECT_EQ(audit_chance(policy, {1, 10}, 10, 1), 0.5);
  EXPECT_EQ(audit_chance(policy, {1000, 10'000}, 10, 1), policy.audit_rate);
  EXPECT_GT(audit_chance(policy, {1000, 10'000}, 10, 0), 0);
  EXPECT_EQ(audit_chance(policy, {1000, 10'000}, 40, 4), 4 * policy.audit_rate);
  EXPECT_EQ(audit_chance(policy, {5, 5}, 100, 1), 1);
}

TEST(Audit, ANewcomerThatCheatsIsBannedToldWhyAndLosesItsCreditForGood) {
  CrowdRig rig(audited_manifest(9, 3));
  rig.work({10, 11});
  ASSERT_EQ(rig.cheat(12), "accepted");
  for (int life = 0; life < 2; ++life, rig.restart()) {
    EXPECT_THAT(rig.refusal_of(12), HasSubstr("is banned: its unit in round 1 was redone twice"));
    EXPECT_EQ(rig.hub->status().contributors.size(), 2);
    EXPECT_EQ(rig.trust().heals.size(), 1);
  }
  EXPECT_EQ(rig.order(owner_number, {.action = Action::unban, .key = key_of(12)}), "done");
  EXPECT_EQ(rig.hub->status().contributors.size(), 3);
  EXPECT_TRUE(rig.request(12).lease);
}

TEST(Audit, AFailureHasEarlierUnitsAuditedAndOnlyTheBadOnesRemoved) {
  auto manifest = audited_manifest(900, 2, {.screening = false, .audit_rate = 0.1});
  manifest.policy.keep_checkpoints = 100;
  CrowdRig rig(manifest);
  rig.work({10, 11}, 30);
  std::uint64_t bad = 0;
  for (; rig.trust().banned == 0 && bad < 200; ++bad) {
    rig.work({10});
    rig.cheat(11);
  }
  const auto heal = rig.trust().heals.at(0);
  EXPECT_THAT(heal.units, testing::AllOf(testing::Ge(bad), testing::Le(bad + (bad / 2))));
  EXPECT_EQ(heal.first_round + heal.units, 31 + bad);
}

// Follows an inquiry into units that are, newest first, `x` for bad and `.` for good. The first `x` has failed.
// Yields what it finds, in the same letters.
std::string findings_in(std::string_view truth, int most_audits) {
  std::vector<Merged> units(truth.size());
  for (std::uint32_t i = 0; i < units.size(); ++i) units[i].id.slot = i;
  const std::vector<const Merged*> list(std::from_range,
                                        std::views::transform(units, [](const Merged& unit) { return &unit; }));
  const auto audit = [&](std::size_t i) { units[i].verdict = truth[i] == 'x' ? Verdict::failed : Verdict::passed; };
  audit(truth.find('x'));
  auto inquiry = inquire(list, true);
  for (; !inquiry.open.empty() || !inquiry.spot_checks.empty(); inquiry = inquire(list, true), --most_audits) {
    audit((inquiry.open.empty() ? inquiry.spot_checks : inquiry.open).front()->id.slot);
  }
  EXPECT_GE(most_audits, 0) << truth;
  std::string found(truth.size(), '.');
  for (const auto& id : inquiry.bad) found[id.slot] = 'x';
  return found;
}

TEST(Inquiry, ItFindsEachRunOfBadUnitsWithFewAudits) {
  EXPECT_EQ(findings_in("xxx", 2), "xxx");
  EXPECT_EQ(findings_in("x...", 1), "x...");
  EXPECT_THAT(findings_in("xxxxxxxxxxxxxxxx................", 9), testing::MatchesRegex("x{16,24}[.]+"));
  EXPECT_THAT(findings_in("x........xxxx...............", 12), testing::MatchesRegex("x[.]x*[.]*x+[.]+"));
}

TEST(Audit, AKeyHasNoWeightWhileItsFailureAwaitsConfirmationAndALaunchWaitsOnce) {
  CrowdRig rig(audited_manifest(99, 1));
  rig.has_engine = false;
  rig.cheat(11);
  rig.work({10});
  rig.order(owner_number, {.action = Action::trust, .key = key_of(20)});
  const auto errand = must(rig.request(20).errand);
  rig.request(20, {.verb = Verb::renew, .finding = toy_errand(rig.campaign, errand, rig.blobs)});
  rig.cheat(11);
  EXPECT_THAT(must(rig.hub->status().message), HasSubstr("audits of new keys' work"));
  EXPECT_EQ(rig.hub->chain().round().value, 2);
  rig.pass(seconds(rig.campaign.manifest.policy.lease_seconds));
  EXPECT_EQ(rig.hub->chain().round().value, 3);
  EXPECT_EQ(rig.last_round().merged[0].clip, 0);
}

TEST(Audit, AnHonestCrowdIsAuditedAtAboutTheRateAndTrainsAsIfItWereNot) {
  CrowdRig rig(audited_manifest(150, 4));
  CrowdRig unaudited(audited_manifest(150, 4, {.screening = false, .audit_rate = 0}));
  rig.work({10, 11, 12, 13}, 150);
  unaudited.work({10, 11, 12, 13}, 150);
  EXPECT_EQ(rig.weights(), unaudited.weights());
  // Screening adds some of its own, as the toy's results vary more than a real model's.
  std::uint64_t drawn = 0;
  for (const auto& entry : must(rig.ledger.entries_of(EntryKind::round))) {
    const auto details = must(parse_details<RoundDetails>(entry, must(rig.ledger.details(entry.index))));
    drawn += std::ranges::count_if(details.merged,
                                   [](const auto& each) { return each.audit == "new" || each.audit == "chance"; });
  }
  // Three for each key and 3% of the rest, within three deviations.
  EXPECT_NEAR(static_cast<double>(drawn), 12 + (0.03 * 588), 13);
  EXPECT_GE(rig.trust().passed, drawn);
}

TEST(Audit, WithoutAnAuditorTheyQueueThroughARestartUntilATrustedVolunteerComes) {
  CrowdRig rig(audited_manifest(9, 2));
  rig.has_engine = false;
  rig.work({10});
  rig.cheat(11);
  rig.restart();
  EXPECT_FALSE(rig.trust().auditor);
  EXPECT_EQ(rig.trust().unchecked_tokens, rig.hub->status().tokens);
  EXPECT_FALSE(rig.request(20).errand);

  rig.order(owner_number, {.action = Action::trust, .key = key_of(20)});
  const auto lost = must(rig.request(20).errand);
  // Nobody else's word counts, even with the right number.
  rig.request(10, {.verb = Verb::renew, .finding = Finding{.number = lost.number, .distance = 0}});
  EXPECT_EQ(rig.trust().passed, 0);
  while (const auto errand = rig.request(20).errand) {
    rig.request(20, {.verb = Verb::renew, .finding = toy_errand(rig.campaign, *errand, rig.blobs)});
  }
  EXPECT_EQ(rig.trust().queued, 0);
  EXPECT_EQ(rig.trust().bans.at(0).key, key_of(11));
  EXPECT_TRUE(rig.trust().heals.at(0).entry);
}

int leases_among(CrowdRig& rig, std::uint8_t first, int keys) {
  int leases = 0;
  for (int i = 0; i < keys; ++i) leases += rig.request(static_cast<std::uint8_t>(first + i)).lease ? 1 : 0;
  return leases;
}

TEST(Standing, TwoHundredNewKeysGetNoMoreThanTwoAndCannotHoldUpARound) {
  CrowdRig rig(audited_manifest(99, 8));
  EXPECT_EQ(leases_among(rig, 10, 8), 8) << "a launch is at full speed";
  rig.work({10, 11, 12, 13, 14, 15, 16, 17}, 11);
  EXPECT_EQ(leases_among(rig, 50, 200), 2);
  EXPECT_THAT(must(rig.request(99).waiting_for), HasSubstr("new key"));
  rig.work({10, 11, 12, 13, 14, 15});
  rig.pass(seconds(1));
  EXPECT_EQ(leases_among(rig, 50, 200), 0);
  rig.work({16, 17});
  EXPECT_EQ(rig.hub->chain().round().value, 12);
}

TEST(Standing, NewKeysThatTakeTurnsAtALeaseCannotStallALaunch) {
  CrowdRig rig(audited_manifest(9, 2));
  rig.lease(50);
  const auto first = rig.lease(10);
  rig.pass(seconds(2));
  rig.deliver(rig.contribution(10, first));
  rig.pass(seconds(3));
  EXPECT_EQ(leases_among(rig, 51, 100), 0);
  rig.pass(seconds(rig.campaign.manifest.policy.lease_seconds));
  EXPECT_EQ(leases_among(rig, 51, 100), 1);
  rig.work({10});
  EXPECT_EQ(rig.hub->chain().round().value, 1);
}

TEST(Standing, AFloodOfInstantAnswersCannotTakeAUnitFromOneWhoComputesIt) {
  CrowdRig rig(audited_manifest(9, 2));
  const auto slow = rig.lease(10);
  rig.cheat(50);
  rig.pass(seconds(3));
  EXPECT_EQ(leases_among(rig, 50, 100), 0);
  EXPECT_EQ(rig.deliver(rig.contribution(10, slow)), "accepted");
}

TEST(Standing, NewcomersHaveAllOfARoundOnceTheOthersHaveGone) {
  CrowdRig rig(audited_manifest(99, 4));
  rig.work({10, 10, 10, 10}, 11);
  EXPECT_EQ(leases_among(rig, 50, 4), 1);
  rig.request(10, {.verb = Verb::release});
  EXPECT_EQ(leases_among(rig, 50, 4), 4);
}

TEST(Standing, OnceMostNewKeysHaveCheatedANewKeysFirstUnitHasNoWeight) {
  CrowdRig rig(audited_manifest(99, 2));
  rig.work({10, 10});
  for (std::uint8_t who = 50; who < 52; ++who) {
    rig.work({10});
    rig.cheat(who);
  }
  EXPECT_EQ(leases_among(rig, 52, 100), 0);
  rig.work({10, 10, 10});
  rig.cheat(52);
  EXPECT_EQ(rig.last_round().merged[1].scale, 0);
  EXPECT_EQ(rig.trust().banned, 3);
  EXPECT_EQ(rig.trust().heals.size(), 2);
}

TEST(Registration, PastTheRateANewKeyPaysWithWorkAndAKnownOneDoesNot) {
  CrowdRig rig(audited_manifest(9, 4, {.new_keys_per_minute = 1}));
  rig.work({10});
  const auto bits = must(rig.request(11).stamp_bits);
  std::uint64_t stamp = 0;
  while (stamp_bits(rig.campaign.id, key_of(11), stamp) < bits) ++stamp;
  EXPECT_TRUE(rig.request(12, {.stamp = stamp}).stamp_bits);
  EXPECT_TRUE(rig.request(11, {.stamp = stamp}).lease);
  EXPECT_GT(must(rig.request(12).stamp_bits), bits);
  EXPECT_TRUE(rig.request(10).lease);
  rig.pass(seconds(60));
  EXPECT_TRUE(rig.request(12).lease);
}

}  // namespace
}  // namespace potluck::audits_test
