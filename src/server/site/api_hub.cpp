// The hub itself: what it allows, signing in, and its operator's rulings.
#include "base/version.h"
#include "server/site/handlers.h"
#include "server/site/site.h"
#include "server/site/views.h"

namespace potluck {
namespace {

struct Login {
  std::vector<Signed> grants;

  void fields(auto& field) { field("grants", grants, Range{2, Sessions::most_grants}); }
};

struct Ticket {
  Sessions::Secret ticket;

  void fields(auto& field) { field("ticket", ticket); }
};

struct ApprovalChange {
  Approval approval = Approval::approved;

  void fields(auto& field) { field("approval", approval); }
};

// Loopback stands for a tunnel, whose far end its user has chosen.
bool is_own_address(const std::string& text, const std::string& base_url) {
  const auto [given, own] = std::pair(Url::parse(text).value_or(Url()), Url::parse(base_url).value_or(Url()));
  const auto port = [](const Url& url) { return url.port.value_or(url.scheme == "https" ? 443 : 80); };
  const bool same_host = is_in_domain(given.host, own.host) && is_in_domain(own.host, given.host);
  return Address{.host = given.host}.is_loopback() || (same_host && port(given) == port(own) && given.path == own.path);
}

HttpResponse with_cookie(const Call& call, std::string_view token, std::uint64_t seconds) {
  auto response = json_response(Json::object());
  response.headers["Set-Cookie"] =
      format_text("{}={}; Path={}/; Max-Age={}; HttpOnly; SameSite=Strict{}", Site::cookie_name, token,
                  call.site.prefix(), seconds, call.host.options().base_url.starts_with("https") ? "; Secure" : "");
  return response;
}

}  // namespace

Outcome get_hub(Call& call) {
  const auto& options = call.host.options();
  const auto& quotas = options.quotas;
  return json_response(
      {{"version", product_version},
       {"key", call.site.key.public_key<HubKey>().hex()},
       {"nonce", call.site.nonces.current().hex()},
       {"date", date_now()},
       {"starters", json_of(options.starters)},
       {"source_url", options.source_url},
       {"templates", site_templates},
       {"quotas",
        {{"campaigns_each", quotas.campaigns_each}, {"disk", quotas.disk_bytes}, {"memory", quotas.memory_bytes}}}});
}

// The delegate seals the call, which shows that whoever makes it has that key.
Outcome post_login(Call& call) {
  if (!call.sealed) return refusal(403, "only `potluck login` can do that.");
  if (!call.site.logins.take(call.visitor.address)) return too_many();
  const auto login = TRY(read_body<Login>(call));
  const Session session{.delegate = call.visitor.volunteer(), .grants = login.grants};
  const auto& own = call.host.options().base_url;
  for (const auto& grant : session.grants) {
    if (is_own_address(Grant::read(grant).value_or(Grant()).url, own)) continue;
    return fail(Cause::input, "this hub knows itself as {}. Sign in there, or have its operator set --public-url.",
                own);
  }
  const auto ticket = TRY(call.site.sessions.issue_ticket(session, date_now()));
  return json_response({{"ticket", ticket.hex()}});
}

Outcome post_session(Call& call) {
  const auto token = TRY(call.site.sessions.redeem(TRY(read_body<Ticket>(call)).ticket, date_now()));
  return with_cookie(call, token.hex(), Grant::seconds);
}

Outcome get_session(Call& call) {
  const auto& visitor = call.visitor;
  const auto session = visitor.session.value_or(Session());
  return json_response({{"keys", json_of(visitor.keys)},
                        {"delegate", visitor.session ? Json(session.delegate.hex()) : Json()},
                        {"grants", json_of(session.grants)},
                        {"operator", visitor.is_operator}});
}

Outcome delete_session(Call& call) {
  if (call.visitor.session) TRY(call.site.sessions.end(call.visitor.session->delegate));
  if (call.sealed && !call.site.logins.take(call.visitor.address)) return too_many();
  if (call.sealed) TRY(call.site.sessions.end_all_of(call.visitor.volunteer()));
  return with_cookie(call, "", 0);
}

Outcome put_approval(Call& call) {
  auto tenancy = call.tenant->tenancy;
  tenancy.approval = TRY(read_body<ApprovalChange>(call)).approval;
  TRY(tenancy.save(call.tenant->shell->folder()->path));
  call.tenant->tenancy = tenancy;
  call.tenant->settle(call.host.options());
  return json_response(Json::object());
}

// Two steps, so that no slip deletes a campaign that runs.
Outcome delete_campaign(Call& call) {
  if (call.tenant != nullptr && call.tenant->tenancy.approval == Approval::approved)
    return refusal(409, "suspend the campaign first.");
  const auto id = call.tenant != nullptr ? call.tenant->campaign().id : CampaignId::parse(call.names.front());
  TRY(call.host.remove(id.value_or(CampaignId())));
  return json_response(Json::object());
}

}  // namespace potluck
