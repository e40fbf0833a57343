// One request to the site, and who makes it.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "server/host.h"
#include "server/site/sessions.h"
#include "server/site/work_queue.h"

namespace potluck {

class Site;

// A stranger has no keys. A command has the one that sealed its call, and a browser those of its session.
struct Visitor {
  std::vector<VolunteerKey> keys;
  std::optional<Session> session;
  bool is_operator = false;
  std::string address;

  bool holds(const VolunteerKey& key) const { return std::ranges::contains(keys, key); }
  const VolunteerKey& volunteer() const { return keys.front(); }
  const VolunteerKey& owner() const { return keys.at(keys.size() > 1 ? 1 : 0); }

  bool owns(const Tenant& tenant) const { return holds({tenant.hub().chain().owner().bytes}); }
  bool moderates(const Tenant& tenant) const;
  bool may_see(const Tenant& tenant) const;
  bool has_earned_releases(const Tenant& tenant) const;
};

// An Error with Cause::input is shown to the visitor. Any other goes to the log, as it may name the hub's files.
using Outcome = Result<HttpResponse>;

struct Call {
  Site& site;
  Host& host;
  Exchange exchange;
  HttpRequest request;
  Visitor visitor;
  bool sealed = false;                 // its response must then fit in memory
  std::vector<std::string> names;      // what the route's `*` stand for, but for the campaign's id
  Tenant* tenant = nullptr;            // which the visitor may see
  std::function<void(Outcome)> reply;  // on the server's thread, for a handler that has yielded `later`

  // Replies with what the task yields there.
  HttpResponse offload(WorkQueue& queue, std::move_only_function<Outcome(const std::stop_token&)> task) const;

  std::uint64_t count(std::string_view parameter, std::uint64_t otherwise) const;
};

inline HttpResponse later() { return {.status = 0}; }
HttpResponse json_response(const nlohmann::json& json, unsigned status = 200);
HttpResponse refusal(unsigned status, std::string_view why);
HttpResponse no_such(std::string_view thing);
HttpResponse too_many();

// For HTML and SVG, in text or within double quotes.
std::string escaped(std::string_view text);

}  // namespace potluck
