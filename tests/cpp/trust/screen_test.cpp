#include "trust/screen.h"

#include "fixtures.h"
#include "update/merge.h"
#include "update/robust.h"

namespace potluck::screen_test {
namespace {

Profile profile_of(const Graph& graph, std::span<const float> values) {
  Profiler profiler(graph);
  for (const auto& slice : slices_of(graph)) profiler.add(slice, slice.of(values));
  return profiler.finish();
}

using Values = std::vector<float>;

class Screening : public testing::Test {
 protected:
  // A direction that all share, under noise of twice its size.
  Values honest(std::uint64_t seed, float factor = 1) const {
    auto values = random_values(size_, 0);
    const auto noise = random_values(size_, seed + 1);
    for (std::size_t i = 0; i < size_; ++i) values[i] = factor * (values[i] + 1.2F * noise[i]);
    return values;
  }

  // Five honest contributions, and then these.
  std::vector<Screened> judge(std::vector<Values> others) {
    for (int i = 0; i < 5; ++i) others.insert(others.begin(), honest(++seed_));
    std::deque<Submission> submissions;
    std::vector<Screen::Item> items;
    for (const auto& values : others) {
      const Contribution contribution{.lease = {.unit = {.steps = 1, .batch = 1}}};
      submissions.push_back(
          {.contribution = contribution, .profile = profile_of(campaign.graph, values), .arrival = items.size()});
      items.push_back({&submissions.back()});
    }
    auto verdicts = Screen(campaign).judge(items, memory);
    for (const auto& verdict : std::span(verdicts).first(5)) {
      EXPECT_TRUE(verdict.suspicion == Suspicion::none && !verdict.clip && !verdict.withheld);
    }
    return {verdicts.begin() + 5, verdicts.end()};
  }

  Campaign campaign = must(Campaign::from(tiny_manifest(1, 8)));
  Screen::Memory memory;

 private:
  std::size_t size_ = campaign.graph.size();
  std::uint64_t seed_ = 100;
};

TEST_F(Screening, HugeValuesAreClippedToAFewTimesTheCrowdsAndZerosAreSuspect) {
  auto huge = honest(1, 1000);
  const auto verdicts = judge({huge, honest(2, 1000), honest(3, 0)});
  EXPECT_EQ(verdicts[2].suspicion, Suspicion::size);
  for (auto& value : huge) value /= 8;  // into the range of a payload
  const PayloadFormat format(campaign.graph, CodecSpec());
  Merge merge(campaign.graph, format);
  merge.add({}, must(format.encode({}, huge)).bytes, 1, false,
            clip_factors(profile_of(campaign.graph, huge), memory.usual.norms, must(verdicts[0].clip)));
  const auto mean = merge.mean();
  for (std::size_t i = 0; i < format.slices().size(); ++i) mean.fill(i, format.slices()[i].of(std::span(huge)));
  const auto usual = profile_of(campaign.graph, honest(4)).norms;
  const auto clipped = profile_of(campaign.graph, huge).norms;
  for (std::size_t i = 0; i < usual.size(); ++i) EXPECT_NEAR(clipped[i], 3 * memory.usual.norms[i], 1e-3);
  // Small tensors get more room, as their norms vary more.
  EXPECT_LT(std::ranges::max(clipped), 6 * std::ranges::max(usual));
}

TEST_F(Screening, AMajorityCannotRaiseTheUsualNormAtOnce) {
  judge({});
  const auto before = memory.usual.norms;
  std::vector<Values> majority(9);
  for (std::uint64_t i = 0; i < majority.size(); ++i) majority[i] = honest(i, 1000);
  EXPECT_TRUE(judge(majority)[0].clip);
  EXPECT_LE(memory.usual.norms[0], 4 * before[0]);
}

TEST_F(Screening, ACopyIsWithheldAndItsOriginalIsNot) {
  const auto verdicts = judge({honest(1), honest(1, 0.7F)});
  EXPECT_FALSE(verdicts[0].withheld);
  EXPECT_TRUE(verdicts[1].withheld);
  EXPECT_EQ(judge({honest(1)})[0].suspicion, Suspicion::copy);
}

TEST_F(Screening, TheOppositeDirectionIsWithheld) {
  judge({honest(1), honest(2)});
  const auto verdict = judge({honest(3, -1), honest(4)})[0];
  EXPECT_EQ(verdict.suspicion, Suspicion::direction);
  EXPECT_TRUE(verdict.withheld);
}

TEST_F(Screening, AnUnusualShareAmongTheTensorsIsSuspectAndAnUnusualSizeIsNot) {
  for (int round = 0; round < 5; ++round) judge({});
  auto lopsided = honest(1);
  for (auto& value : std::span(lopsided).first(lopsided.size() / 2)) value *= 0.2F;
  const auto verdicts = judge({lopsided, honest(2, 0.2F)});
  EXPECT_EQ(verdicts[0].suspicion, Suspicion::shape);
  EXPECT_FALSE(verdicts[0].withheld || verdicts[0].clip);
  EXPECT_EQ(verdicts[1].suspicion, Suspicion::none);
}

TEST(RobustMerge, ThreeOfEightCannotCarryItFarFromTheOthers) {
  std::vector<Values> all{{1, 2},      {1.1F, 2.1F}, {900, -900}, {0.9F, 1.9F},
                          {900, -900}, {1, 2.2F},    {1.2F, 2},   {800, -900}};
  for (const auto rule : {MergeRule::trimmed_mean, MergeRule::median, MergeRule::centred_clipping, MergeRule::krum}) {
    // Each value is a slice of its own.
    const auto fill = robust_merge(rule, 2, [&](std::size_t index) {
      std::vector<Values> slice;
      slice.reserve(all.size());
      for (const auto& each : all) slice.push_back({each[index]});
      return slice;
    });
    Values merged(2);
    for (const std::size_t index : {0, 1}) fill(index, std::span(merged).subspan(index, 1));
    EXPECT_NEAR(merged[0], 1, 0.5) << name_of(rule);
    EXPECT_NEAR(merged[1], 2, 0.5) << name_of(rule);
  }
}

}  // namespace
}  // namespace potluck::screen_test
