#include "client/remote.h"

#include "base/text.h"

#include "client/held_keys.h"
#include "protocol/amendments.h"
#include "protocol/routes.h"

namespace potluck {
namespace {

constexpr long needs_key = 401;
constexpr long withheld = 403;
constexpr long misdirected = 421;
constexpr std::uint64_t credit_bytes = 256 * limits::MiB;

std::string words_in(const HttpReply& reply) {
  return printable(shortened(trimmed(text_of(reply.body)), limits::note_bytes));
}

}  // namespace

Result<HttpReply> Remote::send_plain(std::string_view route, HttpCall call) {
  if (const auto moved = link_.detours->moved(); moved && *moved != link_.url) {
    link_.url = *moved;
    link_.host = Url::parse(*moved).value_or(Url()).host;
    holders_.reset();
  }
  call.url = format_text("{}{}{}", link_.url, routes::api, route);
  auto reply = client_.send(call, stop_);
  if (reply || reply.error().cause != Cause::unreachable) return reply;
  return fail(Cause::unreachable, "cannot reach the hub at {}: {}", link_.host, reply.error().message);
}

Result<std::vector<Entry>> Remote::terms() {
  auto reply = TRY(send_plain(routes::terms, {.max_bytes = limits::entries_per_page * sizeof(Entry)}));
  const auto terms = TRY(body_of(std::move(reply), "this campaign. Check the link with its owner"));
  return read_entries(terms);
}

Result<Holders> Remote::holders() {
  if (holders_) return *holders_;
  const auto all = TRY(terms());
  return holders_.emplace(TRY(holders_of(link_.campaign, link_.owner, all)));
}

Result<HttpReply> Remote::send_sealed(std::string_view route, const HttpCall& call, const SecretKey& key) {
  const auto hub = TRY(holders()).hub;
  const SealedCall sealed{
      .caller = key.public_key<VolunteerKey>(),
      .tag = unpredictable<SealedCall::Tag>(),
      .route = call.from == 0 ? std::string(route) : format_text("{}{}{}", route, routes::from, call.from),
      .body = copy_of(call.post.value_or(ByteView()))};
  const auto body = sealed.seal(key, hub, link_.campaign);
  const auto most =
      std::max(call.sink ? limits::part_bytes : call.max_bytes, limits::message_bytes) + SealedCall::overhead_bytes;
  const auto outer = TRY(send_plain(routes::sealed, {.post = body, .max_bytes = most, .deadline = call.deadline}));
  auto inner = SealedResponse::open(key, hub, sealed, outer.body);
  if (!inner) {
    holders_.reset();  // the owner may have replaced the hub's key
    return fail(Cause::unreachable, "a reply from {} is not sealed by this campaign's hub", link_.host);
  }
  if (call.sink && (inner->status == 200 || inner->status == 206)) {
    const auto offset = inner->status == 206 ? call.from : 0;
    if (offset + inner->body.size() > call.max_bytes) return fail(Cause::damaged, "a blob is longer than it may be");
    TRY(call.sink(offset, inner->body));
    // A response that is full may have more after it.
    return HttpReply{.status = inner->body.size() == limits::part_bytes ? goes_on : 200};
  }
  return HttpReply{.status = inner->status, .body = std::move(inner->body)};
}

Result<HttpReply> Remote::send(std::string_view route, const HttpCall& call) {
  if (!link_.sealed) {
    auto reply = TRY(send_plain(route, call));
    if (reply.status != needs_key) return reply;
    TRY(holders());  // a proxy that wants a password has none to show
    link_.sealed = true;
  }
  if (link_.keys.empty()) {
    const auto home = TRY(find_home());
    link_.keys = TRY(owner_keys(home));
    link_.keys.push_back(TRY(volunteer_key(home)));
  }
  HttpReply reply;
  for (auto& key : link_.keys) {
    reply = TRY(send_sealed(route, call, key));
    if (reply.status == needs_key || (reply.status == withheld && !call.post)) continue;
    std::swap(key, link_.keys.front());
    return reply;
  }
  if (reply.status == withheld)
    return HttpReply{.status = withheld, .body = std::move(reply.body), .headers = {{"content-type", "text/plain"}}};
  return fail(Cause::failed, "the campaign is private, and its hub says: {}.", words_in(reply));
}

Result<Bytes> Remote::body_of(HttpReply reply, std::string_view what) const {
  if (reply.status == 200) return std::move(reply.body);
  if (reply.status == 404) return fail(Cause::missing, "the hub at {} does not have {}", link_.host, what);
  if (reply.status == withheld && reply.header("content-type").starts_with("text/plain")) {
    return fail(Cause::unreachable, "the hub at {} withholds {}: {}", link_.host, what, words_in(reply));
  }
  if (reply.status == misdirected && reply.header("content-type").starts_with("text/plain")) {
    return fail(Cause::unreachable, "{} answers: {}", link_.host, words_in(reply));
  }
  if (reply.status == 503) {
    return fail(Cause::unreachable, "the hub at {} is busy, or has used up its budget of traffic for now", link_.host);
  }
  const bool moved = reply.status / 100 == 3;
  return fail(Cause::unreachable, "cannot reach the hub at {}: its address answers with HTTP status {}{}", link_.host,
              reply.status, moved ? ", a redirect. The link may need https://" : "");
}

Result<Bytes> Remote::fetch(std::string_view route, std::uint64_t max_bytes, std::string_view what) {
  return body_of(TRY(send(route, {.max_bytes = max_bytes})), what);
}

Result<Campaign> Remote::campaign() {
  auto first = TRY(founding());
  const auto orders = TRY(fetch(routes::amendments, limits::reply_bytes, "this campaign"));
  amendments_ = TRY(read_envelopes(orders));
  return amendments_.empty() ? std::move(first) : revised(first, amendments_.size());
}

Result<Campaign> Remote::revised(const Campaign& founding, std::uint64_t number) {
  if (number == 0) return founding;
  if (number > amendments_.size()) return fail(Cause::damaged, "the hub does not show amendment {}", number);
  const auto all = TRY(terms());
  return amended_campaign(founding, number, amendments_[number - 1], all, *this);
}

Result<CreditTable> Remote::credit(std::optional<VolunteerKey> key) {
  const auto text = TRY(fetch(format_text("{}/{}", routes::credit, key ? key->hex() : ""),
                              key ? limits::message_bytes : credit_bytes, "this campaign"));
  return parse_message<CreditTable>(text_of(text));
}

Result<Campaign> Remote::founding() {
  const auto text = TRY(fetch("manifest", limits::manifest_bytes, "this campaign. Check the link with its owner"));
  if (hash_of<CampaignId>(text) != link_.campaign) {
    return fail(Cause::damaged, "the manifest from {} fails its hash: it is not the campaign in the link", link_.host);
  }
  auto campaign = TRY(Campaign::parse(std::string(text_of(text))));
  link_.owner = campaign.manifest.owner;
  holders_.reset();
  return campaign;
}

Result<Status> Remote::status() {
  const auto text = TRY(fetch("status", limits::reply_bytes, "this campaign. Check the link with its owner"));
  return parse_message<Status>(text_of(text));
}

Result<Bytes> Remote::ledger_page(EntryIndex from) {
  return fetch(format_text("ledger/{}", from.value), limits::entries_per_page * sizeof(Entry), "this campaign");
}

Result<std::string> Remote::details(EntryIndex index) {
  const auto what = format_text("the details of ledger entry {}", index.value);
  return std::string(text_of(TRY(fetch(format_text("details/{}", index.value), limits::details_bytes, what))));
}

Result<> Remote::follow(Chain& chain, const std::function<Result<>(const Chain&, const Entry&)>& visit) {
  while (true) {
    const auto entries = read_entries(TRY(ledger_page({chain.length()})));
    for (const auto& entry : entries) {
      const auto before = chain;
      TRY(chain.extend(entry));
      TRY(visit(before, entry));
    }
    if (chain.length() == 0) return fail(Cause::damaged, "the hub's ledger is empty");
    if (entries.size() < limits::entries_per_page) return {};
  }
}

Result<Bytes> Remote::post(std::string_view route, ByteView body, Duration deadline) {
  auto reply = TRY(send(route, {.post = body, .max_bytes = limits::reply_bytes, .deadline = deadline}));
  // A refusal has an HTTP status to match, but so has a proxy's error page.
  if (ByteReader reader(reply.body); Signed::read(reader, limits::reply_bytes)) return std::move(reply.body);
  return body_of(std::move(reply), "this campaign");
}

}  // namespace potluck
