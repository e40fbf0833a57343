#include "server/site/call.h"

#include <ctime>

#include "base/json.h"
#include "base/text.h"

namespace potluck {

bool Visitor::moderates(const Tenant& tenant) const {
  return std::ranges::any_of(keys, [&](const auto& key) { return tenant.hub().members().moderates(key); });
}

bool Visitor::may_see(const Tenant& tenant) const {
  if (is_operator || owns(tenant)) return true;
  if (tenant.tenancy.approval != Approval::approved) return false;
  const auto admitted = [&](const auto& key) { return !tenant.hub().members().refusal_of(key); };
  return !tenant.campaign().manifest.trust.is_private() || std::ranges::any_of(keys, admitted);
}

bool Visitor::has_earned_releases(const Tenant& tenant) const {
  const auto earned = [&](const auto& key) { return tenant.hub().has_earned_releases(key); };
  return !tenant.campaign().manifest.releases.is_restricted() || std::ranges::any_of(keys, earned);
}

HttpResponse Call::offload(WorkQueue& queue, std::move_only_function<Outcome(const std::stop_token&)> task) const {
  const bool posted = queue.post(
      [&server = host.server(), answer = reply, task = std::move(task)](const std::stop_token& stop) mutable {
        server.post([answer, outcome = task(stop)] mutable { answer(std::move(outcome)); });
      });
  return posted ? later() : too_many();
}

std::uint64_t Call::count(std::string_view parameter, std::uint64_t otherwise) const {
  return request.parameter(parameter)
      .and_then([](const std::string& text) { return parse_count(text); })
      .value_or(otherwise);
}

HttpResponse json_response(const Json& json, unsigned status) {
  auto response = HttpResponse::json(print_json(json));
  response.status = status;
  return response;
}

HttpResponse refusal(unsigned status, std::string_view why) { return json_response({{"error", why}}, status); }

HttpResponse no_such(std::string_view thing) { return refusal(404, format_text("the hub has no such {}.", thing)); }

HttpResponse too_many() {
  auto response = refusal(429, "the hub has had too many such requests. Try again in a minute.");
  response.headers["Retry-After"] = "60";
  return response;
}

std::string escaped(std::string_view text) {
  std::string safe;
  // XML has no room for these two characters, even as references.
  for (const char c : printable(text.contains("\uFFFE") || text.contains("\uFFFF") ? "?" : text)) {
    safe += std::string_view("&<>\"'").contains(c) ? format_text("&#{};", int{c}) : std::string(1, c);
  }
  return safe;
}

}  // namespace potluck
