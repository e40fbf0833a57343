#include "server/site/site.h"

#include <ranges>

#include "base/text.h"
#include "base/wording.h"
#include "protocol/routes.h"
#include "server/site/handlers.h"
#include "server/site/parts.h"

namespace potluck {
namespace {

constexpr std::size_t least_gzipped_bytes = 1000;
constexpr std::size_t most_gzipped_bytes = limits::MiB;  // more would hold up the server's thread

// Yields what the stars stand for.
std::optional<std::vector<std::string>> match(std::string_view pattern, std::string_view path) {
  if (std::ranges::count(pattern, '/') != std::ranges::count(path, '/')) return std::nullopt;
  std::vector<std::string> names;
  for (const auto [wanted, given] : std::views::zip(std::views::split(pattern, '/'), std::views::split(path, '/'))) {
    if (std::string_view(wanted) == "*") {
      names.emplace_back(std::string_view(given));
    } else if (!std::ranges::equal(wanted, given)) {
      return std::nullopt;
    }
  }
  return path.empty() ? std::nullopt : std::optional(std::move(names));
}

std::optional<CampaignId> campaign_in(std::string_view path) {
  const auto start = format_text("{}campaigns/", routes::site_api);
  return path.starts_with(start) ? CampaignId::parse(path.substr(start.size(), 2 * sizeof(CampaignId))) : std::nullopt;
}

// Only a proxy on this machine is believed, and only for the address that it added.
std::string address_of(const HttpRequest& request) {
  const auto forwarded = request.header("x-forwarded-for");
  if (forwarded.empty() || !Address{.host = request.peer}.is_loopback()) return request.peer;
  return shortened(trimmed(std::string_view(forwarded).substr(forwarded.rfind(',') + 1)), limits::name_bytes);
}

// A form cannot set a header, and a script on another site cannot without leave, which the hub never gives.
bool is_cross_site(const HttpRequest& request, std::string_view base_url) {
  if (request.header("x-potluck").empty()) return true;
  if (const auto site = request.header("sec-fetch-site"); !site.empty()) return site != "same-origin";
  const auto origin = request.header("origin");
  return !origin.empty() && !origin.ends_with("://" + request.header("host")) &&
         !(std::string(base_url) + "/").starts_with(origin + "/");
}

std::optional<HttpResponse> refuse_role(const Call& call, Role role) {
  const auto& visitor = call.visitor;
  if (role == Role::anyone) return std::nullopt;
  if (visitor.keys.empty()) return refusal(401, "sign in first, with the link that `potluck login` prints.");
  if (role == Role::owner && !visitor.owns(*call.tenant)) return refusal(403, "only the campaign's owner may do that.");
  if (role == Role::hub_operator && !visitor.is_operator) return refusal(403, "only the hub's operator may do that.");
  return std::nullopt;
}

// One that the visitor may not see looks like one that is not there.
std::optional<HttpResponse> find_tenant(Call& call, const ApiRoute& route) {
  const auto id = CampaignId::parse(call.names.front()).value_or(CampaignId());
  // The operator can delete one that cannot be opened.
  if (route.handle == delete_campaign && call.host.is_broken(id) && !call.host.is_opening(id)) return std::nullopt;
  call.names.erase(call.names.begin());
  if (call.host.is_opening(id) || call.host.is_broken(id))
    return refusal(503, "the hub has yet to take this campaign up.");
  call.tenant = call.host.find(id);
  if (call.tenant == nullptr || !call.visitor.may_see(*call.tenant)) return no_such("campaign, or it is private");
  if (!call.tenant->hub().budget().has_spare() && !call.visitor.is_operator && !call.visitor.moderates(*call.tenant)) {
    return refusal(503, "the campaign keeps the rest of its budget of traffic for training. Come back later.");
  }
  return std::nullopt;
}

HttpResponse refusal_for(const Error& error) {
  if (error.cause == Cause::input) return refusal(400, error.message);
  if (error.cause != Cause::cancelled) log_warning(error.message);
  if (error.cause == Cause::disk) return refusal(507, "the hub cannot write to its disk, which may be full.");
  return refusal(500, "the hub cannot do that. Its log says why.");
}

}  // namespace

Result<std::unique_ptr<Site>> Site::open(Host& host) {
  const auto& path = host.folder().path();
  const auto key = TRY(SecretKey::load_or_create(path / "site.key"));
  return std::make_unique<Site>(host, key, TRY(Sessions::open(path / "sessions.db", key.public_key<HubKey>())));
}

Site::Site(Host& host, const SecretKey& site_key, Sessions opened)
    : key(site_key),
      sessions(std::move(opened)),
      nonces(unpredictable<BlobHash>(), clock_now()),
      streams(host),
      drafts(host),
      trials(host.folder().path() / "trials", host.options().shell.device),
      host_(host),
      prefix_(Url::parse(host.options().base_url).value_or(Url()).path),
      tunnel_(key, key.public_key<CampaignId>()) {
  if (prefix_ == "/") prefix_.clear();
}

std::string_view Site::own_path(std::string_view path) const {
  return path.starts_with(prefix_ + "/") ? path.substr(prefix_.size()) : path;
}

std::uint64_t Site::max_body_bytes(std::string_view path) {
  if (!path.starts_with(routes::site_api)) return 0;
  path.remove_prefix(routes::site_api.size());
  if (path == routes::sealed) return upload_part_bytes + limits::message_bytes;
  std::uint64_t most = 0;
  for (const auto& route : api_routes()) most = match(route.path, path) ? std::max(most, route.body_bytes) : most;
  return most;
}

void Site::advance() {
  const auto now = clock_now();
  streams.advance(now);
  drafts.advance(now);
  trials.advance(now);
  std::erase_if(boards, [this](const auto& each) { return host_.find(each.first) == nullptr; });
}

void Site::handle(Exchange exchange, HttpRequest request) {
  Call call{.site = *this, .host = host_, .exchange = exchange, .request = std::move(request)};
  call.visitor.address = address_of(call.request);
  const bool sealed =
      call.request.method == "POST" && call.request.path == format_text("{}{}", routes::site_api, routes::sealed);
  if (sealed && call.request.flaw == HttpRequest::Flaw::none) return handle_sealed(call);
  call.reply = std::bind_front(&Site::respond, this, exchange, campaign_in(call.request.path),
                               call.request.header("accept-encoding").contains("gzip"));
  if (auto outcome = answer(call); !outcome || outcome->status != later().status) call.reply(std::move(outcome));
}

// Its route is a method and a target, and its body starts with a nonce, so that it cannot be sent again.
void Site::handle_sealed(Call& call) {
  auto sealed = tunnel_.open(call.exchange, call.request.body);
  call.reply = std::bind_front(&Site::respond, this, call.exchange, std::nullopt, false);
  if (!sealed) return call.reply(refusal(400, "that is not sealed for this hub's key."));
  ByteReader reader(sealed->body);
  if (nonces.admit(reader.read<Nonce>(), hash_of(call.request.body), clock_now()) != Nonces::Verdict::fresh) {
    return call.reply(HttpResponse{.status = 412, .body = copy_of(nonces.current().bytes)});
  }
  const auto [method, target] = split_once(sealed->route, ' ');
  const auto [path, query] = split_once(trimmed(target), '?');
  call.request = {.method = std::string(method),
                  .path = format_text("{}{}", routes::site_api, path),
                  .query = std::string(query),
                  .body = copy_of(reader.rest())};
  call.visitor.keys = {sealed->caller};
  call.sealed = true;
  if (auto outcome = answer(call); !outcome || outcome->status != later().status) call.reply(std::move(outcome));
}

Result<> Site::identify(Call& call) {
  auto& visitor = call.visitor;
  const auto cookies = call.request.header("cookie");
  const auto start = format_text("{}=", cookie_name);
  // Other hubs on this host name may have set cookies too.
  for (const auto part : std::views::split(cookies, ';')) {
    const auto cookie = trimmed(std::string_view(part));
    const auto token = cookie.starts_with(start) ? Sessions::Secret::parse(cookie.substr(start.size())) : std::nullopt;
    if (token && !visitor.session) visitor.session = TRY(sessions.find(*token, date_now()));
  }
  if (visitor.session) {
    for (const auto& grant : visitor.session->grants) visitor.keys.push_back({grant.signer.bytes});
  }
  visitor.is_operator =
      std::ranges::any_of(host_.options().operators, [&](const auto& each) { return visitor.holds(each); });
  return {};
}

Outcome Site::answer(Call& call) {
  auto& request = call.request;
  if (request.method == "HEAD") request.method = "GET";
  if (request.flaw == HttpRequest::Flaw::truncated) return refusal(400, "the request was cut off before its end.");
  if (!request.path.starts_with(routes::site_api)) {
    return request.method == "GET" ? answer_page(call) : HttpResponse::text(405, "This route takes GET.");
  }
  if (request.method != "GET" && !call.sealed && is_cross_site(request, host_.options().base_url)) {
    return refusal(403, "a request that changes anything must come from this site, with the header `X-Potluck: 1`.");
  }
  TRY(identify(call));
  return answer_api(call, std::string_view(request.path).substr(routes::site_api.size()));
}

Outcome Site::answer_api(Call& call, std::string_view path) {
  const auto& request = call.request;
  bool known = false;
  for (const auto& route : api_routes()) {
    auto names = match(route.path, path);
    known = known || names;
    if (!names || route.method != request.method) continue;
    call.names = std::move(*names);
    if (auto refused = route.path.starts_with("campaigns/") ? find_tenant(call, route) : std::nullopt)
      return std::move(*refused);
    if (auto refused = refuse_role(call, route.role)) return std::move(*refused);
    if (request.flaw == HttpRequest::Flaw::oversized || request.body.size() > route.body_bytes) {
      return refusal(413, format_text("the request is over the limit of {}.", say_count(route.body_bytes, "byte")));
    }
    // The parts of an upload have a bound of their own.
    const bool limited = route.method != "GET" && route.handle != put_file;
    if (limited && !call.visitor.is_operator && !writes.take(call.visitor.address)) return too_many();
    return route.handle(call);
  }
  return known ? refusal(405, "this route does not take that method.") : no_such("route");
}

void Site::respond(Exchange exchange, std::optional<CampaignId> campaign, bool compress, Outcome outcome) {
  auto response = outcome ? std::move(*outcome) : refusal_for(outcome.error());
  auto& headers = response.headers;
  headers.insert({{"Content-Security-Policy", content_policy},
                  {"Referrer-Policy", "same-origin"},
                  {"Vary", "Accept, Accept-Encoding"}});
  const auto size = response.body.size();
  const bool text = response.content_type.starts_with("text/") || response.content_type == "application/json";
  if (compress && text && !response.stream && size >= least_gzipped_bytes && size <= most_gzipped_bytes &&
      !headers.contains("Content-Encoding")) {
    response.body = gzipped(response.body, 4);
    headers["Content-Encoding"] = "gzip";
  }
  if (auto* tenant = campaign ? host_.find(*campaign) : nullptr) response = tenant->shell->charge(std::move(response));
  host_.server().respond(exchange, tunnel_.wrap(exchange, std::move(response)));
}

}  // namespace potluck
