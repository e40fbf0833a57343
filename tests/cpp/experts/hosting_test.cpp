#include "expect.h"
#include "experts/host_memory.h"
#include "experts/placing.h"
#include "experts/sequences.h"
#include "fixtures.h"
#include "mesh/allowance.h"

namespace potluck::hosting_test {
namespace {

VolunteerKey key_of(std::uint64_t who) { return {{static_cast<std::uint8_t>(who)}}; }

HostCard card_of(std::uint32_t first, std::uint32_t end) { return {.span = {first, end}}; }

Split small_split() {
  return must(Split::of(build_graph({.layers = 4, .width = 8, .context = 64, .heads = 2, .vocabulary = 5})));
}

TEST(Placing, NewcomersTakeTheScarcestBlocks) {
  EXPECT_EQ(scarcest_span({}, 12, 4), (BlockSpan{0, 4}));
  EXPECT_EQ(scarcest_span({{key_of(1), card_of(0, 4)}, {key_of(2), card_of(8, 12)}}, 12, 4), (BlockSpan{4, 8}));
  EXPECT_EQ(scarcest_span({{key_of(1), card_of(0, 12)}, {key_of(2), card_of(0, 11)}}, 12, 3), (BlockSpan{9, 12}));
}

TEST(Placing, OnlyASpareMovesToWhereAHostHasGone) {
  HostCards cards{{key_of(1), card_of(8, 12)}, {key_of(2), card_of(0, 4)}};
  EXPECT_FALSE(next_move(cards, 12)) << "two cannot hold it all";
  cards[key_of(3)] = card_of(0, 4);
  const auto move = must(next_move(cards, 12));
  EXPECT_EQ(move.host, key_of(2));
  EXPECT_EQ(move.span, (BlockSpan{4, 8}));
}

TEST(Placing, HostsThatCouldHoldEveryBlockComeToDoSoFromAnyStart) {
  for (std::uint64_t seed = 0; seed < 1000; ++seed) {
    Random random(seed, Stream::faults);
    const auto blocks = static_cast<std::uint32_t>(2 + random.below(30));
    HostCards cards;
    for (std::uint64_t held = 0, wanted = blocks + random.below(4); held < wanted;) {
      const auto count = static_cast<std::uint32_t>(1 + random.below(blocks / 2));
      const auto first = static_cast<std::uint32_t>(random.below(blocks - count + 1));
      cards[key_of(cards.size())] = card_of(first, first + count);
      held += count;
    }
    for (std::size_t moves = 0; const auto move = next_move(cards, blocks); ++moves) {
      ASSERT_LT(moves, 2 * cards.size()) << seed;
      ASSERT_EQ(move->span.count(), cards.at(move->host).span.count()) << seed;
      cards.at(move->host).span = move->span;
    }
    ASSERT_FALSE(first_gap(cards, blocks)) << seed;
  }
}

TEST(BlockCalls, WhatDoesNotFitIsRefusedWithItsCause) {
  const auto split = small_split();
  const auto verdict = [&](const BlockCall& call) { return error_of(check_call(split, {1, 3}, call)); };
  const auto linear = split.cuts({1, 2}).front() + 2;
  EXPECT_EQ(verdict({.span = {1, 3}, .samples = 16, .tokens = 64, .adapting = {4, 8, {linear}}}), "(no error)");
  for (const auto span : {BlockSpan{0, 2}, BlockSpan{2, 4}, BlockSpan{2, 2}, BlockSpan{2, 1}})
    EXPECT_EQ(verdict({.span = span}), "it has only blocks 1 to 2");
  EXPECT_EQ(verdict({.span = {1, 2}, .samples = 1 << 20, .tokens = 1 << 12}), "a call has at most 1024 tokens");
  EXPECT_EQ(verdict({.span = {1, 2}, .sequence = 0, .seen = 64}), "a sequence has at most 64 tokens");
  EXPECT_THAT(verdict({.span = {1, 2}, .seen = 1}), HasSubstr("only a sequence"));
  EXPECT_THAT(verdict({.span = {1, 2}, .backward = true, .sequence = 0}), HasSubstr("only a sequence"));
  for (const auto& adapting : {Adapting{0, 8, {linear}}, Adapting{4, 8, {linear, linear}}, Adapting{4, 8, {linear + 1}},
                               Adapting{4, 8, {UINT32_MAX}}, Adapting{4, -1, {linear}}})
    EXPECT_EQ(verdict({.span = {1, 2}, .adapting = adapting}), "the adapters do not fit block 1");
  EXPECT_THAT(verdict({.span = {1, 2}, .adapting = {1024, 8, {linear}}}), HasSubstr("adapters have at most"));
}

TEST(Sequences, AGreedyCallerLosesItsOwnAndTheRoomHolds) {
  const auto split = small_split();
  const auto room = 100 * kept_token_bytes(split);
  Sequences sequences(split, room);
  BlockTask task;
  must(sequences.advance(key_of(1), {.span = {0, 1}, .tokens = 10, .sequence = 0}, task));
  for (std::uint64_t number = 0; number < 50; ++number) {
    must(sequences.advance(key_of(2), {.span = {0, 1}, .tokens = 30, .sequence = number}, task));
    ASSERT_LE(sequences.bytes(), room);
  }
  EXPECT_EQ(task.ended.size(), 47);
  must(sequences.advance(key_of(1), {.span = {0, 1}, .sequence = 0, .seen = 10}, task));
  EXPECT_EQ(error_of(sequences.advance(key_of(2), {.span = {0, 1}, .sequence = 0, .seen = 30}, task)),
            "it no longer has that sequence");
  EXPECT_FALSE(sequences.advance(key_of(3), {.span = {0, 1}, .sequence = 0, .seen = 11}, task)) << "it is another's";
}

TEST(HostMemory, AHostTakesAsManyBlocksAsFit) {
  const auto split = small_split();
  EXPECT_EQ(must(capacity_within(split, HostMemory::of(split, 3).total() - 1)), 2);
  EXPECT_EQ(must(capacity_within(split, UINT64_MAX)), 4);
  EXPECT_THAT(error_of(capacity_within(split, 1000)), HasSubstr("Raise --memory"));
}

TEST(Allowance, NoKeyGetsMoreThanHalfAndBytesComeBack) {
  Allowance allowance(100);
  const auto take = [&](int who, std::uint64_t bytes) { return allowance.take(key_of(who), bytes, Duration(0), {}); };
  auto first = take(1, 50);
  EXPECT_FALSE(take(1, 1));
  const auto second = take(2, 50);
  EXPECT_TRUE(first && second);
  EXPECT_FALSE(take(3, 1));
  first.reset();
  EXPECT_TRUE(take(3, 50));
}

}  // namespace
}  // namespace potluck::hosting_test
