#include <numeric>
#include <ranges>
#include <set>

#include "base/threads.h"
#include "engine/beam.h"
#include "experts/expert_server.h"
#include "fixtures.h"
#include "mixture/hub_experts.h"

namespace potluck::mixture_test {
namespace {

using std::chrono::seconds;

VolunteerKey host_of(std::uint64_t who) { return {{static_cast<std::uint8_t>(who)}}; }

// Two layers of six experts, each of 72 values.
Manifest mixture_manifest() {
  auto manifest = tiny_manifest(10, 1);
  manifest.trust.admission = Admission::invite;
  manifest.model.family = Family::graph;
  manifest.model.hosted = true;
  manifest.model.graph = {{.kind = LayerKind::embedding, .width = 8},
                          {.kind = LayerKind::linear, .name = "own"},
                          {.kind = LayerKind::experts, .first = "own", .grid = {2, 3}},
                          {.kind = LayerKind::repeat, .first = "own", .times = 2},
                          {.kind = LayerKind::linear}};
  return manifest;
}

TEST(Beam, FindsTheBestOfAFullGridAndOnlyThoseThatExistOfAnyOther) {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    Random random(seed, Stream::faults);
    std::vector<std::uint32_t> grid(1 + random.below(3));
    for (auto& side : grid) side = static_cast<std::uint32_t>(2 + random.below(4));
    const auto scores = random_values(std::reduce(grid.begin(), grid.end()), seed);
    std::vector<float> sums{0};
    for (std::span rest(scores); const auto side : grid) {
      for (const auto before : std::exchange(sums, {})) {
        for (const auto score : rest.first(side)) sums.push_back(before + score);
      }
      rest = rest.subspan(side);
    }
    std::vector best(std::from_range, std::views::iota(0, static_cast<int>(sums.size())));
    std::ranges::stable_sort(best, std::greater(), [&](int expert) { return sums[expert]; });
    std::vector<std::int32_t> chosen(2 + random.below(std::min<std::size_t>(best.size(), 16) - 1));
    choose_experts(grid, scores, chosen, [](auto...) { return true; });
    EXPECT_THAT(chosen, testing::ElementsAreArray(std::span(best).first(chosen.size()))) << seed;

    const auto worst = static_cast<std::uint32_t>(best.back());
    choose_experts(grid, scores, chosen, [&](std::size_t sides, std::uint32_t prefix) {
      return prefix ==
             worst / std::reduce(grid.begin() + static_cast<std::ptrdiff_t>(sides), grid.end(), 1U, std::multiplies());
    });
    EXPECT_EQ(chosen.front(), worst) << seed;
    EXPECT_EQ(std::ranges::count(chosen, no_expert), chosen.size() - 1) << seed;
  }
}

TEST(ExpertGraphs, WhatCannotBeAMixtureSaysWhy) {
  const auto verdict = [](const std::function<void(Manifest&, std::vector<LayerSpec>&)>& change) {
    auto manifest = mixture_manifest();
    change(manifest, manifest.model.graph);
    return find_conflict(manifest).value_or(Conflict{"", "(none)"}).message;
  };
  EXPECT_EQ(verdict([](auto&, auto&) {}), "(none)");
  EXPECT_THAT(verdict([](auto&, auto& layers) { layers[2].grid = {}; }), HasSubstr("a `grid` such as"));
  EXPECT_THAT(verdict([](auto&, auto& layers) { layers[2].grid = {4, 0}; }),
              HasSubstr("at most the number of experts"));
  EXPECT_THAT(verdict([](auto&, auto& layers) { layers[2].grid = {1 << 16, 1 << 16}; }), HasSubstr("limit of 4096"));
  EXPECT_THAT(verdict([](auto&, auto& layers) { layers[2].top = 1; }), HasSubstr("at least 2"));
  EXPECT_THAT(verdict([](auto&, auto& layers) { layers[3].shared = true; }), HasSubstr("`shared` repeat"));
  EXPECT_THAT(verdict([](auto&, auto& layers) { layers[3].first = "experts_3"; }), HasSubstr("within an expert"));
  EXPECT_THAT(verdict([](auto&, auto& layers) { layers[1].inputs = {"input"}; }),
              HasSubstr("only the layer just before"));
  EXPECT_THAT(verdict([](auto&, auto& layers) { layers[4].inputs = {"own"}; }), HasSubstr("is part of an expert"));
  EXPECT_THAT(
      verdict([](auto&, auto& layers) { layers[1] = {.kind = LayerKind::dropout, .name = "own", .rate = 0.1}; }),
      HasSubstr("cannot be part of an expert"));
  EXPECT_THAT(verdict([](auto& all, auto&) { all.trust.admission = Admission::open; }), HasSubstr("nobody can audit"));
  EXPECT_THAT(verdict([](auto& all, auto&) { all.releases.every = 2; }), HasSubstr("only the newest"));
}

void expect_even_shares(const std::map<std::uint64_t, ChargeWish>& hosts, std::size_t experts, std::uint64_t seed) {
  std::size_t room = 0;
  std::size_t held = 0;
  for (const auto& wish : std::views::values(hosts)) room += wish.capacity, held += wish.held.size();
  EXPECT_EQ(held, std::min<std::size_t>(room, experts)) << seed;
  std::size_t most = 0;
  for (const auto& wish : std::views::values(hosts)) most = std::max(most, wish.held.size());
  std::size_t with_less = 0;
  for (const auto& wish : std::views::values(hosts)) with_less += std::min<std::size_t>(wish.capacity, most - 1);
  EXPECT_LT(with_less, experts) << seed;
}

TEST(Charges, HostsThatComeAndGoEndWithEvenSharesAndNeverShareAnExpert) {
  const ExpertLayers layers(build_graph(mixture_manifest().model));
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    Random random(seed, Stream::faults);
    Time now;
    Charges charges(layers, seconds(30), now);
    std::map<std::uint64_t, ChargeWish> hosts;
    const auto ask = [&](std::uint64_t host, bool slow) {
      auto& wish = hosts.at(host);
      const auto charge = charges.ask(host_of(host), wish, now);
      ASSERT_LE(charge.size(), wish.capacity);
      if (!slow) wish.held = charge;
      std::set<std::uint32_t> held;
      for (const auto& each : std::views::values(hosts)) {
        for (const auto expert : each.held) ASSERT_TRUE(held.insert(expert).second) << seed;
      }
    };
    for (std::uint64_t turn = 0; turn < 120; ++turn, now += seconds(1)) {
      if (turn < 40 && random.below(4) == 0) hosts[turn] = {static_cast<std::uint32_t>(1 + random.below(12))};
      if (turn < 40 && random.below(8) == 0 && !hosts.empty()) hosts.erase(hosts.begin());
      for (const auto host : std::views::keys(hosts)) ask(host, turn < 40 && random.below(2) == 0);
    }
    expect_even_shares(hosts, layers.count(), seed);
  }
}

