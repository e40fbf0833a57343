#include <numeric>

#include "base/threads.h"
#include "hub_rig.h"
#include "mesh/collector.h"
#include "mesh/digest.h"

namespace potluck::averaging_test {
namespace {

VolunteerKey key_of(std::uint8_t who) { return test_key(who).public_key<VolunteerKey>(); }

// Aggregators in one process, whose calls go straight to each other.
class Crowd {
 public:
  class Member final : public PeerCalls {
   public:
    Member(Crowd& crowd, VolunteerKey key)
        : store(crowd.format, crowd.scratch_.path() / key.hex()),
          aggregator(crowd.graph_, crowd.format, store, *this, key),
          crowd_(crowd),
          key_(key) {}

    Result<Bytes> call(const Peer& peer, ByteView request, std::uint64_t max_bytes, Duration /*patience*/,
                       const std::stop_token& stop) override {
      auto& other = *crowd_.members_.at(peer.key);
      if (other.dead) return fail(Cause::unreachable, "it is dead");
      {
        const std::scoped_lock lock(mutex_);
        called.insert(peer.key);
      }
      auto answer = other.aggregator.handle(key_, key_ == hub_key().public_key<VolunteerKey>(), request, stop);
      EXPECT_LE(answer.value_or(Bytes()).size(), max_bytes);
      return answer;
    }
    void drop(const VolunteerKey& /*key*/) override {}

    std::atomic<bool> dead = false;
    std::set<VolunteerKey> called;
    SliceStore store;
    Aggregator aggregator;

   private:
    Crowd& crowd_;
    VolunteerKey key_;
    std::mutex mutex_;
  };

  Crowd(const Graph& graph, PayloadFormat cut, std::uint8_t end) : format(std::move(cut)), graph_(graph) {
    for (std::uint8_t who = 0; who < end; ++who) members_[key_of(who)] = std::make_unique<Member>(*this, key_of(who));
  }
  Member& operator[](std::uint8_t who) { return *members_.at(key_of(who)); }

  PayloadFormat format;

 private:
  const Graph& graph_;
  Scratch scratch_;
  std::map<VolunteerKey, std::unique_ptr<Member>> members_;
};

// Three slices, with tensors that lie across their ends.
Manifest dense_manifest() {
  auto manifest = tiny_manifest(2, 4);
  manifest.model.width = 108;
  manifest.training.upload = manifest.training.download = CodecKind::dense32;
  return manifest;
}

// The hub is 2. Keys 10 to 12 aggregate, and 20 to 23 compute, of which the last makes values that screening clips.
class PeerRig : public HubRig {
 public:
  PeerRig() : HubRig(dense_manifest()) {
    for (const std::uint8_t who : Bytes{10, 11, 12, 20, 21, 22, 23})
      directory.greet(key_of(who), {.reachable = true, .backbone = who < 20}, who < 20,
                      clock_now() + std::chrono::hours(1));
    directory.rest({}, clock_now());
    keeper->sum_with([this](auto addends, auto& writer) { return collector.sum(addends, writer, {}); });
  }

  Payload payload_of(std::uint8_t who) const {
    auto values = random_values(crowd.format.values(), who);
    for (auto& value : values) value *= who == 23 ? 1 : 0.01F;
    return must(crowd.format.encode({}, values));
  }

  Result<> scatter(std::uint8_t who, const Payload& payload) {
    const auto body = contribution(who, lease(who), payload);
    auto submission = must(hub->would_take(body));
    TRY(crowd[who].store.put({payload.ref, submission.unit().round}, payload.bytes));
    TRY(collector.scatter(submission, {}));
    submission.scattered = true;
    submission.profile = must(collector.profile_of(submission));
    hub->handle_collected(caller = caller.next(), submission, Bulk());
    pass({});
    return {};
  }

  void scatter(std::initializer_list<std::uint8_t> all) {
    for (const auto who : all) must(scatter(who, payload_of(who)));
  }
  void upload(std::initializer_list<std::uint8_t> all) {
    for (const auto who : all) ASSERT_EQ(deliver(contribution(who, lease(who), payload_of(who))), "accepted");
  }

  RoundDetails details() { return must(parse_details<RoundDetails>(entries().at(1), must(ledger.details({1})))); }

