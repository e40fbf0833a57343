// The pages, their files, and what a program without a browser sees in their place.
#include <ranges>

#include <site_files.h>
#include "base/text.h"
#include "base/wording.h"
#include "protocol/routes.h"
#include "server/site/handlers.h"
#include "server/site/parts.h"
#include "server/site/site.h"
#include "server/site/views.h"

namespace potluck {
namespace {

struct Asset {
  std::string_view type;
  std::string_view text;
  Bytes packed;
};

const std::map<std::string_view, Asset>& assets() {
  const auto asset = [](std::string_view type, std::string_view text) {
    return Asset{type, text, gzipped(bytes_of(text), 9)};
  };
  static const std::map<std::string_view, Asset> all{
      {"/assets/site.js", asset("text/javascript; charset=utf-8", site_files::script)},
      {"/assets/site.css", asset("text/css; charset=utf-8", site_files::style)},
      {"/assets/icon.svg", asset("image/svg+xml", site_files::icon)}};
  return all;
}

HttpResponse serve_asset(const Asset& asset, const HttpRequest& request) {
  auto response = HttpResponse::typed(asset.type, asset.text);
  if (request.parameter("v") == site_files::version)
    response.headers["Cache-Control"] = "public, max-age=31536000, immutable";
  if (!request.header("accept-encoding").contains("gzip")) return response;
  response.body = asset.packed;
  response.headers["Content-Encoding"] = "gzip";
  return response;
}

// Its addresses are relative, so it works under any prefix.
HttpResponse html_page(std::string_view path, std::string_view title, std::string_view summary, unsigned status = 200,
                       std::string_view server = "hub") {
  std::string base = "./";
  for (auto depth = std::ranges::count(path, '/'); depth > 1; --depth) base += "../";
  auto response = HttpResponse::typed("text/html; charset=utf-8",
                                      format_text(R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<base href="{0}">
<title>{1}</title>
<meta name="description" content="{2}">
<meta property="og:title" content="{1}">
<meta property="og:description" content="{2}">
<link rel="icon" href="assets/icon.svg?v={3}">
<link rel="stylesheet" href="assets/site.css?v={3}">
<script type="module" src="assets/site.js?v={3}"></script>
</head>
<body data-server="{4}"><noscript>This page needs JavaScript. To join a campaign without it, run <code>potluck join</code> with its link.</noscript></body>
</html>
)",
                                                  base, escaped(title), escaped(summary), site_files::version, server));
  response.status = status;
  return response;
}

std::string invitation_to(const Host& host, const Tenant& tenant) {
  const auto status = tenant.hub().status();
  return format_text(
      "{} is a Potluck campaign. It is {}, with {} of {} done.\n\nTo help train it, run:\n\n    potluck join {}",
      printable(status.name), name_of(status.state), status.round.value, say_count(status.goal_rounds, "round"),
      host.link_of(status.campaign));
}

HttpResponse plain_front_page(const Host& host) {
  std::string text;
  for (const auto& tenant : std::views::values(host.tenants())) {
    if (tenant->is_listed()) text += (text.empty() ? "" : "\n\n") + invitation_to(host, *tenant);
  }
  return HttpResponse::text(200,
                            text.empty() ? "This is a Potluck hub. Ask a campaign's owner for its whole link." : text);
}

// A browser that follows a link from elsewhere sends no cookie, so this tells only what a stranger may know.
HttpResponse campaign_page(const Call& call, bool html) {
  const auto& path = call.request.path;
  const auto id = CampaignId::parse(path.substr(routes::campaigns.size(), 2 * sizeof(CampaignId)));
  const auto* tenant = id ? call.host.find(*id) : nullptr;
  const bool shown = tenant != nullptr && Visitor().may_see(*tenant);
  if (html && shown) return html_page(path, title_of(*tenant), tenant->page.story().summary);
  if (html) return html_page(path, "Potluck", "");
  if (shown) return HttpResponse::text(200, invitation_to(call.host, *tenant));
  if (tenant != nullptr) return HttpResponse::text(401, "This campaign is private.");
  return HttpResponse::text(404, "This is a Potluck hub. Ask a campaign's owner for its whole link.");
}

}  // namespace

std::optional<HttpResponse> asset_response(const HttpRequest& request) {
  const auto found = assets().find(request.path);
  return found == assets().end() ? std::nullopt : std::optional(serve_asset(found->second, request));
}

HttpResponse backbone_page(std::string_view path, std::string_view title) {
  return html_page(path, title, "A backbone's copy of a Potluck campaign.", 200, "backbone");
}

Outcome get_openapi(Call& /*call*/) { return HttpResponse::json(site_files::openapi); }

Outcome answer_page(Call& call) {
  const auto& path = call.request.path;
  if (auto asset = asset_response(call.request)) return std::move(*asset);
  if (path == "/metrics") return metrics_of(call.host, call.site);
  if (path == "/health") return health_of(call.host);
  if (const auto& prefix = call.site.prefix(); !prefix.empty() && path == prefix) {
    return HttpResponse{.status = 308, .headers = {{"Location", prefix + "/"}}};
  }
  const bool html = call.request.header("accept").contains("text/html");
  if (path.starts_with(routes::campaigns)) return campaign_page(call, html);
  const bool known = path == "/" || path == "/start" || path == "/login";
  if (html) return html_page(path, "Potluck", "Lend your computer, and help to train a model.", known ? 200 : 404);
  return known ? plain_front_page(call.host) : HttpResponse::text(404, "This is a Potluck hub. It has no such page.");
}

}  // namespace potluck
