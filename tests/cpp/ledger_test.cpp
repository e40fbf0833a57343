#include "hub_rig.h"
#include "ledger/replay.h"
#include "ledger/trail.h"

namespace potluck::ledger_test {
namespace {

TEST(Chain, RefusesWhatTheHubMayNotDoEvenWhenItSigns) {
  HubRig rig(tiny_manifest(5, 1));
  rig.run_rounds(1);
  const auto after = [&](EntryKind kind, const std::function<void(Entry&)>& change) {
    auto chain = rig.hub->chain();
    auto entry = chain.draft(kind, "{}");
    change(entry);
    entry.sign(hub_key(), rig.campaign.id);
    return error_of(chain.extend(entry));
  };
  EXPECT_EQ(after(EntryKind::round, [](Entry&) {}), "(no error)");
  EXPECT_THAT(after(EntryKind::term, [](Entry&) {}), HasSubstr("not signed by this campaign's owner"));
  EXPECT_THAT(after(EntryKind::round, [](Entry& entry) { entry.previous = {}; }), HasSubstr("rewrites history"));
  EXPECT_THAT(after(EntryKind::round, [](Entry& entry) { entry.hub = {}; }), HasSubstr("only the owner"));
  EXPECT_THAT(after(EntryKind::checkpoint, [](Entry& entry) { entry.weights = {}; }), HasSubstr("without a step"));
}

TEST(Chain, TheOwnerMayStartATermWithANewKey) {
  const HubRig rig(tiny_manifest(5, 1));
  auto chain = rig.hub->chain();
  auto term = chain.draft(EntryKind::term, "{}");
  term.hub = test_key(7).public_key<HubKey>();
  term.sign(owner_key(), rig.campaign.id);
  must(chain.extend(term));
  auto next = chain.draft(EntryKind::round, "{}");
  next.sign(hub_key(), rig.campaign.id);
  EXPECT_FALSE(chain.extend(next));
  next.sign(test_key(7), rig.campaign.id);
  EXPECT_TRUE(chain.extend(next));
}

TEST(Trail, TakesTheCheaperOfStepsAndCheckpoint) {
  auto manifest = tiny_manifest(100, 1);
  manifest.policy.checkpoint_every = 40;
  HubRig rig(manifest);
  rig.run_rounds(42);
  Trail trail(rig.campaign);
  std::map<std::uint64_t, Entry> by_round;
  for (const auto& entry : rig.entries()) {
    trail.add(entry);
    by_round.emplace(entry.round.value, entry);
  }
  const auto even = 40 - sizeof(float) * rig.campaign.graph.size() / by_round[1].step.bytes;
  const auto& checkpoint = rig.hub->chain().checkpoint();
  EXPECT_EQ(trail.next_move(by_round[even].weights, {}), by_round[even + 1]);
  EXPECT_EQ(trail.next_move(by_round[even - 1].weights, {}), checkpoint);
  EXPECT_EQ(trail.next_move(by_round[38].weights, {40}), checkpoint);
  EXPECT_EQ(trail.next_move(std::nullopt, {}), checkpoint);
  EXPECT_EQ(trail.next_move(by_round[42].weights, {}), std::nullopt);
}

TEST(Trail, AStepThatFailsItsHashLeavesTheWeightsUntouched) {
  HubRig rig(tiny_manifest(5, 1));
  rig.run_rounds(1);
  const auto entries = rig.entries();
  std::vector<float> weights(rig.campaign.graph.size());
  std::optional<BlobHash> held;
  must(make_move(rig.campaign, entries[0], rig.blobs, weights, held));
  const auto before = weights;
  rig.blobs.blobs.at(entries[1].step.hash).back() ^= 1;
  EXPECT_THAT(error_of(make_move(rig.campaign, entries[1], rig.blobs, weights, held)),
              HasSubstr("does not match its hash"));
  EXPECT_EQ(weights, before);
  EXPECT_EQ(held, entries[0].weights);
  // A restart makes the step again from its contributions.
  rig.restart();
  EXPECT_TRUE(make_move(rig.campaign, entries[1], rig.blobs, weights, held));
}

TEST(Keeper, ADamagedCheckpointIsMadeAgainFromAnOlderOne) {
  HubRig rig(tiny_manifest(10, 1));
  rig.run_rounds(4);
  const auto whole = rig.blobs.blobs;
  rig.blobs.blobs.at(rig.hub->chain().checkpoint().weights).back() ^= 1;
  rig.restart();
  EXPECT_EQ(rig.blobs.blobs, whole);
}

TEST(Replay, CatchesAStepThatItsContributionsDoNotGive) {
  HubRig rig(tiny_manifest(5, 2));
  const auto before = rig.hub->chain();
  rig.run_rounds(1);
  const auto entries = rig.entries();
  auto details = must(parse_details<RoundDetails>(entries[1], must(rig.ledger.details({1}))));
  const auto replay = [&] {
    Stepper stepper(rig.campaign, 1);
    must(restore_checkpoint(stepper, rig.blobs, entries[0], must(rig.ledger.details({0}))));
    return error_of(replay_round(stepper, rig.blobs, entries[1], details));
  };
  EXPECT_EQ(replay(), "(no error)");
  details.merged[1] = details.merged[0];
  EXPECT_THAT(replay(), HasSubstr("a step that its contributions do not give"));
  EXPECT_THAT(error_of(RoundChecker(rig.campaign).check(before, entries[1], details)),
              HasSubstr("counts a unit twice"));
}

}  // namespace
}  // namespace potluck::ledger_test
