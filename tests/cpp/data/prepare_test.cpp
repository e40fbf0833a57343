#include <set>
#include <thread>

#include "base/files.h"
#include "data/holdout.h"
#include "kitchen.h"

namespace potluck::prepare_test {
namespace {

constexpr std::string_view one_file = "train = ['a.txt']\n";
constexpr std::string_view albert = "[model]\nfamily = 'albert'\nlayers = 1\nwidth = 8\nheads = 1\ncontext = 16\n";
constexpr std::string_view chat = R"({"messages":[{"role":"user","content":"a"},{"role":"assistant","content":"b"}]})";

std::string shard_text(const Served& served, const Shard& shard) {
  const auto bytes = must(served.blobs->get(shard.hash, shard.bytes));
  return served.tokenizer().decode(Tokens(bytes.begin() + 8, bytes.end()));
}

fs::path work_folder(const Kitchen& kitchen) {
  auto found = list_folder(kitchen.options.cache / "prepared");
  std::erase_if(found, [](const auto& path) { return !fs::is_directory(path); });
  EXPECT_EQ(found.size(), 1);
  return found.at(0);
}

void spoil(const fs::path& file, std::size_t offset) {
  auto bytes = must(read_file(file, 1U << 30));
  bytes.at(offset) ^= 1;
  must(write_file(file, bytes, {.durable = false}));
}

TEST(Preparing, PlainFilesAreJoinedAndTheLastShareIsHeldOut) {
  const Kitchen kitchen;
  kitchen.write("a.txt", "\xEF\xBB\xBF" + std::string(29, 'a'));
  kitchen.write("b.txt", std::string(29, 'b') + "\r\n");
  kitchen.write("c.txt", std::string(40, 'c'));
  const auto served = must(kitchen.prepare("train = ['*.txt']\nholdout = 0.2"));
  EXPECT_EQ(shard_text(served, served.manifest.data.train.at(0)), format_text("{:a>29}\n{:b>29}\n{:c>20}", "", "", ""));
  EXPECT_EQ(shard_text(served, served.manifest.data.holdout.at(0)), std::string(20, 'c'));
  EXPECT_EQ(served.manifest.model.vocabulary, 4);
  EXPECT_EQ(fs::status(kitchen.options.cache / "prepared").permissions(), fs::perms::owner_all);

  const auto tested = must(kitchen.prepare("train = ['a.txt']\ntest = ['c.txt']"));
  EXPECT_EQ(shard_text(tested, tested.manifest.data.train.at(0)), std::string(29, 'a'));
  EXPECT_EQ(shard_text(tested, tested.manifest.data.holdout.at(0)), std::string(40, 'c'));
}

TEST(Preparing, RowsAreSeparatedByTheEndTokenHoweverTheyWereSaved) {
  const Kitchen kitchen;
  kitchen.write("a.jsonl", "{\"text\":\"the first row\"}\n{\"text\":\"and the second\"}\n");
  kitchen.write("a.csv", "id,text\r\n1,the first row\r\n2,and the second\r\n");
  const auto served = must(kitchen.prepare("train = ['a.jsonl']\nholdout = 0"));
  EXPECT_EQ(shard_text(served, served.manifest.data.train.at(0)), "the first row<|endoftext|>and the second");
  EXPECT_EQ(must(kitchen.prepare("train = ['a.csv']\ncolumn = 'text'\nholdout = 0")).hashes(), served.hashes());
  const auto masked = must(kitchen.prepare("train = ['a.jsonl']\nholdout = 0", albert));
  EXPECT_EQ(shard_text(masked, masked.manifest.data.train.at(0)), "the first row[SEP]and the second");
}

TEST(Preparing, BpeLearnsNothingFromHeldOutText) {
  const Kitchen kitchen;
  std::string text;
  for (int i = 0; i < 1000; ++i) text += i < 500 ? " public" : " zzzzzz";
  kitchen.write("a.txt", text);
  const auto tokenizer = must(kitchen.prepare("train = ['a.txt']\ntokenizer = 'bpe'\nholdout = 0.5")).tokenizer();
  EXPECT_EQ(must(tokenizer.encode(" public", "")).size(), 1);
  EXPECT_EQ(must(tokenizer.encode("zzzz", "")).size(), 4);
}

TEST(Preparing, WhatCannotWorkIsRefusedByName) {
  const Kitchen kitchen;
  kitchen.write("a.txt", counting_text(100));
  kitchen.write("blank.txt", " \n");
  kitchen.write("short.txt", "short");
  kitchen.write("chat.jsonl", format_text("{0}\n{0}\n", chat));
  kitchen.write("same.csv", "x,y\n1,a\n2,a\n3,a\n");
  kitchen.write("bytes/tokenizer.json", Tokenizer::of_bytes(Specials::none).json());
  const auto refuses = [&](std::string_view data, std::string_view words, std::string_view model = small_gpt2) {
    const auto refused = kitchen.prepare(data, model);
    EXPECT_THAT(error_of(refused), HasSubstr(words)) << data;
    EXPECT_TRUE(refused || refused.error().cause == Cause::input) << data;
  };
  refuses("train = ['absent.txt']", "does not exist");
  refuses("train = ['a.txt', 'blank.txt']", "blank.txt is empty");
  refuses("train = ['short.txt']", "too short: it gives 4 tokens to train on and 1 to hold out");
  refuses("train = ['a.txt']\ntest = ['short.txt']", "campaign.toml:8: the text is too short");
  refuses("train = ['a.txt', 'chat.jsonl']", "Use one kind or the other");
  refuses("train = ['a.txt']\ntest = ['chat.jsonl']", "must both have conversations");
  refuses("train = ['chat.jsonl']", "need the task `next_token`", albert);
  refuses("train = ['chat.jsonl']", "Add more that differ");
  refuses("train = ['a.txt']\nlabel = 'y'", "campaign.toml:8: `label` has no effect");
  refuses("train = ['a.txt']\ncolumn = 'y'", "column");
  refuses("train = ['a.txt']\nvocabulary = 500", "`vocabulary` has no effect");
  refuses("train = ['a.txt']\ntest = ['a.txt']\nholdout = 0.2", "`holdout` has no effect");
  refuses("train = ['a.txt']\ntokenizer = 'words'", "`words` does not exist");
  refuses("train = ['a.txt']\ntokenizer = 'bytes/tokenizer.json'", "has no mask_token", albert);
  refuses("train = ['same.csv']\nlabel = 'y'", "the same label", "[model]\nfamily = 'mlp'\n");
}

TEST(Preparing, ABaseModelKeepsItsTokenizer) {
  const Kitchen kitchen;
  kitchen.write("a.txt", counting_text(100));
  const Reading base{.tokenizer = must(Tokenizer::of_characters(
                         [](const auto& visit) { return visit("0123456789 \nx"); }, Specials::none))};
  kitchen.write("same.json", must(base.tokenizer).json());
  kitchen.write("other.json", Tokenizer::of_bytes(Specials::none).json());
  const auto prepare = [&](std::string_view more) {
    return kitchen.prepare(format_text("{}{}", one_file, more), small_gpt2, &base);
  };
  for (const auto* more : {"", "tokenizer = 'same.json'"}) EXPECT_EQ(must(prepare(more)).manifest.model.vocabulary, 13);
  for (const auto* other : {"other.json", "bytes", "bpe"}) {
    EXPECT_THAT(error_of(prepare(format_text("tokenizer = '{}'", other))),
                HasSubstr(format_text("`{}` does not match the model", other)));
  }
  kitchen.write("a.txt", std::string(1'500'000, '\n') + "1?");
  EXPECT_THAT(error_of(prepare("")), HasSubstr("a.txt:1500001:"));
}

TEST(Preparing, WorkThatWasStoppedOrSpoiltGivesTheSameResult) {
  Kitchen kitchen;
  kitchen.write("a.txt", counting_text(700'000));
  constexpr std::string_view data = "train = ['a.txt']\ntokenizer = 'bytes'";
  const auto straight = must(kitchen.prepare(data)).hashes();
  fs::remove_all(kitchen.options.cache);

  const std::stop_source stop;
  kitchen.options.stop = stop.get_token();
  kitchen.options.progress = [&](std::string_view stage, double share) {
    if (stage == "tokenizing" && share > 0.5) stop.request_stop();
  };
  EXPECT_EQ(kitchen.prepare(data).error().cause, Cause::cancelled);
  const auto folder = work_folder(kitchen);
  EXPECT_THAT(fs::file_size(folder / "train"), testing::AllOf(testing::Gt(2'000'000), testing::Lt(5'000'000)));

  std::set<std::string> stages;
  kitchen.options.stop = {};
  kitchen.options.progress = [&](std::string_view stage, double) { stages.emplace(stage); };
  const auto redone = [&] {
    stages.clear();
    const auto served = must(kitchen.prepare(data));
    EXPECT_EQ(served.hashes(), straight);
    for (const auto& hash : straight) must(served.blobs->get(hash, limits::shard_bytes));
    return stages;
  };
  EXPECT_FALSE(redone().contains("reading the text"));
  EXPECT_TRUE(redone().empty());
  spoil(folder / "shards", 1'000'000);
  EXPECT_FALSE(redone().contains("tokenizing"));
  spoil(folder / "survey", 10);
  spoil(folder / "train", 3'000'000);
  fs::resize_file(folder / "shards", 1000);
  EXPECT_TRUE(redone().contains("tokenizing"));

  stages.clear();
  EXPECT_NE(must(kitchen.prepare(std::string(data) + "\n[training]\nbatch = 24")).hashes(), straight);
  EXPECT_FALSE(stages.contains("tokenizing"));
}

TEST(Preparing, AChangedFileIsPreparedAgainAndOldPreparationsGo) {
  const Kitchen kitchen;
  const auto file = kitchen.write("a.txt", std::string(400, 'a'));
  const auto first = must(kitchen.prepare(one_file));
  const auto old = work_folder(kitchen);
  fs::last_write_time(old, fs::file_time_type::clock::now() - std::chrono::days(31));
  kitchen.write("a.txt", std::string(400, 'b'));
  fs::last_write_time(file, fs::last_write_time(file) + std::chrono::seconds(1));
  EXPECT_NE(must(kitchen.prepare(one_file)).hashes(), first.hashes());
  EXPECT_NE(work_folder(kitchen), old);
  EXPECT_EQ(shard_text(first, first.manifest.data.holdout.at(0)), std::string(40, 'a'));
}

TEST(Preparing, TwoAtOnceGetTheSame) {
  const Kitchen kitchen;
  kitchen.write("a.txt", counting_text(100'000));
  Result<Served> other;
  std::jthread thread([&] { other = kitchen.prepare(one_file); });
  const auto own = kitchen.prepare(one_file);
  thread.join();
  ASSERT_TRUE(own && other) << error_of(own) << error_of(other);
  EXPECT_EQ(own->hashes(), other->hashes());
}

TEST(Holdout, EachClassGivesItsShareFromAllOverAndKeepsOne) {
  const std::vector<std::uint64_t> sizes{1000, 1, 19, 0, 2};
  HeldRecords held(sizes, 0.1);
  const auto held_of = [&](std::size_t label, int members) {
    int count = 0;
    for (int i = 0; i < members; ++i) count += held.holds_next(label) ? 1 : 0;
    return count;
  };
  for (int tenth = 0; tenth < 10; ++tenth) EXPECT_EQ(held_of(0, 100), 10);
  EXPECT_EQ(held_of(1, 1), 0);
  EXPECT_EQ(held_of(2, 19), 2);
  held = HeldRecords(std::vector<std::uint64_t>{1, 2}, 0.1);
  EXPECT_EQ(held_of(1, 2), 1);
  held = HeldRecords(std::vector<std::uint64_t>{2}, 0.9);
  EXPECT_EQ(held_of(0, 2), 1);
}

}  // namespace
}  // namespace potluck::prepare_test
