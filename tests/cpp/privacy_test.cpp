#include <cmath>
#include <numeric>

#include <deque>
#include "fixtures.h"
#include "privacy/accountant.h"
#include "privacy/masks.h"
#include "privacy/noisy_sum.h"
#include "privacy/shamir.h"
#include "volunteer/attendance.h"

namespace potluck::privacy_test {
namespace {

TEST(Shamir, AnyThresholdOfSharesGivesTheSecretAndFewerDoNot) {
  const auto secret = secret_scalar();
  const auto shares = split_secret(secret, 3, 5);
  for (unsigned chosen = 1; chosen < 32; ++chosen) {
    std::map<std::uint32_t, Scalar> some;
    for (std::uint32_t place = 0; place < 5; ++place) {
      if ((chosen >> place) % 2 == 1) some[place] = shares[place];
    }
    EXPECT_EQ(join_shares(some) == secret, some.size() >= 3) << chosen;
  }
}

// Five members with a threshold of three, who have all shared their secrets.
struct SecureSum : testing::Test {
  SecureSum() {
    for (std::uint8_t who = 0; who < 5; ++who) {
      messages.push_back(members.emplace_back(test_key(who), Scope(), id, 3).advert());
      adverts.push_back(must(open_advert(messages.back(), {}, id)));
    }
    for (auto& member : members) sent.push_back(must(member.share(messages)));
  }

  Result<std::vector<Mask>> masks_of(std::uint32_t place, const Places& sharers) {
    std::vector<ShareBox> boxes;
    for (const auto from : sharers) boxes.push_back(sent[from][place]);
    return members[place].find_masks(sharers, boxes);
  }