TEST(Charges, AfterARestartHostsKeepWhatTheyHoldAndOrphansWait) {
  Charges charges(ExpertLayers(build_graph(mixture_manifest().model)), seconds(15), Time() + seconds(15));
  EXPECT_THAT(charges.ask(host_of(1), {12}, Time()), testing::IsEmpty());
  EXPECT_THAT(charges.ask(host_of(2), {12, {3, 9}}, Time() + seconds(1)), testing::ElementsAre(3, 9));
  EXPECT_THAT(charges.ask(host_of(1), {12, {3}}, Time() + seconds(15)), testing::ElementsAre(0, 6, 1, 7, 2, 8));
}

TEST(Charges, TheFirstHostBackAfterAnOutageTakesNobodysExperts) {
  Charges charges(ExpertLayers(build_graph(mixture_manifest().model)), seconds(15), Time());
  charges.ask(host_of(1), {12, {0}}, Time());
  EXPECT_THAT(charges.ask(host_of(1), {12, {0}}, Time() + seconds(60)), testing::ElementsAre(0));
}

TEST(HubExperts, OnlyItsHostSavesAnExpertAndOnlyWholeFiniteAndLaterWeights) {
  const Scratch scratch;
  const auto campaign = must(Campaign::from(mixture_manifest()));
  const auto folder = scratch.path() / "experts";
  const auto key = hub_key();
  const auto next_key = test_key(9);
  auto hub = must(HubExperts::open(campaign, key, Chain(campaign), folder, scratch.path()));
  must(hub->handle_charge(host_of(1), body_in(request_with(PeerRoute::charge, ChargeWish{1})), {}, false));
  const auto keep = [&](std::uint64_t host, std::uint64_t steps, const std::vector<float>& values, BlobHash hash = {}) {
    auto request = request_with(
        PeerRoute::keep, ExpertNote{.steps = steps, .hash = hash == BlobHash() ? hash_of(bytes_of(values)) : hash});
    append(request, bytes_of(values));
    return error_of(hub->handle_keep(host_of(host), body_in(request)));
  };
  const auto values = random_values(72, 1);
  EXPECT_THAT(keep(2, 5, values), HasSubstr("not this host's"));
  EXPECT_EQ(keep(1, 5, values), "(no error)");
  EXPECT_THAT(keep(1, 1ULL << 40, values), HasSubstr("too many steps"));
  EXPECT_THAT(keep(1, 4, random_values(72, 2)), HasSubstr("later weights"));
  EXPECT_THAT(keep(1, 6, random_values(73, 2)), HasSubstr("out of place"));
  EXPECT_THAT(keep(1, 6, std::vector(72, NAN)), HasSubstr("not finite"));
  EXPECT_THAT(keep(1, 6, random_values(72, 2), {{1}}), HasSubstr("fail their hash"));

  hub = must(HubExperts::open(campaign, next_key, Chain(campaign), folder, scratch.path()));
  EXPECT_THAT(keep(1, 6, values), HasSubstr("yet to hear")) << "so that the host keeps its steps";
  const ExpertLayers layers(campaign.graph);
  const auto saved = must(SavedExpert::open(folder, campaign.id, layers, 0));
  EXPECT_THAT(saved.values, testing::ElementsAreArray(bytes_of(values)));
  EXPECT_EQ(saved.envelope.signer.bytes, next_key.public_key<HubKey>().bytes);
  EXPECT_FALSE(SavedExpert::parse(saved.file, campaign.id, layers, 1));
  for (std::size_t at = 0; at < saved.file.size(); ++at) {
    auto bytes = copy_of(saved.file.bytes());
    bytes[at] ^= 1;
    EXPECT_FALSE(SavedExpert::parse(bytes, campaign.id, layers, 0)) << at;
  }
}

