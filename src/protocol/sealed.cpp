#include "protocol/sealed.h"

namespace potluck {
namespace {

// Both directions share a key, so each has a mark of its own.
constexpr std::string_view call_magic = "PLSEALQ1";
constexpr std::string_view response_magic = "PLSEALR1";

}  // namespace

Bytes SealedCall::seal(const SecretKey& key, const HubKey& hub, const CampaignId& campaign) const {
  auto plain = copy_of(bytes_of(call_magic));
  append_value(plain, campaign);
  append_value(plain, tag);
  append_value(plain, static_cast<std::uint8_t>(route.size()));
  append(plain, bytes_of(route));
  append(plain, body);
  auto bytes = copy_of(caller.bytes);
  append(bytes, key.seal(hub.bytes, plain).value_or(Bytes()));
  return bytes;
}

std::optional<SealedCall> SealedCall::open(const SecretKey& hub, const CampaignId& campaign, ByteView bytes) {
  ByteReader outer(bytes);
  SealedCall call{.caller = outer.read<VolunteerKey>()};
  const auto plain = hub.unseal(call.caller.bytes, outer.rest()).value_or(Bytes());
  ByteReader reader(plain);
  if (text_of(reader.take(call_magic.size())) != call_magic || reader.read<CampaignId>() != campaign) {
    return std::nullopt;
  }
  call.tag = reader.read<Tag>();
  call.route = text_of(reader.take(reader.read<std::uint8_t>()));
  call.body = copy_of(reader.rest());
  return reader.ok() ? std::optional(std::move(call)) : std::nullopt;
}

Bytes SealedResponse::seal(const SecretKey& hub, const SealedCall& call) const {
  auto plain = copy_of(bytes_of(response_magic));
  append_value(plain, call.tag);
  append_value(plain, status);
  append(plain, body);
  return hub.seal(call.caller.bytes, plain).value_or(Bytes());
}

std::optional<SealedResponse> SealedResponse::open(const SecretKey& key, const HubKey& hub, const SealedCall& call,
                                                   ByteView bytes) {
  const auto plain = key.unseal(hub.bytes, bytes).value_or(Bytes());
  ByteReader reader(plain);
  if (text_of(reader.take(response_magic.size())) != response_magic || reader.read<SealedCall::Tag>() != call.tag) {
    return std::nullopt;
  }
  SealedResponse response{.status = reader.read<std::uint32_t>(), .body = copy_of(reader.rest())};
  return reader.ok() ? std::optional(std::move(response)) : std::nullopt;
}

Result<Holders> holders_of(const CampaignId& campaign, std::optional<OwnerKey> owner, std::span<const Entry> terms) {
  if (terms.empty()) return fail(Cause::damaged, "the hub's ledger is empty");
  Holders holders{.owner = owner.value_or(OwnerKey())};
  for (TermIndex term; const auto& entry : terms) {
    const auto input = signing_input(Purpose::entry, {campaign, term}, entry.signed_part());
    if (entry.kind != EntryKind::term || (owner && !signature_holds(holders.owner.bytes, input, entry.signature))) {
      return fail(Cause::damaged, "term {} is not signed by this campaign's owner", term.value);
    }
    holders = {.owner = entry.new_owner().value_or(holders.owner), .hub = entry.hub, .term = term};
    term = term.next();
  }
  return holders;
}

}  // namespace potluck
