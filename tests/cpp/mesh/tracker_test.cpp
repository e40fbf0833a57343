#include "mesh/tracker.h"

#include "expect.h"

namespace potluck::tracker_test {
namespace {

class Tracking : public testing::Test {
 protected:
  // "hub", "wait", or the holder's number.
  std::string lead(std::uint8_t who, const Want& want) {
    const auto locate = [this](const VolunteerKey& key) {
      return key == gone ? std::nullopt : std::optional(Peer{key});
    };
    const auto given = tracker.lead({{who}}, want, locate, now);
    if (given.from) return std::to_string(given.from->key.bytes.front());
    return given.piece ? "hub" : "wait";
  }

  Tracker tracker;
  Time now;
  VolunteerKey gone;
  BlobHash piece{{1}};
  Want wanting{.pieces = {piece}};
};

TEST_F(Tracking, TheHubSendsAPieceToOneWhoThenGivesItToFourAtOnce) {
  EXPECT_EQ(lead(1, wanting), "hub");
  EXPECT_EQ(lead(2, wanting), "wait");
  lead(1, {.got = {piece}});
  for (std::uint8_t who = 2; who < 6; ++who) EXPECT_EQ(lead(who, wanting), "1");
  EXPECT_EQ(lead(6, wanting), "wait");
  lead(3, {.got = {piece}});
  EXPECT_EQ(lead(6, wanting), "3");
}

TEST_F(Tracking, TheHubIsTheLastResort) {
  lead(1, {.got = {piece}});
  EXPECT_EQ(lead(2, {.pieces = {piece}, .shunned = {{{1}}}}), "hub");
  EXPECT_EQ(lead(3, wanting), "1");
  EXPECT_EQ(lead(3, {.pieces = {piece}, .missed = piece}), "wait");
  now += std::chrono::minutes(1);
  EXPECT_EQ(lead(3, wanting), "hub");
  lead(3, {.got = {piece}});
  gone = {{3}};
  EXPECT_EQ(lead(4, wanting), "hub");
}

}  // namespace
}  // namespace potluck::tracker_test
