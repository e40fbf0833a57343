#include "volunteer/volunteer.h"

#include "hub_rig.h"

namespace potluck::volunteer_test {
namespace {

using std::chrono::seconds;

// Connects a volunteer to a hub, and leaves the test to finish each unit.
class VolunteerStory : public testing::Test {
 protected:
  explicit VolunteerStory(const Manifest& manifest = tiny_manifest(3, 1)) : first_hub(manifest) {}

  void pass(Duration time) {
    for (const auto end = rig->now + time; rig->now < end; rig->pass(Duration(50))) {
      if (waiting_ != nullptr && !waiting_->empty())
        volunteer.handle_reply(*std::exchange(waiting_, nullptr), rig->now);
      for (const auto& action : volunteer.advance(rig->now))
        std::visit([this](const auto& each) { perform(each); }, action);
    }
  }

  void finish_unit() {
    volunteer.handle_computed(toy_unit(rig->campaign, weights_, must(std::exchange(unit, std::nullopt))), rig->now);
    pass(seconds(1));
  }

  HubRig first_hub;
  HubRig* rig = &first_hub;
  Volunteer volunteer{first_hub.campaign, {.key = test_key(10)}, 0};
  bool hub_down = false;
  bool ledger_down = false;
  bool blobs_down = false;
  int requests = 0;
  std::optional<Unit> unit;
  std::string said;
  std::optional<Result<>> outcome;

 private:
  void perform(const SendRequest& send) {
    ++requests;
    if (hub_down) return volunteer.handle_reply(fail(Cause::unreachable, "cannot reach the hub"), rig->now);
    waiting_ = &rig->send_request(send.body);
  }
  void perform(const FetchEntries& fetch) {
    ++requests;
    if (ledger_down) return volunteer.handle_entries(fail(Cause::unreachable, "HTTP status 502"), rig->now);
    const auto entries = must(rig->ledger.entries(fetch.from, limits::entries_per_page));
    volunteer.handle_entries(copy_of(bytes_of(entries)), rig->now);
  }
  void perform(const Move& move) {
    if (blobs_down) return volunteer.handle_moved(fail(Cause::unreachable, "the link is cut"), held_, rig->now);
    const auto moved = make_move(rig->campaign, move.entry, rig->blobs, weights_, held_);
    volunteer.handle_moved(moved, held_, rig->now);
  }
  void perform(const Compute& compute) { unit = compute.unit; }
  static void perform(const ScoreHeldOut& /*score*/) { ADD_FAILURE() << "its data is not local"; }
  static void perform(const RunErrand& /*run*/) { ADD_FAILURE() << "its key is not trusted"; }
  void perform(const Submit& submit) { volunteer.handle_submitted(rig->send_contribution(submit.body), rig->now); }
  void perform(const Prefetch& /*prefetch*/) { volunteer.handle_prefetched({}, rig->now); }
  void perform(const CancelWork& /*cancel*/) {
    unit.reset();
    volunteer.handle_computed(fail(Cause::cancelled, "cancelled"), rig->now);
  }
  void perform(const SaveEntries& /*save*/) {}
  void perform(const Notice& notice) { said += notice.text + "\n"; }
  void perform(const Exit& exit) { outcome = exit.outcome; }

  const Bytes* waiting_ = nullptr;
  std::vector<float> weights_ = std::vector<float>(first_hub.campaign.graph.size());
  std::optional<BlobHash> held_;
};

TEST_F(VolunteerStory, AloneItFinishesTheCampaignAndExits) {
  pass(seconds(1));
  for (int round = 0; round < 3; ++round) finish_unit();
  EXPECT_TRUE(must(outcome));
  EXPECT_EQ(volunteer.units_done(), 3);
}

class VolunteerInAFlood : public VolunteerStory {
 protected:
  VolunteerInAFlood() : VolunteerStory(guarded()) {}

