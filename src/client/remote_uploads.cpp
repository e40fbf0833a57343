// How a Remote sends what does not go in one post to the hub: a payload for the bucket or for aggregators, and a step.
#include "client/peer_links.h"
#include "client/remote.h"
#include "protocol/messages.h"
#include "protocol/routes.h"

namespace potluck {
namespace {

constexpr int deposit_tries = 3;

// Unchecked, as the volunteer's logic checks all that counts.
Reply reply_in(ByteView body) {
  ByteReader reader(body);
  return parse_message<Reply>(Signed::read(reader, limits::reply_bytes).value_or(Signed()).text).value_or(Reply());
}

}  // namespace

Result<Bytes> Remote::post_by_bucket(ByteView body) {
  ByteReader reader(body);
  const auto envelope = TRY(Signed::read(reader, limits::contribution_text_bytes)).encode();
  const auto go_around = [this](std::string_view why) {
    link_.detours->note_failure(Detours::bucket, why, false, clock_now());
    return fail(Cause::unreachable, "cannot upload to the hub's bucket, so the result goes to the hub");
  };
  auto answer = TRY(post(routes::upload, envelope));
  const auto offer = reply_in(answer);
  if (offer.refusal) return answer;
  if (!offer.upload) return go_around("the hub gives no address in it");
  const auto sent = client_.send({.url = *offer.upload,
                                  .max_bytes = limits::message_bytes,
                                  .put = reader.rest(),
                                  .public_or = link_.detours->hub()},
                                 stop_);
  if (!sent && sent.error().cause == Cause::cancelled) return std::unexpected(sent.error());
  if (!sent || sent->status != 200)
    return go_around(sent ? format_text("it answers with HTTP status {}", sent->status) : sent.error().message);
  answer = TRY(post(routes::uploaded, envelope));
  const auto refusal = reply_in(answer).refusal;
  if (refusal && refusal->is(RefusalCode::truncated)) return go_around(refusal->message);
  return answer;
}

Result<Bytes> Remote::post_by_peers(PeerLinks& peers, ByteView body) {
  ByteReader reader(body);
  const auto envelope = TRY(Signed::read(reader, limits::contribution_text_bytes)).encode();
  const auto scattered = peers.scatter(body, stop_);
  // Even so: the hub may have no use for the result, and only it can say that.
  auto answer = TRY(post(routes::scattered, envelope));
  const auto refusal = reply_in(answer).refusal;
  if (!refusal || !refusal->is(RefusalCode::truncated)) return answer;
  peers.avoid_aggregators();
  return fail(Cause::unreachable, "aggregators cannot take the result, so it goes to the hub: {}",
              scattered ? refusal->message : scattered.error().message);
}

Result<BlobHash> Remote::deposit(ByteView bytes) {
  const auto hash = hash_of(bytes);
  Result<Bytes> sent;
  each_stretch(bytes, [&](ByteView stretch, std::uint64_t offset) {
    if (!sent) return;
    auto body = copy_of(hash.bytes);
    append_value(body, offset);
    append(body, stretch);
    for (int tries = 0; tries == 0 || (!sent && sent.error().cause == Cause::unreachable && tries < deposit_tries);
         ++tries) {
      sent = post(routes::deposit, body);
    }
  });
  return sent.transform([&](const Bytes&) { return hash; });
}

}  // namespace potluck
