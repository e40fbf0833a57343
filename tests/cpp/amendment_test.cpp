#include "spec/amendment.h"

#include "base/json.h"
#include "hub_rig.h"
#include "protocol/amendments.h"

namespace potluck::amendment_test {
namespace {

using testing::HasSubstr;

std::string text_with(Manifest manifest, const std::function<void(Manifest&)>& change) {
  change(manifest);
  return must(Campaign::from(manifest)).manifest_text;
}

TEST(Amendment, ChangesOnlyWhatAnOwnerMay) {
  const auto campaign = must(Campaign::from(tiny_manifest(10, 2)));
  const std::vector<std::function<void(Manifest&)>> forbidden{
      [](Manifest& it) { it.model.width = 16; },
      [](Manifest& it) { it.training.seed = 1; },
      [](Manifest& it) { it.training.local_steps = 1000; },
      [](Manifest& it) { it.trust.screening = false; },
      [](Manifest& it) { it.goal.rounds = 9; },
      [](Manifest& it) { it.goal.tokens = 1'000'000; },
      [](Manifest& it) { it.releases.access = Access::contributors; },
      [](Manifest& it) { it.owner = {}; }};
  for (const auto& change : forbidden) EXPECT_FALSE(amend(campaign, text_with(campaign.manifest, change), {}));

  const auto wished = must(amended_by(campaign.manifest, {.batch = 3, .traffic = Traffic::minimal, .rounds = 11}));
  const auto amended = must(amend(campaign, must(Campaign::from(wished)).manifest_text, {.number = 1}));
  EXPECT_EQ(amended.id, campaign.id);
  EXPECT_EQ(say_changes(campaign.manifest, amended.manifest),
            "the learning rate from 0.003 to 0.01, the batch from 12 to 3, the traffic from low to minimal, the goal "
            "from 10 rounds to 11 rounds");
}

TEST(Amendment, MayRaiseTheVersionNeededButNotLowerIt) {
  auto manifest = tiny_manifest(10, 2);
  manifest.needs = "0.0.2";
  const auto campaign = must(Campaign::from(manifest));
  const auto needing = [&](const std::optional<std::string>& version) {
    manifest.needs = version;
    return amend(campaign, print_record(manifest), {});
  };
  EXPECT_EQ(must(needing("0.0.10")).manifest.needs, "0.0.10");
  EXPECT_FALSE(needing("0.0.1"));
  EXPECT_FALSE(needing(std::nullopt));
  EXPECT_THAT(error_of(needing("7.0.0")), HasSubstr("needs Potluck 7.0.0 or later"));
}

struct Amending : testing::Test {
  Signed order_by(const SecretKey& key, std::uint64_t revision, const std::optional<Signed>& grant = {}) const {
    const Order order{.action = Action::amend, .manifest = manifest, .revision = revision, .grant = grant};
    return Signed::make(key, Purpose::order, {rig.campaign.id}, print_message(order));
  }

  Result<Campaign> read(const Signed& order) {
    return amended_campaign(rig.campaign, 1, order, must(rig.ledger.entries_of(EntryKind::term)), rig.blobs);
  }

  HubRig rig{tiny_manifest(10, 2)};
  BlobHash manifest =
      must(rig.blobs.put(bytes_of(text_with(rig.campaign.manifest, [](Manifest& it) { it.training.batch = 5; }))));
};

TEST_F(Amending, AThiefWithTheHubsKeyCannotSignOne) {
  const auto grant_by = [](const SecretKey& key, const SecretKey& delegate) {
    return Signed::make(key, Purpose::grant, {},
                        print_message(Grant{.delegate = delegate.public_key<VolunteerKey>(), .expires = 1}));
  };
  EXPECT_EQ(must(read(order_by(owner_key(), 1))).manifest.training.batch, 5);
  EXPECT_TRUE(read(order_by(test_key(7), 1, grant_by(owner_key(), test_key(7)))));
  EXPECT_FALSE(read(order_by(hub_key(), 1)));
  EXPECT_FALSE(read(order_by(owner_key(), 2)));
  EXPECT_FALSE(read(order_by(hub_key(), 1, grant_by(owner_key(), test_key(7)))));
  auto forged = grant_by(hub_key(), hub_key());
  forged.signer = owner_key().public_key<SignerKey>();
  EXPECT_FALSE(read(order_by(hub_key(), 1, forged)));
}

TEST_F(Amending, ALedgerMustHoldTheVeryOrderThatTheOwnerSigned) {
  const auto order = order_by(owner_key(), 1);
  const auto follow = [&](const Campaign& campaign, const BlobHash& hash) {
    Chain chain(campaign);
    must(chain.extend(rig.entries().front()));
    auto entry = chain.draft(EntryKind::amendment, "");
    entry.step = {.hash = hash, .bytes = 1};
    entry.sign(hub_key(), campaign.id);
    return chain.extend(entry);
  };
  EXPECT_TRUE(follow(must(read(order)), hash_of(order.encode())));
  EXPECT_FALSE(follow(must(read(order)), {}));
  EXPECT_FALSE(follow(rig.campaign, hash_of(order.encode())));
}

TEST_F(Amending, WaitsForTheOpenRoundAndLosesNoneOfIt) {
  const auto first = rig.lease(10);
  const auto second = rig.lease(11);

  const Order order{.action = Action::amend, .manifest = manifest, .revision = 1};
  EXPECT_THAT(rig.order(1, order), HasSubstr("does not have that amendment"));
  rig.hub->stage_amendment({manifest});
  EXPECT_THAT(rig.order(10, order), HasSubstr("only the campaign's owner"));
  ASSERT_EQ(rig.order(1, order), "done");
  ASSERT_EQ(rig.deliver(rig.contribution(10, first)), "accepted");
  EXPECT_FALSE(rig.hub->is_outdated());
  ASSERT_EQ(rig.deliver(rig.contribution(11, second)), "accepted");
  EXPECT_TRUE(rig.hub->is_outdated());
  EXPECT_FALSE(rig.request(10).lease);

  const auto entry = rig.entries().back();
  rig.campaign = must(read(must(parse_details<AmendmentDetails>(entry, must(rig.ledger.details(entry.index)))).order));
  rig.restart();
  EXPECT_EQ(rig.hub->credit({}).contributors.size(), 2);
  EXPECT_EQ(rig.lease(10).unit.batch, 5);
}

}  // namespace
}  // namespace potluck::amendment_test
