#include "hub/budget.h"

#include <set>

#include "base/free_memory.h"
#include "fixtures.h"
#include "hub/forecast.h"
#include "spec/training_keys.h"
#include "unit/fit_budgets.h"

namespace potluck::budget_test {
namespace {

using namespace std::chrono_literals;

constexpr const char* medium = "preset = 'medium'";

Result<CampaignFile> file_of(const std::string& training, const std::string& model = "") {
  return parse_campaign_file(format_text("[data]\ntrain = 'a.txt'\n[model]\n{}\n[training]\n{}", model, training),
                             "c.toml");
}

Result<Campaign> fitted(const std::string& training, const std::string& model = "") {
  const auto file = TRY(file_of(training, model));
  const TokenizerSpec tokenizer{.kind = "bpe", .vocabulary = model == medium ? 50'257U : 65U};
  const DataSpec data{.encoding = {.tokenizer = tokenizer}, .train = {{.bytes = 2'000'008, .tokens = 1'000'000}}};
  return Campaign::from(TRY(fit_budgets(file, TRY(file.to_manifest(data)))));
}

Recipe recipe_of(const std::string& training) { return must(fitted(training)).manifest.training; }

TEST(Quantities, AreReadAsPeopleWriteThem) {
  for (const char* text : {"0.2 Mbit/s", "0.2Mbps", "0.2 mbps", " 200 kbit / s ", "200 kb/s", "0.2 Mb/s", "25 kB/s",
                           "25 KBps", "2e5 bits per second", "0.2 MBIT/S", "90 MB an hour", "2.16 gb/day"}) {
    EXPECT_EQ(must(file_of(format_text("uplink = '{}'", text))).training.uplink, 200'000) << text;
  }
  EXPECT_EQ(must(file_of("downlink = '1 KiB/s'")).training.downlink, 8192);
  for (const char* text : {"0.62 TB/month", "620 GB", "620gb", "20 GB/day", "620 GB a month", "4.96 Tbit/mo"}) {
    EXPECT_EQ(must(file_of(format_text("hub_traffic = '{}'", text))).training.hub_traffic, 620'000'000'000) << text;
  }
}

TEST(Quantities, AnyDoubtIsAnError) {
  for (const char* text : {"200000", "0.2", "true", "''", "'0.2'", "'0.2 Mbit'", "'0,2 Mbit/s'", "'-1 Mbit/s'",
                           "'0 Mbit/s'", "'nan Mbit/s'", "'inf bit/s'", "'1e999 bit/s'", "'Mbit/s'", "'1 Mbit/s up'"}) {
    EXPECT_THAT(error_of(file_of(format_text("uplink = {}", text))),
                HasSubstr("c.toml:6: `uplink` must be a rate with its unit, in quotes, such as \"0.2 Mbit/s\""));
  }
  for (const char* line : {"uplink = '2 mb/s'", "uplink = '2 MBPS'", "hub_traffic = '1 Tb/month'"}) {
    EXPECT_THAT(error_of(file_of(line)), HasSubstr("clearly in bits or in bytes"));
  }
  for (const char* line : {"uplink = '0.1 bit/s'", "uplink = '1e308 PB/s'", "hub_traffic = '10 PB'"}) {
    EXPECT_THAT(error_of(file_of(line)), HasSubstr("must be from 1 "));
  }
}

TEST(TrainingKeys, OneWithNoEffectIsRefused) {
  for (const char* keys :
       {"round_seconds = 5\npace = 'fixed'", "round_seconds = 5\nrule = 'sync'", "overlap = 'never'\npace = 'fixed'",
        "outer_rate = 1\nupload = 'dgc'", "upload_keep = 9\ntraffic = 'full'", "upload_bits = 2", "download_bits = 2",
        "rank = 2", "codec_warmup = 2", "memory_decay = 0.9", "frozen_by = 'unit'"}) {
    EXPECT_THAT(error_of(file_of(keys)), HasSubstr("c.toml:6: this key has no effect")) << keys;
  }
}

TEST(TrainingKeys, SomeChooseTheDefaultsOfOthers) {
  EXPECT_EQ(recipe_of("upload = 'dgc'").rule, Rule::sync);
  EXPECT_EQ(recipe_of("upload = 'dgc'").optimizer.kind, OptimizerKind::sgd);
  EXPECT_EQ(recipe_of("upload = 'powersgd'\nrule = 'local'").rule, Rule::local);
  const auto named = recipe_of("upload = 'demo'\noptimizer = 'lamb'").optimizer;
  EXPECT_EQ(named.kind, OptimizerKind::lamb);
  EXPECT_EQ(named.learning_rate, preset_recipe(Rule::sync, Traffic::low, OptimizerKind::lamb).optimizer.learning_rate);
  EXPECT_EQ(recipe_of("traffic = 'minimal'\nupload_keep = 300").download_keep, 600);
  EXPECT_EQ(recipe_of("traffic = 'minimal'\nupload_keep = 3000").download_keep, 4096);
  EXPECT_EQ(must(file_of("traffic = 'minimal'")).policy.lease_seconds, frugal_lease_seconds);
  EXPECT_EQ(must(file_of("traffic = 'minimal'\n[policy]\nlease_seconds = 7")).policy.lease_seconds, 7);
}

TEST(FitBudgets, Gpt2MediumGetsTheRichestSubsetThatFitsAThinLink) {
  const auto campaign =
      must(fitted("traffic = 'minimal'\nround_seconds = 300\nuplink = '0.2 Mbit/s'\ndownlink = '2 Mbit/s'", medium));
  auto recipe = campaign.manifest.training;
  EXPECT_EQ(campaign.graph.size(), 354'823'168);
  EXPECT_EQ(recipe.download_keep, 2 * recipe.upload_keep);
  EXPECT_LE(TrafficModel(campaign).rates(300).up, 0.2e6);
  EXPECT_LE(TrafficModel(campaign).rates(300).down, 2e6);
  EXPECT_LE(Budget(campaign, {}).shortest_round(100), 300s);
  ++recipe.upload_keep;
  EXPECT_GT(TrafficModel(campaign.graph, recipe, campaign.manifest.policy).rates(300).up, 0.2e6);
}

TEST(FitBudgets, EverTighterBudgetsAreMetByLeanerCodecsUnderTheOwnersKeys) {
  for (const std::string key : {"uplink", "downlink"}) {
    std::set<std::pair<CodecKind, std::uint32_t>> seen;
    for (int rate = 100'000;; rate = rate * 4 / 5) {
      const auto campaign = fitted(format_text("round_seconds = 60\nlearning_rate = 0.5\n{} = '{} bit/s'", key, rate));
      if (!campaign) {
        EXPECT_THAT(error_of(campaign),
                    HasSubstr(format_text("even at the leanest codec, `{}` would have to be", key)));
        break;
      }
      const auto& recipe = campaign->manifest.training;
      const auto rates = TrafficModel(*campaign).rates(60);
      const auto used = key == "uplink" ? rates.up : rates.down;
      EXPECT_LE(used, rate);
      EXPECT_EQ(recipe.local_steps, Recipe().local_steps);
      EXPECT_EQ(recipe.optimizer.learning_rate, 0.5);
      seen.emplace(recipe.upload, recipe.download_bits);
    }
    EXPECT_TRUE(seen.contains({CodecKind::ternary, 4}) && seen.contains({CodecKind::subset, 4}));
    EXPECT_EQ(seen.size() > 2, key == "downlink");
  }
}

TEST(FitBudgets, ARefusalNamesARateAndARoundThatWouldDo) {
  const auto with = [](const std::string& rate, const std::string& seconds) {
    return fitted(format_text("traffic = 'low'\nuplink = '{}'\nround_seconds = {}", rate, seconds));
  };
  const auto message = error_of(with("20 kbit/s", "10"));
  const auto between = [&](std::string_view from, std::string_view to) {
    const auto start = message.find(from) + from.size();
    return message.substr(start, message.find(to, start) - start);
  };
  ASSERT_THAT(message, HasSubstr("c.toml:7: with rounds of 10 s, and this codec, `uplink` would have to be"));
  EXPECT_EQ(error_of(with(between("to be ", ". Raise"), "10")), "(no error)");
  EXPECT_EQ(error_of(with("20 kbit/s", between("round_seconds = ", ","))), "(no error)");
  EXPECT_THAT(error_of(fitted("hub_traffic = '1 MB'")), HasSubstr("`hub_traffic` would have to be"));
}

TEST(FitBudgets, WithoutALengthRoundsGrowToTenMinutesBeforeTheCodecChanges) {
  EXPECT_EQ(recipe_of("uplink = '5 kbit/s'").upload, CodecKind::ternary);
  const auto thin = must(fitted("uplink = '400 bit/s'"));
  EXPECT_EQ(thin.manifest.training.upload, CodecKind::subset);
  EXPECT_LE(Budget(thin, {}).shortest_round(4), 600s);
  const auto chosen = must(fitted("uplink = '400 bit/s'\ntraffic = 'low'"));
  EXPECT_EQ(chosen.manifest.training.upload, CodecKind::ternary);
  EXPECT_GT(Budget(chosen, {}).between_units(), 600s);
}

TEST(Budget, WithoutOneNothingWaits) {
  const auto campaign = must(fitted(""));
  Budget budget(campaign, {});
  budget.count(1ULL << 60, {});
  EXPECT_FALSE(budget.spent());
  EXPECT_EQ(budget.shortest_round(1000) + budget.between_units(), 0s);
}

TEST(Budget, NoMonthIsOverItHoweverGreedyTheCrowd) {
  constexpr std::uint64_t monthly = 100'000'000'000;
  constexpr int hours = 31 * 24;
  const auto campaign = must(fitted("hub_traffic = '100 GB'"));
  Budget budget(campaign, {});
  Random random(1, Stream::faults);
  std::vector<std::uint64_t> used{0};
  for (int hour = 1; hour < 8 * hours; ++hour) {
    const Time now{hour * 1h};
    const bool idle = hour / hours % 3 == 1;
    auto bytes = used.back();
    for (budget.count(bytes, now); !idle && !budget.spent(); budget.count(bytes, now))
      bytes += random.below(monthly / 50);
    used.push_back(bytes);
    EXPECT_LE(bytes - used[std::max(hour - hours, 0)], monthly);
  }
  EXPECT_GT(used[hours], 0.9 * monthly);
}

TEST(Budget, RoundsAtItsPaceLeaveRoomForNewcomers) {
  const auto campaign = must(fitted("hub_traffic = '100 GB'"));
  for (const std::size_t crowd : {1, 4, 30}) {
    Budget budget(campaign, {});
    const auto monthly = TrafficModel(campaign).hub_bytes_a_month(seconds_of(budget.shortest_round(crowd)), crowd);
    EXPECT_NEAR(monthly, 75e9, 0.1e9);
    budget.restore(0);
    EXPECT_TRUE(budget.spent());
    budget.count(static_cast<std::uint64_t>(monthly / 31), Time(24h));
    EXPECT_FALSE(budget.spent());
  }
  EXPECT_EQ(Budget(campaign, {}).shortest_round(1'000'000), 24h);
}

TEST(Forecast, ABudgetLengthensRoundsAndJoiningAllowsForNewSteps) {
  const auto campaign = must(fitted("hub_traffic = '1 TB'\ntraffic = 'minimal'"));
  const auto few = forecast_of(campaign, 1);
  const auto many = forecast_of(campaign, 100);
  EXPECT_EQ(few.held_by, "");
  EXPECT_EQ(many.held_by, "hub_traffic");
  EXPECT_NEAR(100 * (many.volunteer.up + many.volunteer.down) / 8 * month_seconds, 750e9, 1e8);
  EXPECT_LT(many.rounds, few.rounds);
  const auto down = few.volunteer.down;
  EXPECT_NEAR(must(joining_of(campaign, few, 2 * down).seconds), 2 * must(joining_of(campaign, few, 3 * down).seconds),
              1e-3);
  EXPECT_FALSE(joining_of(campaign, few, down).seconds);
}

TEST(FreeMemory, IsTheLeastThatTheMachineAndEachGroupAboveHaveLeft) {
  const Scratch root;
  root.write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:  8000 kB\nHugePages_Total: 0\n");
  root.write("proc/self/cgroup", "4:memory:/old\n0::/a/b\n");
  root.write("sys/fs/cgroup/a/b/memory.max", "max\n");
  EXPECT_EQ(free_memory_bytes(root.path()), 8000 * 1024);
  root.write("sys/fs/cgroup/a/memory.max", "5000\n");
  root.write("sys/fs/cgroup/a/memory.current", "4000\n");
  root.write("sys/fs/cgroup/a/memory.stat", "anon 1000\ninactive_file 2000\nactive_file 500\n");
  EXPECT_EQ(free_memory_bytes(root.path()), 3500);
  root.write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "3000\n");
  root.write("sys/fs/cgroup/memory/old/memory.usage_in_bytes", "3100\n");
  EXPECT_EQ(free_memory_bytes(root.path()), 0);
  root.write("sys/fs/cgroup/memory/old/memory.stat", "inactive_file 1\ntotal_inactive_file 300\n");
  EXPECT_EQ(free_memory_bytes(root.path()), 200);
}

}  // namespace
}  // namespace potluck::budget_test
