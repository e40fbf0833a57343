#include "expect.h"
#include "experts/block_server.h"
#include "experts/split_model.h"
#include "fixtures.h"

namespace potluck::pipeline_test {
namespace {

VolunteerKey key_of(std::size_t who) { return {{static_cast<std::uint8_t>(who)}}; }

// Hosts with real engines, whose calls go straight to each other. The caller has the key 0.
class HostedModel final : public Node {
 public:
  using Spoil = std::function<Result<Bytes>(Result<Bytes>)>;

  HostedModel(Family family, std::initializer_list<BlockSpan> spans) : split(split_of(family)) {
    for (const auto span : spans) {
      hosts_[key_of(hosts_.size() + 1)] = {
          span, std::make_shared<BlockServer>(split, BlobHash(), span, engine_with(split.tensors(span)), *this)};
    }
  }

  EngineProcess engine_with(const std::vector<std::size_t>& tensors) const {
    auto engine = must(EngineProcess::create(split.graph(), {.device = Device::cpu}));
    for (const auto index : tensors) {
      const auto& tensor = split.graph().parameters[index];
      for (auto at = tensor.offset; const auto value : random_values(tensor.size(), index))
        engine.weights()[at++] = tensor.initial_mean + value / 4;
    }
    return engine;
  }

  EngineProcess whole() const {
    auto tensors = split.tensors(split.all());
    tensors.append_range(split.end_tensors());
    return engine_with(tensors);
  }

  void spoil(std::size_t who, Spoil how) { hosts_.at(key_of(who)).spoil = std::move(how); }

  Result<Bytes> call(const Peer& peer, ByteView request, std::uint64_t /*max_bytes*/, Duration /*patience*/,
                     const std::stop_token& stop) override {
    if (peer.key == key_of(0)) {
      for (const auto& [key, host] : hosts_) {
        if (auto arrays = pipeline.handle(key, request)) return arrays;
      }
      return fail(Cause::missing, "no host was offered that");
    }
    const auto& host = hosts_.at(peer.key);
    if (route_of(request) == PeerRoute::card) return write_card({.span = host.span, .ready = true});
    EXPECT_LE(request.size(), block_request_bytes);
    auto answer = host.server->handle(key_of(0), body_in(request), stop);
    spoilt += host.spoil ? 1 : 0;
    return host.spoil ? host.spoil(std::move(answer)) : answer;
  }
  Result<std::vector<Peer>> find(std::string_view /*name*/, const std::stop_token& /*stop*/) override {
    std::vector<Peer> all;
    all.reserve(hosts_.size());
    for (const auto& [key, host] : hosts_) all.push_back({key});
    return all;
  }
  void drop(const VolunteerKey& /*key*/) override {}
  void serve(Handler /*handler*/) override {}
  void close() override {}
  Result<> meet(std::span<const Peer> /*peers*/) override { return {}; }
  Result<> announce(std::string_view /*name*/) override { return {}; }
  Result<NodeStatus> status() override { return NodeStatus(); }

  Split split;
  std::atomic<int> spoilt = 0;
  KnownHosts known{*this, [](const VolunteerKey&, const std::stop_token&) { return true; }, key_of(0), {}, 4};
  Pipeline pipeline{split, {}, known, *this, {.patience = Duration(0)}};
  EngineProcess ends = engine_with(split.end_tensors());
  Tuning tuning;
  SplitModel model{split, ends, pipeline, tuning};

 private:
  struct Hosted {
    BlockSpan span;
    std::shared_ptr<BlockServer> server;
    Spoil spoil;
  };

  static Split split_of(Family family) {
    auto spec = default_model(family);
    spec.width = 16;
    spec.heads = 2;
    spec.positions = 1200;
    spec.vocabulary = 11;
    return must(Split::of(build_graph(spec)));
  }