  Crowd crowd{campaign.graph, PayloadFormat::upload(campaign.graph, campaign.manifest.training), 24};
  Directory directory{campaign};
  Collector collector{campaign.graph, crowd.format, directory, crowd[2].aggregator, key_of(2)};
};

BlobHash weights_through_the_hub() {
  static const auto weights = [] {
    PeerRig rig;
    rig.upload({20, 21, 22, 23});
    return rig.entries().at(1).weights;
  }();
  return weights;
}

TEST(AveragingByPeers, GivesTheHubsOwnWeightsWithClipsAndAmongUploadsAndAfterARestart) {
  PeerRig rig;
  rig.scatter({20});
  rig.upload({21});
  rig.scatter({22, 23});
  const auto details = rig.details();
  EXPECT_TRUE(details.merged.back().clip);
  EXPECT_THAT(must(details.by_peers).slots, testing::ElementsAre(0, 2, 3));
  EXPECT_FALSE(rig.blobs.blobs.contains(rig.payload_of(20).ref.hash));
  EXPECT_EQ(rig.hub->chain().head().weights, weights_through_the_hub());
  rig.restart();
  EXPECT_EQ(hash_array(slices_of(rig.campaign.graph), must(rig.keeper->weights())), weights_through_the_hub());
}

TEST(AveragingByPeers, AnotherRedoesTheSlicesOfADeadAggregatorAndTheHubThoseOfTheLast) {
  for (const std::uint8_t last : Bytes{10, 12}) {
    PeerRig rig;
    rig.scatter({20, 21, 22});
    for (std::uint8_t who = 10; who <= last; ++who) rig.crowd[who].dead = true;
    rig.upload({23});
    EXPECT_EQ(must(rig.details().by_peers).slots.size(), 3);
    EXPECT_EQ(rig.hub->chain().head().weights, weights_through_the_hub());
  }
}

TEST(AveragingByPeers, AResultThatDiedWithItsVolunteerAndAnAggregatorIsDoneAgain) {
  PeerRig rig;
  rig.scatter({20, 21, 22});
  rig.crowd[11].dead = rig.crowd[21].dead = true;
  rig.scatter({23});
  EXPECT_EQ(rig.hub->chain().round().value, 0);
  rig.upload({21});
  EXPECT_EQ(rig.hub->chain().head().weights, weights_through_the_hub());
  EXPECT_EQ(must(must(rig.ledger.find_blob(must(rig.details().by_peers).blob))).kind, BlobKind::sum)
      << "or a unit could name it as the result that it builds on";
}

TEST(AveragingByPeers, APayloadThatHidesUnderAnotherHashIsRefused) {
  PeerRig rig;
  auto payload = rig.payload_of(20);
  payload.ref.hash = rig.payload_of(21).ref.hash;
  EXPECT_THAT(error_of(rig.scatter(20, payload)), HasSubstr("does not match its hash"));
  payload = rig.payload_of(22);
  payload.bytes.back() ^= 1;
  EXPECT_THAT(error_of(rig.scatter(22, payload)), HasSubstr("slice 2 does not match"));
}

TEST(AveragingByPeers, AHealRecallsOnlyWhatItRemovesAndGivesTheHubsOwnBits) {
  const auto healed = [](PeerRig& rig) {
    Stepper stepper(rig.campaign, 1);
    const auto merge = must(merge_round(stepper, rig.blobs, {}, rig.details(), Payloads::unchecked, {{3, 0.75}}));
    return must(stepper.step({}, merge)).weights;
  };
  PeerRig plain;
  plain.upload({20, 21, 22, 23});
  PeerRig rig;
  rig.scatter({20, 21, 22, 23});
  rig.crowd[23].dead = true;
  const Parcel parcel{rig.payload_of(23).ref};
  must(rig.blobs.put(must(rig.collector.recall(parcel, key_of(23), {}, {})).bytes()));
  EXPECT_EQ(healed(rig), healed(plain));
  rig.crowd[10].dead = true;
  EXPECT_THAT(error_of(rig.collector.recall(parcel, key_of(23), {}, {})), HasSubstr("have gone"));
}

TEST(AveragingByPeers, ASliceThatAnAggregatorHasIsNeverOverwrittenEvenAfterItsRestart) {
  const PeerRig rig;
  const Scratch folder;
  const auto payload = rig.payload_of(20);
  must(SliceStore(rig.crowd.format, folder.path()).put({payload.ref}, payload.bytes));
  SliceStore again(rig.crowd.format, folder.path());
  const auto held = must(again.find({payload.ref}));
  must(held->obtain(1, [](std::uint64_t bytes) { return Bytes(bytes, 7); }, {}));
  EXPECT_EQ(hash_of(held->bytes().bytes()), payload.ref.hash);
}

TEST(AveragingByPeers, AKeyThatScattersAndNeverDeliversIsStopped) {
  PeerRig rig;
  const auto payload = rig.payload_of(20);
  must(rig.crowd[20].store.put({payload.ref}, payload.bytes));
  auto submission = must(rig.hub->would_take(rig.contribution(20, rig.lease(20), payload)));
  for (auto& slot = submission.contribution.lease.unit.slot; slot < 4; ++slot)
    must(rig.collector.scatter(submission, {}));
  EXPECT_THAT(error_of(rig.collector.scatter(submission, {})), HasSubstr("has not delivered them"));
}

TEST(AveragingByPeers, OnlyTheHubMayHaveAnAggregatorWork) {
  PeerRig rig;
  for (const auto route : {PeerRoute::take, PeerRoute::digest, PeerRoute::holdings, PeerRoute::order}) {
    EXPECT_THAT(error_of(rig.crowd[20].call({key_of(10)}, request_for(route, Stretch()), 0, {}, {})),
                HasSubstr("no such route for that key"));
  }
}

TEST(AveragingByPeers, SmallGroupsOverSeveralHopsGiveEveryoneTheExactMean) {
  constexpr std::uint8_t peers = 27;
  Graph graph{.parameters = {{.shape = {2 * slice_values + 5}}}};
  graph.lay_out();
  Crowd crowd(graph, {graph, CodecSpec()}, peers);
  const Averaging averaging{.peers = std::vector(peers, Planned{.speed = 1, .up = 1e6, .down = 1e6}),
                            .contribution_bytes = 1e6,
                            .result_bytes = 1e6,
                            .slices = 3,
                            .group_size = 3};
  SumOrder order{.fan_in = 3};
  Merge merge(graph, crowd.format);
  for (std::uint8_t who = 0; who < peers; ++who) order.peers.push_back({key_of(who)});
  for (const auto plan = must(make_plan(averaging)); const auto& planned : plan.groups) {
    auto& group = order.groups.emplace_back(SumOrder::Group{.shares = shares_of(planned)});
    for (const auto who : planned.senders) {
      std::vector<float> values(graph.size());
      for (std::size_t i = 0; i < values.size(); ++i)
        values[i] = static_cast<float>(i % 9973) / static_cast<float>(777 + who) - 5;
      const auto payload = must(crowd.format.encode({}, values));
      must(crowd[static_cast<std::uint8_t>(who)].store.put({payload.ref}, payload.bytes));
      group.terms.push_back({{payload.ref}, static_cast<std::uint32_t>(who), who % 2 == 0 ? 1 : 0.5});
      merge.add({}, payload.bytes, static_cast<float>(group.terms.back().scale));
    }
  }
  EXPECT_EQ(Hops(order, 0).last(), 2);
  std::vector<float> alone(graph.size());
  for (std::size_t i = 0; i < 3; ++i) merge.mean().fill(i, crowd.format.slices()[i].of(std::span(alone)));
  for (std::uint8_t who = 0; who < peers; ++who) must(crowd[who].aggregator.take_order(order));
  for (std::size_t group = 0; group < order.groups.size(); ++group) {
    for (const auto& term : order.groups[group].terms) {
      std::vector<float> mean(graph.size());
      must(crowd[static_cast<std::uint8_t>(term.holder)].aggregator.fetch_mean(group, mean, {}));
      EXPECT_EQ(hash_of(bytes_of(mean)), hash_of(bytes_of(alone)));
    }
  }
  for (std::uint8_t who = 0; who < peers; ++who) EXPECT_LE(crowd[who].called.size(), 6) << "two for each hop";
}

TEST(Directory, OneWhoseLinkWouldSlowEachRoundStandsByOnlyAmongInvitedPeers) {
  for (const auto admission : {Admission::invite, Admission::open}) {
    auto manifest = dense_manifest();
    manifest.training.rule = Rule::sync;
    manifest.training.pace = Pace::elastic;
    manifest.trust.admission = admission;
    const auto campaign = must(Campaign::from(manifest));
    Directory directory(campaign);
    const Hello fast{.reachable = true, .up = 1e8, .down = 1e8, .speed = 1e4};
    const Hello slow{.up = 1e3, .down = 1e3, .speed = 1e4};
    Time now;
    for (std::uint8_t who = 0; who < 4; ++who) directory.greet(key_of(who), fast, true, now);
    now += std::chrono::seconds(1);
    EXPECT_EQ(directory.greet(key_of(9), slow, true, now).computes, admission == Admission::open);
    EXPECT_TRUE(directory.greet(key_of(0), fast, true, now).computes);
    now += std::chrono::minutes(1);
    EXPECT_TRUE(directory.greet(key_of(9), slow, true, now).computes) << "the others have gone";
  }
}

TEST(ExactSum, AnyValuesComeBackAndNoneBeyondTheirWeight) {
  Random random(1, Stream::faults);
  for (int bits = 0; bits <= 62; ++bits) {
    std::vector<Fixed> sum(4096 + random.below(5000));
    for (auto& value : sum) value = bits == 0 ? 0 : static_cast<Fixed>(random.next()) >> (64 - bits);
    auto packed = pack_sum(sum);
    EXPECT_LE(packed.size(), sum.size() * ((bits + 7) / 8) + 3);
    std::vector<Fixed> back(sum.size());
    ASSERT_TRUE(add_packed(packed, 4096, back));
    EXPECT_EQ(back, sum);
    EXPECT_EQ(add_packed(packed, 1, back), bits <= 51);
    packed.pop_back();
    EXPECT_FALSE(add_packed(packed, 1, back));
  }
}

TEST(Digest, PassesFromHandToHandAtAnyByte) {
  const auto bytes = copy_of(bytes_of(random_values(50, 0)));
  for (std::size_t cut = 0; cut <= bytes.size(); ++cut) {
    Digest first;
    first.add(std::span(bytes).first(cut));
    auto second = must(Digest::parse(first.hex()));
    second.add(std::span(bytes).subspan(cut));
    EXPECT_EQ(second.finish(), hash_of(bytes));
  }
}

}  // namespace
}  // namespace potluck::averaging_test
