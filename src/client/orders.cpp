#include "client/orders.h"

#include "base/text.h"
#include "protocol/routes.h"

namespace potluck {
namespace {

constexpr std::string_view invitation_prefix = "invite1-";
constexpr Duration order_time = std::chrono::minutes(10);

// The first only fetches a nonce.
constexpr int order_tries = 4;

}  // namespace

Result<BlobHash> send_order(Remote& remote, const SecretKey& key, Order order, ByteView pgp_keys) {
  // A private hub then has the remote seal its calls, before any of the order is sent.
  std::ignore = remote.status();
  const auto holders = TRY(remote.holders());
  order.serial = ByteReader(unpredictable<ProcessId>().bytes).read<std::uint32_t>();
  if (order.action == Action::bind || order.action == Action::certify) order.keys = hash_of(pgp_keys);
  for (int tries = 1;; ++tries) {
    auto body = Signed::make(key, Purpose::order, {remote.campaign_id(), holders.term}, print_message(order)).encode();
    const auto id = hash_of(body);
    append(body, pgp_keys);
    const auto answer = TRY(remote.post(routes::order, body, order_time));
    ByteReader reader(answer);
    const auto message = TRY(Signed::read(reader, limits::reply_bytes));
    const auto reply = TRY(parse_message<Reply>(message.text));
    if (message.signer.bytes != holders.hub.bytes || !message.holds(Purpose::reply, remote.campaign_id()) ||
        (reply.answers != id && !reply.refusal)) {
      return fail(Cause::damaged, "the reply is not this campaign's hub's, or is to something else");
    }
    if (!reply.refusal) return id;
    if (!reply.refusal->is(RefusalCode::stale_nonce) || tries == order_tries) {
      return fail(Cause::failed, "the hub refuses: {}.", printable(reply.refusal->message));
    }
    order.nonce = reply.nonce;
  }
}

std::string invitation_text(const KeySeed& seed) { return std::string(invitation_prefix) + seed.hex(); }

Result<SecretKey> parse_invitation(std::string_view text) {
  text = trimmed(text);
  const auto seed =
      text.starts_with(invitation_prefix) ? KeySeed::parse(text.substr(invitation_prefix.size())) : std::nullopt;
  if (seed) return SecretKey(*seed);
  return fail(Cause::input, "an invitation is `{}` and 64 hexadecimal digits. Copy the whole of it again.",
              invitation_prefix);
}

Result<> accept_invitation(Remote& remote, const SecretKey& invitation, const SecretKey& key) {
  const auto input = invitation_input(remote.campaign_id(), key.public_key<VolunteerKey>());
  TRY(send_order(
      remote, key,
      {.action = Action::accept, .key = invitation.public_key<VolunteerKey>(), .proof = invitation.sign(input)}));
  return {};
}

}  // namespace potluck
