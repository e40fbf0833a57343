#include "base/bulk.h"

#include "fixtures.h"
#include "ledger/ledger_db.h"
#include "update/stepper.h"

namespace potluck::bulk_test {
namespace {

std::uint64_t mapped_kilobytes() {
  std::ifstream status("/proc/self/status");
  std::uint64_t sum = 0;
  for (std::string word; status >> word;) {
    if (std::uint64_t count = 0; (word == "RssFile:" || word == "RssShmem:") && status >> count) sum += count;
  }
  return sum;
}

TEST(Bulk, WhatIsLetGoKeepsItsContentAndTakesNoMemory) {
  const Scratch scratch;
  const auto bulk = must(Bulk::zeros(2 * Bulk::small_bytes, scratch.path()));
  const auto before = mapped_kilobytes();
  each_stretch(bulk.bytes(),
               [](std::span<std::uint8_t> stretch, std::size_t) { std::memset(stretch.data(), 7, stretch.size()); });
  EXPECT_EQ(hash_of(bulk.bytes()), hash_of(Bytes(bulk.size(), 7)));
  EXPECT_LT(mapped_kilobytes(), before + 8192);
  EXPECT_THAT(list_folder(scratch.path()), testing::IsEmpty());
}

TEST(Bulk, LettingGoOfOrdinaryMemoryChangesNothing) {
  const Scratch scratch;
  const auto mapped = must(Bulk::set_aside(Bytes(100, 1), scratch.path()));
  const Bytes plain(8 << 20, 9);
  let_go(plain);
  EXPECT_EQ(plain, Bytes(8 << 20, 9));
}

TEST(Bulk, AGrowingOneCanBeCutBackInAFileAsInMemory) {
  const Scratch scratch;
  for (const auto& folder : {scratch.path(), fs::path()}) {
    GrowingBulk growing(folder);
    must(growing.write(0, Bytes{1, 2, 3}));
    EXPECT_EQ(must(growing.view()).size(), 3);
    must(growing.write(1, Bytes{8}));
    EXPECT_EQ(copy_of(must(growing.take()).bytes()), (Bytes{1, 8}));
  }
  EXPECT_THAT(list_folder(scratch.path()), testing::IsEmpty());
}

TEST(Stepper, ArraysInFilesGiveTheStepsThatMemoryGives) {
  const Scratch scratch;
  for (const auto rule : {Rule::local, Rule::sync}) {
    auto manifest = tiny_manifest(10, 1);
    manifest.model.vocabulary = 1'048'576;
    manifest.training.rule = rule;
    manifest.training.optimizer.kind = OptimizerKind::lamb;
    const auto campaign = must(Campaign::from(manifest));
    ASSERT_GT(sizeof(float) * campaign.graph.size(), Bulk::small_bytes);
    Stepper in_memory(campaign, 1);
    auto in_files = must(Stepper::create(campaign, 2, scratch.path()));
    const auto values = random_values(slice_values + 100, 1);
    const auto make = [&](std::size_t index, std::span<float> into) {
      std::memcpy(into.data(), &values[index], into.size_bytes());
    };
    auto merge = in_memory.new_merge();
    merge.add({}, must(in_memory.uploads().encode_slices({}, make, {})).bytes, 1);
    for (const std::uint64_t round : {0, 1}) {
      EXPECT_EQ(must(in_files.step({round}, merge)).weights, must(in_memory.step({round}, merge)).weights);
    }
    EXPECT_EQ(hash_of(bytes_of(in_files.state())), hash_of(bytes_of(in_memory.state())));
  }
}

std::uint64_t format_of(const fs::path& path) {
  std::uint64_t format = 0;
  must(must(Database::open(path, Database::Mode::read)).run("PRAGMA user_version", {}, [&](const Row& row) {
    format = row.number(0);
  }));
  return format;
}

TEST(Migration, ALedgerOfTheFirstFormatOpensWhole) {
  const Scratch scratch;
  const auto path = scratch.path() / "ledger.db";
  must(must(LedgerDb::open(path, Database::Mode::create)).append({.tokens = 7}, "{}"));
  must(must(Database::open(path, Database::Mode::write))
           .run_script("DROP INDEX blobs_by_need; DROP INDEX passing_blobs; PRAGMA user_version = 1"));
  EXPECT_EQ(must(must(LedgerDb::open(path, Database::Mode::read)).details({})), "{}");
  EXPECT_EQ(format_of(path), 1);
  EXPECT_EQ(must(must(LedgerDb::open(path, Database::Mode::write)).entries({}, 9)).at(0).tokens, 7);
  EXPECT_EQ(format_of(path), 2);
}

TEST(Migration, AStepThatFailsChangesNothingAndALaterFormatIsRefused) {
  const Scratch scratch;
  const auto path = scratch.path() / "any.db";
  const char* first = "CREATE TABLE kept (value); INSERT INTO kept VALUES (5);";
  EXPECT_THAT(error_of(Database::open_format(path, std::array{first, "DROP TABLE kept; DROP TABLE absent;"})),
              HasSubstr("absent"));
  EXPECT_EQ(format_of(path), 1);
  std::uint64_t value = 0;
  auto database = must(Database::open_format(path, std::array{first, "UPDATE kept SET value = value + 1;"}));
  must(database.run("SELECT value FROM kept", {}, [&](const Row& row) { value = row.number(0); }));
  EXPECT_EQ(value, 6);
  EXPECT_THAT(error_of(Database::open_format(path, std::array{first})), HasSubstr("Install a newer one"));
}

}  // namespace
}  // namespace potluck::bulk_test
