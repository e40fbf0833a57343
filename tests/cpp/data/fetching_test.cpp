// How much of what volunteers fetch they read.
#include <ranges>
#include <set>

#include "base/shuffle.h"
#include "client/shard_shelf.h"
#include "data/walk.h"
#include "expect.h"
#include "hub/slots.h"

namespace potluck::fetching_test {
namespace {

constexpr std::uint64_t sample_bytes = 130;

// Only the sizes, as preparing would make them.
Manifest corpus_of(std::uint64_t samples, std::uint32_t batch, std::uint32_t steps) {
  Manifest manifest{.data = {.encoding = {.kind = DataKind::table}},
                    .training = {.batch = batch, .local_steps = steps}};
  manifest.data.visit = choose_visit(samples, samples * sample_bytes, manifest.samples_per_unit());
  const auto count = (samples + manifest.data.visit - 1) / manifest.data.visit;
  for (std::uint64_t i = 0; i < count; ++i) {
    const auto size = (samples + i) / count;
    manifest.data.train.push_back({.bytes = 8 + size * sample_bytes, .tokens = size});
  }
  return manifest;
}

std::vector<Pick> picks_of(const Manifest& manifest, std::uint64_t round, std::uint32_t slot) {
  const auto& recipe = manifest.training;
  return must(walk(manifest, {.round = {round}, .slot = slot, .steps = recipe.local_steps, .batch = recipe.batch}));
}

Worker worker(std::uint64_t number) { return {.key = {{static_cast<std::uint8_t>(number)}}}; }

// Bytes read over bytes fetched, by volunteers who ask in any order and keep only their last four units' shards.
double share_read(const Manifest& manifest, int volunteers, std::uint64_t rounds) {
  Slots slots(manifest.training.units_per_round, std::chrono::seconds(15),
              [](const VolunteerKey&) { return Rank::proven; });
  std::vector<int> order(std::from_range, std::views::iota(0, volunteers));
  std::map<Worker, std::vector<std::set<std::uint32_t>>> kept;
  std::set<std::pair<std::uint32_t, std::uint32_t>> read;
  std::uint64_t fetched = 0;
  const auto work = [&](const Worker& who, std::uint64_t round, std::uint32_t slot) {
    std::set<std::uint32_t> shards;
    for (const auto& pick : picks_of(manifest, round, slot)) {
      shards.insert(pick.shard);
      read.emplace(pick.shard, pick.sample);
    }
    EXPECT_LE(shards.size(), shards_per_unit(manifest));
    for (const auto shard : shards) {
      const auto has = [&](const auto& unit) { return unit.contains(shard); };
      const auto recent = kept[who] | std::views::reverse | std::views::take(4);
      if (std::ranges::none_of(recent, has)) fetched += manifest.data.train[shard].bytes;
    }
    kept[who].push_back(shards);
    slots.fill(slot, who.key, {});
  };
  for (std::uint64_t round = 0; round < rounds; ++round, slots.open_round()) {
    shuffle(order, Random(round, Stream::faults));
    while (slots.unfilled() > 0) {
      std::map<Worker, std::uint32_t> leased;
      for (const auto each : order) {
        if (const auto slot = slots.take(worker(each), {})) leased[worker(each)] = *slot;
      }
      for (const auto& [who, slot] : leased) work(who, round, slot);
    }
  }
  return static_cast<double>(read.size() * sample_bytes) / static_cast<double>(fetched);
}

TEST(Fetching, AnyCrowdReadsAllThatItFetchesWhereAShardIsAUnit) {
  const auto manifest = corpus_of(3'900'001, 12, 50);
  for (const auto volunteers : {1, 3, 4, 50}) EXPECT_GT(share_read(manifest, volunteers, 10), 0.99) << volunteers;
}

TEST(Fetching, ALargeUnitReadsMostOfItsShardsEvenIfNoPartOfItIsWhole) {
  EXPECT_GT(share_read(corpus_of(60'000, 32, 50), 9, 3), 0.98);
  EXPECT_GT(share_read(corpus_of(60'000, 1009, 1), 9, 3), 0.75);
}

TEST(Fetching, VolunteersKeepTheirSlotsWhereAShardLastsForRounds) {
  const auto manifest = corpus_of(32'768ULL * 8 * 48, 12, 4);
  ASSERT_EQ(manifest.data.visit, 8 * 48);
  for (const auto volunteers : {1, 2, 4}) EXPECT_GT(share_read(manifest, volunteers, 16), 0.99) << volunteers;
  EXPECT_GT(share_read(manifest, 3, 16), 0.6);
}

TEST(Fetching, ShardsAreWithinTheLimitsAtAnySize) {
  Random random(1, Stream::faults);
  for (int trial = 0; trial < 300; ++trial) {
    const auto size = 1 + random.below(3ULL << random.below(21));
    const auto bytes = 4 * limits::MiB + random.below(256 * limits::GiB >> random.below(20));
    const auto samples = bytes / size + 1;
    const auto visit = choose_visit(samples, samples * size, 1 + random.below(1ULL << random.below(28)));
    EXPECT_LE((samples + visit - 1) / visit, 32'768);
    EXPECT_LT(visit * size, limits::shard_bytes);
  }
}

TEST(Fetching, TheShelfDropsWhatWasUsedLongestAgoAlsoAfterARestart) {
  const Scratch scratch;
  std::optional<ShardShelf> shelf(std::in_place, scratch.path(), 30);
  const auto use = [&](int number) {
    const BlobHash hash{{static_cast<std::uint8_t>(number)}};
    ASSERT_TRUE(shelf && shelf->make_room(hash, 10));
    if (!path_exists(scratch.path() / hash.hex())) scratch.write(hash.hex(), "ten bytes.");
  };
  const auto kept = [&] {
    std::string digits;
    for (const auto& path : list_folder(scratch.path())) digits += path.filename().string().at(1);
    return digits;
  };
  for (const auto number : {1, 2, 3, 1, 4}) use(number);
  EXPECT_EQ(kept(), "134");
  EXPECT_FALSE(shelf->make_room({{5}}, 31));
  EXPECT_EQ(kept(), "134");
  for (const auto& path : list_folder(scratch.path())) {
    fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(1));
  }
  use(3);
  shelf.emplace(scratch.path(), 15);
  EXPECT_EQ(kept(), "3");
}

}  // namespace
}  // namespace potluck::fetching_test