  static Manifest guarded() {
    auto manifest = tiny_manifest(3, 2);
    manifest.trust.new_keys_per_minute = 1;
    return manifest;
  }
};

TEST_F(VolunteerInAFlood, ItProvesSomeWorkAndGetsIn) {
  rig->lease(11);
  pass(seconds(5));
  EXPECT_THAT(said, HasSubstr("proof of work"));
  EXPECT_TRUE(unit);
}

TEST_F(VolunteerStory, NanReturnsTheLeaseAtOnceAndThreeInARowEndTheRun) {
  const auto yield_nan = [&] {
    volunteer.handle_computed(fail(Cause::not_finite, "the loss is not finite"), rig->now);
  };
  pass(seconds(1));
  yield_nan();
  pass(Duration(50));
  EXPECT_THAT(said, testing::ContainsRegex("not finite.*The unit goes back to the hub"));
  EXPECT_TRUE(rig->request(11).lease);
  rig->request(11, {.verb = Verb::release});
  for (int i = 0; i < 2; ++i) {
    pass(seconds(2));
    yield_nan();
  }
  pass(seconds(1));
  EXPECT_THAT(error_of(must(outcome)), HasSubstr("3 failures in a row"));
}

TEST_F(VolunteerStory, WhileTheHubIsDownItSaysSoAndBacksOff) {
  hub_down = true;
  pass(seconds(300));
  EXPECT_THAT(said, HasSubstr("cannot reach the hub. Trying again"));
  EXPECT_THAT(requests, testing::AllOf(testing::Gt(20), testing::Lt(50)));
  hub_down = false;
  pass(seconds(16));
  EXPECT_THAT(said, HasSubstr("the hub is back"));
  EXPECT_TRUE(unit);
}

TEST(Backoff, ABriefOutageCostsLittleMoreThanItself) {
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    Backoff backoff(seed);
    Duration waited{0};
    while (waited < seconds(3)) waited += backoff.fail(Time() + waited);
    EXPECT_LT(waited, Duration(4500)) << seed;
  }
}

TEST_F(VolunteerStory, ItBacksOffTooWhenOnlyTheLedgerIsOutOfReach) {
  rig->run_rounds(1);
  rig->restart();
  ledger_down = true;
  pass(seconds(60));
  EXPECT_LT(requests, 50);
  EXPECT_LE(std::ranges::count(said, '\n'), 3);
  ledger_down = false;
  pass(seconds(16));
  EXPECT_TRUE(unit);
}

TEST_F(VolunteerStory, ALossFromAnEarlierRoundIsNotTakenForTheNewest) {
  pass(seconds(1));
  rig->hub->handle_evaluation(Evaluation{.loss = 4});
  pass(seconds(6));
  EXPECT_EQ(volunteer.newest_loss(), 4);
  finish_unit();
  EXPECT_EQ(volunteer.newest_loss(), std::nullopt);
}

TEST_F(VolunteerStory, WaitingSaysWhatForAndCostsFewRequests) {
  rig->lease(11);
  pass(seconds(14));
  EXPECT_THAT(said, HasSubstr("waiting for other volunteers to finish 1 unit of round 1"));
  EXPECT_LE(requests, 4);
}

TEST_F(VolunteerStory, WorkThatAnotherHasFinishedIsCancelled) {
  pass(seconds(1));
  hub_down = true;
  pass(seconds(20));
  rig->run_rounds(1);
  hub_down = false;
  pass(seconds(16));
  EXPECT_THAT(said, HasSubstr("round 1/3, unit 1 is no longer needed"));
  EXPECT_EQ(must(unit).round.value, 1);
}

TEST_F(VolunteerStory, AHubThatLostEntriesIsRefused) {
  pass(seconds(1));
  finish_unit();
  HubRig restored(tiny_manifest(3, 1));
  restored.now = rig->now;
  rig = &restored;
  pass(seconds(10));
  EXPECT_THAT(error_of(must(outcome)), HasSubstr("rewritten"));
}

TEST_F(VolunteerStory, AnotherHistoryOfTheSameLengthIsRefused) {
  pass(seconds(1));
  finish_unit();
  HubRig forked(tiny_manifest(3, 1));
  forked.run_rounds(1);
  forked.now = rig->now;
  rig = &forked;
  pass(seconds(10));
  EXPECT_THAT(error_of(must(outcome)), HasSubstr("rewritten"));
}

class ElasticVolunteerStory : public VolunteerStory {
 protected:
  ElasticVolunteerStory() : VolunteerStory(manifest()) {}

  static Manifest manifest() {
    auto manifest = tiny_manifest(10, 1);
    manifest.training.pace = Pace::elastic;
    manifest.training.round_seconds = 20;
    return manifest;
  }

  // Works until the present round is over, at ten samples a second. Yields the samples of the last unit.
  std::uint64_t work_through_round() {
    std::uint64_t samples = 0;
    for (const auto round = volunteer.chain().round(); volunteer.chain().round() == round; pass(Duration(50))) {
      if (!unit) continue;
      samples = unit->samples();
      pass(Duration(100 * samples));
      finish_unit();
    }
    return samples;
  }
};

TEST_F(ElasticVolunteerStory, AUnitWhoseStepWasHeldUpIsChangedForOneThatFitsTheTimeLeft) {
  work_through_round();
  const auto whole = work_through_round();
  blobs_down = true;
  work_through_round();
  pass(seconds(7));
  blobs_down = false;
  pass(seconds(4));
  EXPECT_LT(must(unit).samples(), whole * 3 / 4);
}

}  // namespace
}  // namespace potluck::volunteer_test
