#include "protocol/sealed.h"
#include "trust/crowd_rig.h"

namespace potluck::members_test {
namespace {

Order about(Action action, std::uint8_t who) { return {.action = action, .key = key_of(who)}; }

std::string accept(CrowdRig& rig, std::uint8_t who, std::uint8_t invitation, std::uint8_t made_for) {
  auto order = about(Action::accept, invitation);
  order.proof = test_key(invitation).sign(invitation_input(rig.campaign.id, key_of(made_for)));
  return rig.order(who, order);
}

TEST(Orders, OnlyTheOwnerNamesModeratorsAndOnlyThoseTwoBan) {
  CrowdRig rig(audited_manifest(9, 4));
  EXPECT_THAT(rig.order(10, about(Action::ban, 11)), HasSubstr("only the campaign's owner or a moderator"));
  EXPECT_THAT(rig.order(2, about(Action::trust, 11)), HasSubstr("only the campaign's owner"));
  EXPECT_EQ(rig.order(owner_number, about(Action::appoint, 10)), "done");
  rig.restart();
  EXPECT_THAT(rig.order(10, about(Action::appoint, 12)), HasSubstr("only the campaign's owner may"));
  EXPECT_THAT(rig.order(10, about(Action::ban, owner_number)), HasSubstr("is the owner's"));
  const auto lease = rig.lease(11);
  EXPECT_EQ(rig.order(10, about(Action::ban, 11)), "done");
  EXPECT_EQ(rig.deliver(rig.contribution(11, lease)), "banned");
  EXPECT_EQ(rig.order(owner_number, about(Action::dismiss, 10)), "done");
  EXPECT_NE(rig.order(10, about(Action::unban, 11)), "done");
}

TEST(Orders, AnOrderIsAnsweredOnlyOnceItIsInTheLedgerAndCannotBeReplayed) {
  CrowdRig rig(audited_manifest(9, 4));
  auto order = about(Action::ban, 11);
  order.nonce = HubRig::read(rig.send_request({})).nonce;
  const auto body = Signed::make(owner_key(), Purpose::order, rig.hub->chain().scope(), print_message(order)).encode();
  const auto send = [&] {
    rig.hub->handle_order(rig.caller = rig.caller.next(), body, rig.now);
    rig.pass({});
    return HubRig::read(rig.answers[rig.caller]);
  };
  EXPECT_EQ(send().ledger_length, 2);
  rig.order(owner_number, about(Action::unban, 11));
  EXPECT_EQ(must(send().refusal).code, "replayed");
}

TEST(Orders, WhatABannedKeyHasInTheOpenRoundGetsNoWeight) {
  CrowdRig rig(audited_manifest(9, 2));
  rig.work({11});
  rig.order(owner_number, about(Action::ban, 11));
  rig.work({10});
  EXPECT_EQ(rig.last_round().merged[0].scale, 0);
  EXPECT_GT(rig.last_round().merged[1].scale, 0);
}

TEST(Admission, AnInvitationIsGoodForSoManyKeysUntilItExpiresOrIsRevoked) {
  CrowdRig rig(audited_manifest(9, 4, {.admission = Admission::invite}));
  EXPECT_THAT(rig.refusal_of(10), HasSubstr("by invitation"));
  rig.order(owner_number, {.action = Action::invite, .key = key_of(50), .uses = 1});
  rig.order(owner_number, {.action = Action::invite, .key = key_of(51), .seconds = 100});
  EXPECT_THAT(accept(rig, 11, 50, 10), HasSubstr("no invitation")) << "a proof that was overheard";
  EXPECT_EQ(accept(rig, 10, 50, 10), "done");
  rig.restart();
  EXPECT_EQ(accept(rig, 10, 50, 10), "done");
  EXPECT_THAT(accept(rig, 11, 50, 11), HasSubstr("used up"));
  rig.hub->members().set_date(100);
  EXPECT_THAT(accept(rig, 11, 51, 11), HasSubstr("expired"));
  EXPECT_EQ(rig.refusal_of(10), "none");
  rig.order(owner_number, about(Action::revoke, 50));
  EXPECT_THAT(rig.refusal_of(10), HasSubstr("revoked"));
}

TEST(Admission, VouchesReachToTheDepthAndEndWithExpiryOrWithdrawal) {
  CrowdRig rig(audited_manifest(9, 8, {.admission = Admission::vouched}));
  EXPECT_THAT(rig.order(10, about(Action::vouch, 11)), HasSubstr("no vouch"));
  rig.order(owner_number, {.action = Action::vouch, .key = key_of(10), .seconds = 100});
  rig.order(10, about(Action::vouch, 11));
  rig.order(10, about(Action::vouch, 13));
  EXPECT_EQ(rig.order(11, about(Action::vouch, 12)), "done");
  rig.order(10, about(Action::unvouch, 13));
  rig.restart();
  EXPECT_EQ(rig.refusal_of(11), "none");
  EXPECT_THAT(rig.refusal_of(12), HasSubstr("within a depth of 2"));
  EXPECT_NE(rig.refusal_of(13), "none");
  rig.hub->members().set_date(100);
  EXPECT_NE(rig.refusal_of(11), "none");
}

TEST(Admission, ABanCostsItsVouchersTheirRecordAndTwoCostThemTheirWord) {
  CrowdRig rig(audited_manifest(99, 1, {.admission = Admission::vouched}));
  rig.order(owner_number, about(Action::vouch, 10));
  for (std::uint8_t who = 11; who <= 13; ++who) rig.order(10, about(Action::vouch, who));
  rig.work({10}, 30);
  rig.order(owner_number, about(Action::ban, 11));
  rig.work({10});
  EXPECT_EQ(rig.last_round().merged[0].audit, "new");
  EXPECT_EQ(rig.refusal_of(13), "none");
  rig.order(owner_number, about(Action::ban, 12));
  EXPECT_NE(rig.refusal_of(13), "none");
  EXPECT_EQ(rig.refusal_of(10), "none");
}

TEST(Admission, APrivateCampaignsRefusalHasNoNews) {
  CrowdRig rig(audited_manifest(9, 4, {.admission = Admission::invite, .visibility = Visibility::restricted}));
  const auto reply = rig.request(10);
  EXPECT_EQ(reply.ledger_length, 0);
  EXPECT_EQ(reply.head, EntryHash());
}

TEST(Sealing, OnlyTheTwoEndsCanReadAndNoResponseServesTwice) {
  const auto hub = hub_key().public_key<HubKey>();
  const SealedCall call{.caller = key_of(10), .tag = {{1}}, .route = "status", .body = {1, 2, 3}};
  const auto bytes = call.seal(test_key(10), hub, {});
  EXPECT_EQ(must(SealedCall::open(hub_key(), {}, bytes)).body, call.body);
  EXPECT_FALSE(SealedCall::open(test_key(3), {}, bytes));
  EXPECT_FALSE(SealedCall::open(hub_key(), {{1}}, bytes));
  EXPECT_FALSE(SealedCall::open(hub_key(), {}, call.seal(test_key(11), hub, {}))) << "it claims another's key";
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_FALSE(SealedCall::open(hub_key(), {}, ByteView(bytes).first(size)));
  }
  const auto response = SealedResponse{.body = {4}}.seal(hub_key(), call);
  EXPECT_EQ(must(SealedResponse::open(test_key(10), hub, call, response)).body, Bytes{4});
  EXPECT_FALSE(SealedResponse::open(test_key(10), hub, {.caller = call.caller, .tag = {{2}}}, response));
}

TEST(Sealing, AResponseThatEndsWithinItsStatusIsRefused) {
  const SealedCall call{.caller = key_of(10)};
  const auto hub = hub_key().public_key<HubKey>();
  auto plain = must(test_key(10).unseal(hub.bytes, SealedResponse().seal(hub_key(), call)));
  plain.pop_back();
  EXPECT_FALSE(SealedResponse::open(test_key(10), hub, call, must(hub_key().seal(call.caller.bytes, plain))));
}

}  // namespace
}  // namespace potluck::members_test
