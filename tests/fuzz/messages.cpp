// What volunteers, owners and hubs say to each other, and the envelopes and sealed calls that carry it.
#include "campaigns.h"
#include "forms.h"
#include "protocol/amendments.h"
#include "protocol/sealed.h"
#include "protocol/status.h"

namespace potluck::fuzz {
namespace {

template <class Record>
constexpr Form message_form =
    record_form<Record, [](ByteView bytes) { return parse_message<Record>(text_of(bytes)); },
                [](const Record& record) { return copy_of(bytes_of(print_message(record))); }>;

Result<> read_orders(ByteView bytes) {
  Bytes again;
  for (const auto& envelope : TRY(read_envelopes(bytes))) {
    append(again, envelope.encode());
    const auto order = TRY(parse_message<Order>(envelope.text));
    const auto author = author_of(envelope, order.grant);
    require(author.bytes == envelope.signer.bytes || (order.grant && order.grant->holds(Purpose::grant, {})),
            "only a signed grant lets one key act for another");
  }
  require(std::ranges::equal(again, bytes), "envelopes have one encoding");
  return {};
}

Bytes order_envelope() {
  const auto& key = campaign_key();
  const Grant grant{.delegate = key.public_key<VolunteerKey>(), .expires = 1};
  const Order order{.grant = Signed::make(SecretKey(KeySeed{{2}}), Purpose::grant, {}, print_message(grant))};
  return Signed::make(key, Purpose::order, {}, print_message(order)).encode();
}

// These two take what lies within the seal, as anyone with a key can seal anything.
SealedCall sealed_call() { return {.caller = campaign_key().public_key<VolunteerKey>(), .route = "work", .body = {1}}; }

Bytes sealed(ByteView plain) { return campaign_key().seal(sealed_call().caller.bytes, plain).value_or(Bytes()); }
Bytes unsealed(ByteView box) { return campaign_key().unseal(sealed_call().caller.bytes, box).value_or(Bytes()); }

Bytes within_seal(const SealedCall& call) {
  const auto bytes = call.seal(campaign_key(), campaign_key().public_key<HubKey>(), {});
  return unsealed(ByteView(bytes).subspan(sizeof(VolunteerKey)));
}

Result<> read_sealed_call(ByteView plain) {
  auto bytes = copy_of(sealed_call().caller.bytes);
  append(bytes, sealed(plain));
  const auto call = SealedCall::open(campaign_key(), {}, bytes);
  if (call) require(std::ranges::equal(within_seal(*call), plain), "a sealed call has one encoding");
  return refuse_unless(call.has_value());
}

Result<> read_sealed_response(ByteView plain) {
  const auto& key = campaign_key();
  const auto response = SealedResponse::open(key, key.public_key<HubKey>(), sealed_call(), sealed(plain));
  if (response)
    require(std::ranges::equal(unsealed(response->seal(key, sealed_call())), plain), "a response has one encoding");
  return refuse_unless(response.has_value());
}

constexpr std::array message_forms{
    message_form<Request>,
    message_form<Reply>,
    message_form<Contribution>,
    message_form<Order>,
    message_form<Status>,
    message_form<CreditTable>,
    message_form<Grant>,
    message_form<Endorsement>,
    message_form<Sources>,
    message_form<Advert>,
    Form{read_orders, order_envelope},
    Form{read_sealed_call, [] { return within_seal(sealed_call()); }},
    Form{read_sealed_response,
         [] { return unsealed(SealedResponse{.body = {1}}.seal(campaign_key(), sealed_call())); }},
};

}  // namespace

const Parser message_parser{"messages", read_any_form<message_forms>, seed_of_each_form<message_forms>};

}  // namespace potluck::fuzz