  std::map<VolunteerKey, Hosted> hosts_;
};

std::vector<std::int32_t> some_tokens(std::size_t count, std::uint64_t seed) {
  Random random(seed, Stream::faults);
  std::vector<std::int32_t> tokens(count);
  for (auto& token : tokens) token = static_cast<std::int32_t>(random.below(11));
  return tokens;
}

Result<Bytes> cut_short(Result<Bytes> answer) {
  answer->pop_back();
  return answer;
}

Result<Bytes> with_nan(Result<Bytes> answer) {
  std::ranges::fill(std::span(*answer).last(4), 0xFF);
  return answer;
}

auto near(const std::vector<float>& expected) { return testing::Pointwise(testing::FloatNear(2e-4F), expected); }

TEST(Pipeline, ASequenceLongerThanACallIsReplayedToSmallerHostsWhenAnswersHaveTheWrongShapeOrAreNotFinite) {
  for (const auto& [family, how] : {std::pair(Family::gpt2, &cut_short), std::pair(Family::llama, &with_nan)}) {
    HostedModel hosted(family, {{0, 3}, {3, 4}, {0, 1}, {1, 3}});
    auto alone = hosted.whole();
    const auto tokens = some_tokens(1104, 1);
    for (std::size_t count = 1100; count <= tokens.size(); ++count) {
      if (count == 1102) hosted.spoil(1, how);
      const auto so_far = std::span(tokens).first(count);
      EXPECT_THAT(must(hosted.model.next_logits(so_far, {})), near(must(alone.next_logits(so_far))));
    }
    EXPECT_EQ(hosted.spoilt, 1);
  }
}

TEST(Pipeline, GradientsAreTheSameWhenAHostFailsBetweenForwardAndBackward) {
  HostedModel hosted(Family::gpt2, {{0, 4}, {0, 2}, {2, 4}});
  hosted.tuning = must(Tuning::with_adapters(hosted.split, {.rank = 2}, 0));
  hosted.tuning.values = random_values(hosted.tuning.values.size(), 5);
  for (auto& value : hosted.tuning.values) value /= 16;
  const Batch batch{.samples = 3, .tokens = some_tokens(24, 1), .targets = some_tokens(24, 2)};
  std::vector<float> calm(hosted.tuning.values.size());
  auto troubled = calm;
  must(hosted.model.score(batch, calm, {}));
  hosted.spoil(1, [&](Result<Bytes> answer) { return hosted.spoilt == 1 ? answer : with_nan(std::move(answer)); });
  must(hosted.model.score(batch, troubled, {}));
  EXPECT_EQ(hosted.spoilt, 2);
  EXPECT_GT(std::ranges::max(calm), 0.1);
  EXPECT_THAT(troubled, near(calm));
}

TEST(Pipeline, ABatchOfSeveralCallsHasTheLossOfOneMachine) {
  HostedModel hosted(Family::llama, {{0, 2}, {2, 4}});
  Batch batch{.samples = 40, .tokens = some_tokens(2560, 1), .targets = some_tokens(2560, 2)};
  batch.targets[7] = no_target;
  const auto split = must(hosted.model.score(batch, {}, {}));
  EXPECT_EQ(split.tokens, 2559);
  EXPECT_NEAR(split.loss(), must(hosted.whole().evaluate(batch)).loss(), 1e-5);
}

TEST(Pipeline, AForgottenSequenceIsReplayedAtOnceButNotForEver) {
  HostedModel hosted(Family::gpt2, {{0, 4}});
  const auto tokens = some_tokens(1100, 1);
  const auto first = [&](std::size_t count) { return std::span(tokens).first(count); };
  must(hosted.model.next_logits(first(5), {}));
  const auto forget = fail(Cause::missing, "it no longer has that sequence");
  hosted.spoil(1, [&](Result<Bytes> answer) { return hosted.spoilt == 1 ? forget : std::move(answer); });
  EXPECT_THAT(must(hosted.model.next_logits(first(6), {})), near(must(hosted.whole().next_logits(first(6)))));
  hosted.spoil(1, [&](Result<Bytes> answer) { return hosted.spoilt % 2 == 1 ? forget : std::move(answer); });
  EXPECT_THAT(error_of(hosted.model.next_logits(first(1100), {})), HasSubstr("have failed 12 times"));
}

TEST(Pipeline, WithoutASoundHostForABlockItSaysWhich) {
  HostedModel hosted(Family::gpt2, {{0, 2}, {2, 4}});
  hosted.spoil(2, cut_short);
  EXPECT_THAT(error_of(hosted.model.next_logits(some_tokens(3, 1), {})), HasSubstr("no host has served block 2"));
}

}  // namespace
}  // namespace potluck::pipeline_test
