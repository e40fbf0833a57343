#include <ranges>
#include <set>

#include "data/batches.h"
#include "data/shards.h"
#include "kitchen.h"
#include "store/blob_store.h"

namespace potluck::samples_test {
namespace {

constexpr std::string_view mlp = "[model]\nfamily = 'mlp'\n";

std::span<const Token> row_of(const Tokens& values, const Batch& batch, std::size_t row) {
  const auto width = values.size() / batch.samples;
  return std::span(values).subspan(row * width, width);
}

std::string chat_line(std::string_view question, std::string_view answer) {
  return format_text(R"({{"messages":[{{"role":"user","content":"{}"}},{{"role":"assistant","content":"{}"}}]}})",
                     question, answer) +
         '\n';
}

std::vector<std::string> replies_in(const std::vector<Batch>& batches, const Tokenizer& tokenizer) {
  std::vector<std::string> replies;
  for (const auto& batch : batches) {
    for (std::size_t row = 0; row < batch.samples; ++row) {
      Tokens targets(std::from_range, row_of(batch.targets, batch, row));
      std::erase(targets, no_target);
      replies.push_back(tokenizer.decode(targets));
    }
  }
  return replies;
}

TEST(Samples, AShortTextGivesWindowsFromTheUnitsSeedAndIsScoredInTiles) {
  const Kitchen kitchen;
  const auto text = counting_text(5000);
  kitchen.write("a.txt", text);
  const auto served = must(kitchen.prepare("train = ['a.txt']\ntokenizer = 'bytes'\n[training]\nbatch = 3"));
  const auto tokenizer = served.tokenizer();
  const auto batch = served.batches(2, 1).at(5);
  const auto start = Random(served.unit(2, 1).seed, Stream::windows).at(5 * 3 + 2) % (36'000 - 16);
  EXPECT_EQ(tokenizer.decode(row_of(batch.tokens, batch, 2)), text.substr(start, 16));
  EXPECT_EQ(tokenizer.decode(row_of(batch.targets, batch, 2)), text.substr(start + 1, 16));

  std::string scored;
  for (const auto& each : served.held_out()) {
    EXPECT_LE(each.tokens.size(), 2048);
    scored += tokenizer.decode(each.targets);
  }
  EXPECT_EQ(scored, text.substr(36'001, 3984));
}

TEST(Samples, AnEpochOfALongTextHasEveryWindowAndEachUnitSpansTheText) {
  const Kitchen kitchen;
  constexpr std::size_t windows = 2100;
  kitchen.write("a.txt", counting_text(windows * 256 + 1).substr(0, windows * 2048 + 1));
  const auto served =
      must(kitchen.prepare("train = ['a.txt']\ntokenizer = 'bytes'\nholdout = 0\n[training]\nbatch = 5\nlocal_steps = "
                           "6\nunits_per_round = 7",
                           "[model]\nlayers = 1\nwidth = 8\nheads = 1\ncontext = 2048\n"));
  const auto tokenizer = served.tokenizer();
  std::set<std::size_t> seen;
  for (std::uint32_t unit = 0; unit < 70; ++unit) {
    std::set<std::size_t> tenths;
    for (const auto& batch : served.batches(unit / 7, unit % 7)) {
      for (std::size_t row = 0; row < batch.samples; ++row) {
        const auto first = std::stoul(tokenizer.decode(row_of(batch.tokens, batch, row).first(7)));
        ASSERT_EQ(std::stoul(tokenizer.decode(row_of(batch.targets, batch, row).last(9))), first + 255);
        seen.insert(first);
        tenths.insert(first / 256 * 10 / windows);
      }
    }
    EXPECT_EQ(tenths.size(), 10);
  }
  EXPECT_EQ(seen.size(), windows);
}

TEST(Samples, MaskedRowsAreConsecutiveTextWithFifteenPercentChosen) {
  const TokenizerSpec tokenizer{.vocabulary = 100'000, .mask = 0, .first = 1, .separator = 2};
  const Tokens text(std::from_range, std::views::iota(10, 110));
  Batch batch;
  std::array<int, 3> fates{};  // masked, replaced, left
  for (std::uint32_t i = 0; i < 1000; ++i) {
    Random random(1, Stream::masks, i);
    add_masked(batch, text, tokenizer, random);
    Tokens row(std::from_range, row_of(batch.tokens, batch, i));
    for (auto&& [token, target] : std::views::zip(row, row_of(batch.targets, batch, i))) {
      if (target == no_target) continue;
      ++fates.at(token == 0 ? 0 : 1 + static_cast<int>(token == target));
      token = target;
    }
    const auto first_size = std::ranges::count(row_of(batch.segments, batch, i), 0) - 2;
    auto expected = text;
    if (batch.labels.at(i) == 1) std::ranges::rotate(expected, expected.end() - first_size);
    expected.insert(expected.begin() + first_size, 2);
    expected.insert(expected.begin(), 1);
    expected.push_back(2);
    ASSERT_EQ(row, expected);
  }
  EXPECT_EQ(fates[0] + fates[1] + fates[2], 15'000);
  EXPECT_NEAR(fates[0], 12'000, 200);
  EXPECT_NEAR(fates[1], 1500, 150);
  EXPECT_LT(std::abs(std::ranges::count(batch.labels, 1) - 500), 60);
}

TEST(Samples, MasksFollowTheUnitAndHeldOutMasksAreFixed) {
  const Kitchen kitchen;
  kitchen.write("a.txt", counting_text(500));
  const auto prepare = [&](int seed) {
    return must(kitchen.prepare(format_text("train = ['a.txt']\n[training]\nseed = {}", seed),
                                "[model]\nfamily = 'albert'\ncontext = 23\n"));
  };
  const auto one = prepare(1);
  const auto other = prepare(2);
  EXPECT_EQ(one.batches(0, 0)[0].segments.size(), 23 * one.manifest.training.batch);
  EXPECT_EQ(one.batches(0, 0)[0].targets, one.batches(0, 0)[0].targets);
  EXPECT_NE(one.batches(0, 0)[0].targets, other.batches(0, 0)[0].targets);
  EXPECT_EQ(one.held_out().at(0).samples, 20);
  EXPECT_EQ(one.held_out()[0].tokens, other.held_out()[0].tokens);
}

TEST(Samples, ConversationsTeachOnlyRepliesAndEqualOnesStayOnOneSide) {
  const Kitchen kitchen;
  std::string lines;
  for (int i = 0; i < 200; ++i) lines += chat_line(std::string(1 + i % 100 / 10, 'q'), std::to_string(i % 100));
  kitchen.write("a.jsonl", lines);
  const auto served = must(kitchen.prepare("train = ['a.jsonl']\n[training]\nbatch = 2\nlocal_steps = 90",
                                           "[model]\nlayers = 1\nwidth = 8\nheads = 1\ncontext = 64\n"));
  const auto tokenizer = served.tokenizer();
  EXPECT_FALSE(tokenizer.chat_template().empty());
  const auto batches = served.batches(0, 0);
  for (const auto& batch : batches) {
    EXPECT_NE(std::max(row_of(batch.targets, batch, 0).back(), row_of(batch.targets, batch, 1).back()), no_target);
  }
  const std::multiset<std::string> trained(std::from_range, replies_in(batches, tokenizer));
  const std::multiset<std::string> held(std::from_range, replies_in(served.held_out(), tokenizer));
  EXPECT_EQ(held.size(), 20);
  for (int i = 0; i < 100; ++i) {
    const auto reply = format_text("{}<|im_end|>", i);
    EXPECT_THAT((std::array{trained.count(reply), held.count(reply)}), testing::UnorderedElementsAre(0, 2)) << reply;
  }
}

TEST(Samples, ALongConversationIsSplitSoThatEachReplyTokenCountsOnce) {
  Random random(1, Stream::faults);
  for (int trial = 0; trial < 2000; ++trial) {
    const auto context = static_cast<std::uint32_t>(2 + random.below(12));
    ChatTokens whole;
    Tokens wanted;
    bool reply = false;
    for (Token i = 0, size = static_cast<Token>(random.below(60)); i < size; ++i) {
      whole.tokens.push_back(i);
      whole.reply.push_back(reply);
      if (reply) wanted.push_back(i);
      reply = reply != (random.below(8) == 0);
    }
    ConversationFitter fitter(context);
    const auto parts = fitter.fit(whole);
    Tokens taught;
    for (const auto& part : parts) {
      const auto batch = conversation_batch(std::span(&part, 1));
      ASSERT_LE(batch.tokens.size(), context);
      ASSERT_NE(batch.targets.back(), no_target);
      for (const auto [place, target] : std::views::enumerate(batch.targets)) {
        if (target == no_target) continue;
        taught.push_back(target);
        ASSERT_GE(place + 1, std::min<Token>(target, static_cast<Token>(context / 2)));
      }
    }
    ASSERT_EQ(taught, wanted);
    ASSERT_EQ(fitter.warnings().empty(), !wanted.empty() && std::cmp_less_equal(wanted.back(), context));
  }
}

TEST(Samples, ASmallTableIsShuffledWithoutReplacementAndHeldOutByClass) {
  const Kitchen kitchen;
  std::string rows = "x,y\n";
  for (int i = 0; i < 200; ++i) rows += format_text("{}.5,{}\n", i, i < 180 ? "common" : "rare");
  kitchen.write("a.csv", rows);
  const auto served = must(kitchen.prepare(
      "train = ['a.csv']\nlabel = 'y'\n[training]\nbatch = 15\nlocal_steps = 2\nunits_per_round = 3", mlp));
  const auto held = served.held_out().at(0);
  EXPECT_EQ(held.samples, 20);
  EXPECT_EQ(std::ranges::count(held.labels, 1), 2);
  std::set<float> seen(std::from_range, held.values);
  for (std::uint32_t unit = 0; unit < 6; ++unit) {
    for (const auto& batch : served.batches(unit / 3, unit % 3)) seen.insert_range(batch.values);
  }
  EXPECT_EQ(seen.size(), 200);
  EXPECT_NE(served.batches(0, 0)[0].values, served.batches(2, 0)[0].values);
}

TEST(Samples, ImagesThatAreSortedByClassAreMixedInEveryUnit) {
  const Kitchen kitchen;
  std::string file;
  for (int i = 0; i < 2000; ++i) file += static_cast<char>(i / 200) + counting_text(384);
  kitchen.write("data_batch_1.bin", file);
  const auto served = must(kitchen.prepare("train = ['data_batch_1.bin']\n[training]\nbatch = 20\nlocal_steps = 1",
                                           "[model]\nfamily = 'resnet'\ndepth = 10\nwidth = 8\n"));
  EXPECT_EQ(served.manifest.data.train.size(), 90);
  EXPECT_EQ(served.manifest.data.augment, std::vector{Augment::shift});
  for (std::uint32_t round = 0; round < 10; ++round) {
    const auto batch = served.batches(round, 0).at(0);
    for (int label = 0; label < 10; ++label) EXPECT_EQ(std::ranges::count(batch.labels, label), 2);
    EXPECT_FALSE(std::ranges::is_sorted(batch.labels));
  }
  const auto held = served.held_out();
  EXPECT_EQ(held.at(0).samples + held.at(1).samples, 200);
  EXPECT_TRUE(std::equal(held[0].values.begin() + 3072, held[0].values.end(), held[0].values.begin())) << "augmented";
}

TEST(Samples, AShardFromAStrangerIsRefusedUnlessItFits) {
  const Kitchen kitchen;
  kitchen.write("a.txt", counting_text(40));
  kitchen.write("a.jsonl", chat_line("a", "b") + chat_line("c", "d") + chat_line("e", "f"));
  kitchen.write("a.csv", "x,y\n1.5,a\n2.5,b\n3.5,a\n4.5,b\n");
  for (const auto* name : {"a.txt", "a.jsonl", "a.csv"}) {
    const bool table = std::string_view(name) == "a.csv";
    auto served =
        must(kitchen.prepare(format_text("train = ['{}']\nholdout = 0\n[training]\nbatch = 4\nlocal_steps = 1", name),
                             table ? mlp : small_gpt2));
    auto& shard = served.manifest.data.train.at(0);
    const auto good = must(served.blobs->get(shard.hash, shard.bytes));
    const auto refused = [&](const Bytes& bytes) {
      MemoryBlobs blobs;
      shard.hash = must(blobs.put(bytes));
      shard.bytes = bytes.size();
      Sampler sampler(served.manifest);
      const auto batch = sampler.begin(blobs, served.unit(0, 0)).and_then([&] { return sampler.batch(0); });
      return !batch && batch.error().cause == Cause::failed;
    };
    EXPECT_FALSE(refused(good)) << name;
    std::size_t refusals = 0;
    for (std::size_t i = 0; i < good.size(); ++i) {
      EXPECT_TRUE(refused(Bytes(good.begin(), good.begin() + static_cast<std::ptrdiff_t>(i)))) << name << i;
      auto bytes = good;
      bytes[i] = 0xFF;
      refusals += refused(bytes) ? 1 : 0;
    }
    EXPECT_GT(refusals, table ? 8 + 8 : good.size() * 3 / 4) << name;
    ++shard.tokens;
    EXPECT_TRUE(refused(good)) << name;
  }
}

TEST(Samples, ANewTextThatIsShortOfAWindowGetsAShorterOne) {
  const Kitchen kitchen;
  const ModelSpec model{.context = 16, .vocabulary = 256};
  const Reading reading{.tokenizer = Tokenizer::of_bytes(Specials::none)};
  const auto targets = [&](std::string_view text) -> Result<std::string> {
    std::string scored;
    const DataFiles keys{.train = {kitchen.write("new.txt", text).string()}};
    TRY(each_file_batch(model, reading, keys, true, {}, [&](const Batch& batch, auto) {
      scored += must(reading.tokenizer).decode(batch.targets);
      return Result<>();
    }));
    return scored;
  };
  EXPECT_EQ(must(targets("abc")), "bc");
  EXPECT_EQ(must(targets(counting_text(3))), counting_text(3).substr(1, 16));
  EXPECT_THAT(error_of(targets("a")), HasSubstr("new.txt is too short: it has 1 token"));
}

}  // namespace
}  // namespace potluck::samples_test
