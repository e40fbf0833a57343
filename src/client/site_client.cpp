#include "client/site_client.h"

#include "base/json.h"
#include "base/text.h"
#include "protocol/routes.h"
#include "protocol/sealed.h"

namespace potluck {
namespace {

constexpr std::uint64_t answer_bytes = 16 * limits::MiB;
constexpr std::uint32_t stale_nonce = 412;
constexpr int call_tries = 3;

struct Complaint {
  std::string error;

  void fields(auto& field) { field("error", error); }
};

std::unexpected<Error> refusal_in(const SealedResponse& response) {
  const auto complaint = parse_record<Complaint>(text_of(response.body), "the refusal");
  const auto why = complaint ? printable(shortened(complaint->error, 2 * limits::note_bytes))
                             : format_text("HTTP status {}.", response.status);
  if (response.status == 429 || response.status == 503) return fail(Cause::unreachable, "the hub is busy: {}", why);
  return fail(response.status == 400 || response.status == 413 ? Cause::input : Cause::failed, "the hub refuses: {}",
              why);
}

}  // namespace

Result<Bytes> SiteClient::send(std::string_view route, HttpCall call) {
  call.url = format_text("{}{}{}", url_, routes::site_api, route);
  call.max_bytes = answer_bytes;
  auto reply = client_.send(call, stop_);
  if (!reply && reply.error().cause == Cause::unreachable)
    return fail(Cause::unreachable, "cannot reach the hub at {}: {}", url_, reply.error().message);
  if (!reply) return std::unexpected(reply.error());
  if (reply->status == 200) return std::move(reply->body);
  if (reply->status == 413)
    return fail(Cause::failed, "a proxy before the hub at {} refuses large requests. It must allow 5 MB.", url_);
  return fail(reply->status >= 500 ? Cause::unreachable : Cause::failed,
              "{} answers with HTTP status {}, so it may be no hub. Check the address.", url_, reply->status);
}

Result<SiteClient> SiteClient::connect(std::string url, const std::string& proxy, const SecretKey& key,
                                       std::stop_token stop) {
  SiteClient client(std::move(url), proxy, key, std::move(stop));
  const auto text = TRY(client.send("hub", {}));
  client.facts_ = TRY(parse_record<HubFacts>(text_of(text), "what the hub says of itself"));
  return client;
}

Result<Json> SiteClient::call(std::string_view method, std::string_view target, std::string_view body) {
  for (int tries = 0; tries < call_tries; ++tries) {
    SealedCall sealed{.caller = key_.public_key<VolunteerKey>(),
                      .tag = unpredictable<SealedCall::Tag>(),
                      .route = format_text("{} {}", method, target),
                      .body = copy_of(facts_.nonce.bytes)};
    append(sealed.body, bytes_of(body));
    const auto box = sealed.seal(key_, facts_.key, {facts_.key.bytes});
    const auto answer = TRY(send(routes::sealed, {.post = box}));
    const auto response = SealedResponse::open(key_, facts_.key, sealed, answer);
    if (!response) break;
    if (response->status == 200) return parse_json(text_of(response->body), "the hub's answer");
    if (response->status != stale_nonce) return refusal_in(*response);
    facts_.nonce = ByteReader(response->body).read<Nonce>();
  }
  return fail(Cause::unreachable, "a reply from {} is not sealed by its hub", url_);
}

}  // namespace potluck