  GatheringId id{{7}};
  std::deque<Summand> members;
  std::vector<Signed> messages;
  std::vector<Advert> adverts;
  std::vector<std::vector<ShareBox>> sent;
};

TEST_F(SecureSum, MasksCancelThoughMembersDropOutInEachPhase) {
  const Places sharers{0, 1, 3, 4};
  const Places survivors{0, 3, 4};
  Tally sum;
  for (const auto place : survivors) {
    const auto term = with_masks(must(masks_of(place, sharers)), {.loss = place, .correct = 1, .count = 10});
    EXPECT_NE(term.count, 10);
    sum = {sum.loss + term.loss, sum.correct + term.correct, sum.count + term.count};
  }
  std::map<std::uint32_t, std::vector<Scalar>> revealed;
  for (const auto place : survivors) revealed[place] = must(members[place].reveal(survivors));
  const auto plain = with_masks(must(find_unmasking(adverts, sharers, survivors, revealed)), sum);
  EXPECT_EQ(std::tuple(plain.loss, plain.correct, plain.count), std::tuple(7, 3, 30));
  for (auto& share : revealed[3]) {
    share.bytes[5] ^= 1;
    EXPECT_FALSE(find_unmasking(adverts, sharers, survivors, revealed));
    share.bytes[5] ^= 1;
  }
}

TEST_F(SecureSum, AMemberRefusesAHubThatWouldSingleItOut) {
  const Places all{0, 1, 2, 3, 4};
  EXPECT_THAT(error_of(masks_of(0, {0, 1})), HasSubstr("too few"));
  EXPECT_THAT(error_of(masks_of(0, {0, 0, 0})), HasSubstr("too few"));
  must(masks_of(1, all));
  EXPECT_THAT(error_of(members[1].reveal({1, 2})), HasSubstr("too few"));
  must(masks_of(2, all));
  must(members[2].reveal(all));
  EXPECT_FALSE(members[2].reveal({0, 1, 2})) << "it would tell both secrets of the last two";
  sent[0][3] = sent[3][0];
  EXPECT_THAT(error_of(masks_of(3, all)), HasSubstr("for somebody else"));
}

TEST_F(SecureSum, AMemberRefusesAdvertsThatAreForgedOldOrDoubled) {
  const auto refusal = [&](const Signed& other) {
    Summand member(test_key(9), {}, id, 3);
    return error_of(member.share(std::vector{member.advert(), messages[0], other}));
  };
  auto forged = messages[1];
  forged.signer = messages[2].signer;
  EXPECT_THAT(refusal(forged), HasSubstr("forged"));
  EXPECT_THAT(refusal(Summand(test_key(1), {}, {{8}}, 3).advert()), HasSubstr("forged"));
  EXPECT_THAT(refusal(Summand(test_key(0), {}, id, 3).advert()), HasSubstr("twice"));
}

TEST(Attendance, GivesOnePartForEachGatheringAndQuitsOneThatItDidNotBegin) {
  const Manifest manifest;
  Attendance attendance(manifest);
  const auto hear = [&](std::uint8_t gathering, Phase phase) {
    must(attendance.hear({.gathering = {{gathering}}, .phase = phase}, test_key(1), {}));
    return attendance.take_response().has_value();
  };
  EXPECT_TRUE(hear(1, Phase::working));
  EXPECT_FALSE(attendance.take_part());
  EXPECT_TRUE(hear(2, Phase::calling));
  EXPECT_FALSE(hear(2, Phase::working));
  EXPECT_TRUE(attendance.take_part());
  EXPECT_FALSE(attendance.take_part());
  EXPECT_TRUE(attendance.has_response());
}

TEST(NoisySum, ClipsEachGradientAndAddsNoiseOfTheStatedSize) {
  constexpr std::size_t count = 100'000;
  NoisySum sum({.noise = 2, .clip = 0.5, .sampling = 0.25}, count);
  std::vector<float> values(count, 1);
  for (int i = 0; i < 1000; ++i) sum.add(values);
  values[7] = NAN;
  sum.add(values);
  sum.release(4, values);
  const auto mean = std::reduce(values.begin(), values.end(), 0.0) / count;
  double variance = 0;
  for (const auto value : values) variance += std::pow(value - mean, 2) / count;
  // Each bound is over eight standard errors.
  EXPECT_NEAR(mean, 1000 * 0.5 / std::sqrt(count) / 4, 0.007);
  EXPECT_NEAR(std::sqrt(variance), 2 * 0.5 / 4, 0.005);
  int drawn = 0;
  for (std::size_t i = 0; i < count; ++i) drawn += sum.draws_next() ? 1 : 0;
  EXPECT_NEAR(drawn, 25'000, 1200);
}

TEST(Accountant, AgreesWithOpacus) {
  const auto epsilon = [](double noise, double sampling, std::uint64_t attempts) {
    return Accountant({.noise = noise, .sampling = sampling}).epsilon_after(attempts);
  };
  EXPECT_NEAR(epsilon(1.1, 0.004, 15'000), 2.502871, 1e-4);
  EXPECT_NEAR(epsilon(0.6, 0.2, 10), 14.670076, 1e-4);
  EXPECT_NEAR(epsilon(5, 1, 20), 4.161624, 1e-4);
}

Result<Manifest> local_manifest(const std::string& tables, const std::string& data = "") {
  auto file = TRY(parse_campaign_file(
      "[model]\nfamily = 'mlp'\n[data]\nsource = 'local'\nschema = ['s.csv']\n" + data + "[privacy]\n" + tables,
      "c.toml"));
  TRY(fit_privacy(file));
  const Encoding encoding{.kind = DataKind::table, .columns = {{}, {.kind = ColumnKind::label}}, .classes = {"a", "b"}};
  return file.to_manifest({.encoding = encoding, .source = DataSource::local, .held_share = file.data.holdout});
}

TEST(PrivacyKeys, TheDefaultsProtectMembers) {
  const auto manifest = must(local_manifest("members = 5"));
  EXPECT_TRUE(manifest.has_secure_sum() && manifest.trust.is_private() && !manifest.audits());
  EXPECT_EQ(manifest.trust.admission, Admission::invite);
  EXPECT_EQ(manifest.privacy.threshold, 3);
}

TEST(PrivacyKeys, NoiseFollowsTheRoundsOrTheRoundsFollowTheNoise) {
  const auto by_rounds = must(local_manifest("members = 3\nepsilon = 2\n[goal]\nrounds = 500"));
  EXPECT_THAT(Accountant(by_rounds.privacy).most_attempts(), testing::AllOf(testing::Ge(511), testing::Le(512)));
  const auto by_noise = must(local_manifest("members = 3\nepsilon = 2\nnoise = 2"));
  const Accountant accountant(by_noise.privacy);
  EXPECT_LE(accountant.epsilon_after(by_noise.goal.rounds), 2);
  EXPECT_GT(accountant.epsilon_after(by_noise.goal.rounds + 1), 2);
}

TEST(PrivacyKeys, WhatWouldBreakAPromiseIsRefused) {
  const std::map<std::string, std::string> mistakes{
      {"", "add members = 3"},
      {"members = 4\nthreshold = 2", "c.toml:8: a secure sum needs a `threshold` over half"},
      {"members = 3\nthreshold = 4", "at most `members`"},
      {"members = 3\nnoise = 2", "`noise` has no effect without `epsilon`"},
      {"members = 3\nepsilon = 0.001", "no noise keeps to so small a budget"},
      {"members = 3\nepsilon = 0.5\nnoise = 0.5", "one round would spend"},
      {"members = 3\nepsilon = 1\n[training]\nlocal_steps = 2", "one noisy gradient"},
      {"members = 3\n[trust]\nadmission = 'open'", "needs admission = \"invite\""},
      {"members = 3\n[trust]\nscreening = true", "neither screen nor compare"},
      {"members = 3\n[training]\nupload = 'ternary'", "which is dense"},
      {"members = 3\n[training]\npace = 'elastic'", "the same unit in each round"},
      {"members = 3\n[goal]\nepochs = 2", "does not know the data's size"},
  };
  for (const auto& [text, message] : mistakes) EXPECT_THAT(error_of(local_manifest(text)), HasSubstr(message));
  EXPECT_THAT(error_of(local_manifest("members = 3\nepsilon = 1", "holdout = 0.1\n")), HasSubstr("does not cover"));
  EXPECT_THAT(error_of(parse_campaign_file("[data]\ntrain = 'a'\n[privacy]\nepsilon = 1", "c.toml")),
              HasSubstr("`epsilon` has no effect without source"));
}

}  // namespace
}  // namespace potluck::privacy_test