TEST(ExpertServer, CallsThatWaitTogetherGetTheirOwnAnswersAndMakeOneStep) {
  const Scratch scratch;
  const auto campaign = must(Campaign::from(mixture_manifest()));
  const auto key = hub_key();
  must(HubExperts::open(campaign, key, Chain(campaign), scratch.path() / "experts", scratch.path()));
  const auto whole = whole_of(campaign).graph;
  ExpertServer server(whole, {}, must(EngineProcess::create(whole, {.device = Device::cpu})));
  const auto first = must(SavedExpert::open(scratch.path() / "experts", campaign.id, ExpertLayers(whole), 7));
  server.adopt(first);
  const auto call = [&](const ExpertRows& part, std::span<const float> values) {
    auto request = request_with(PeerRoute::experts, ExpertCall{{part}});
    append(request, bytes_of(values));
    return server.handle(body_in(request), {});
  };
  // They gather while the engine starts. Without a rate, no step changes the weights.
  std::array<Bytes, 16> answers;
  const auto ask = [&](std::size_t i) { return must(call({7, 1, 1, true}, random_values(16, i))); };
  parallel_for(answers.size(), answers.size(), [&](std::size_t i) { answers.at(i) = ask(i); });
  EXPECT_LT(server.held().at(7).steps, answers.size());
  for (std::size_t i = 0; i < answers.size(); ++i) {
    using Row = std::array<float, 8>;
    EXPECT_THAT(ByteReader(answers.at(i)).read<Row>(),
                testing::Pointwise(testing::FloatNear(1e-5F), ByteReader(ask(i)).read<Row>()));
  }
  server.set_rate(0.1);
  EXPECT_THAT(error_of(call({6}, random_values(8, 0))), HasSubstr("does not have"));
  EXPECT_THAT(error_of(call({12}, random_values(8, 0))), HasSubstr("no expert 12"));
  EXPECT_THAT(error_of(call({7}, random_values(9, 0))), HasSubstr("wrong shape"));
  EXPECT_THAT(error_of(call({7, 1, 2}, random_values(16, 0))), HasSubstr("does not take 2 tokens"));
  EXPECT_THAT(error_of(call({7, 1 << 20}, {})), HasSubstr("weighs at most"));
  EXPECT_THAT(error_of(call({7}, std::vector(8, INFINITY))), HasSubstr("not finite"));
  std::ignore = call({7, 1, 1, true}, std::vector(16, 3e38F));
  EXPECT_THAT(must(server.copy(7, {})).values, testing::ElementsAreArray(first.values)) << "an overflow moves nothing";
  ask(0);
  EXPECT_NE(must(server.copy(7, {})).values, copy_of(first.values));
}

}  // namespace
}  // namespace potluck::mixture_test
