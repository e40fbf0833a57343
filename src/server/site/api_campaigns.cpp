// Campaigns as visitors see them, and orders from a browser.
#include <ranges>

#include "base/text.h"
#include "server/site/handlers.h"
#include "server/site/site.h"
#include "server/site/views.h"

namespace potluck {
namespace {

constexpr std::uint64_t feed_events = 30;

Json relative_view(const Tenant& tenant, const Parent& parent) {
  return {{"id", tenant.campaign().id.hex()},
          {"title", title_of(tenant)},
          {"round", parent.round.value},
          {"link", nullptr}};
}

const Parent* parent_of(const Tenant& tenant) {
  const auto& base = tenant.campaign().manifest.base;
  return base && base->parent ? &*base->parent : nullptr;
}

Json parent_view(const Call& call) {
  const auto* parent = parent_of(*call.tenant);
  if (parent == nullptr) return {};
  const auto* here = call.host.find(parent->campaign);
  if (here != nullptr && call.visitor.may_see(*here)) return relative_view(*here, *parent);
  const auto link = parent->link.value_or("");
  const bool web = here == nullptr && (link.starts_with("https://") || link.starts_with("http://"));
  return {{"id", nullptr},
          {"title", printable(call.tenant->campaign().manifest.base.value_or(BaseSpec()).name)},
          {"round", parent->round.value},
          {"link", web ? Json(link) : Json()}};
}

Json forks_view(const Call& call) {
  auto forks = Json::array();
  for (const auto& other : std::views::values(call.host.tenants())) {
    const auto* parent = parent_of(*other);
    if (parent == nullptr || parent->campaign != call.tenant->campaign().id) continue;
    if (other->is_listed() || call.visitor.owns(*other)) forks.push_back(relative_view(*other, *parent));
  }
  return forks;
}

Json visitor_view(const Call& call) {
  const auto& [visitor, tenant] = std::tie(call.visitor, *call.tenant);
  const auto moderator =
      std::ranges::find_if(visitor.keys, [&](const auto& key) { return tenant.hub().members().moderates(key); });
  const auto pledge =
      visitor.keys.empty() ? tenant.page.pledges().end() : tenant.page.pledges().find(visitor.volunteer());
  return {{"owner", visitor.owns(tenant)},
          {"moderator", moderator == visitor.keys.end() ? Json() : Json(moderator->hex())},
          {"has_earned_releases", visitor.has_earned_releases(tenant)},
          {"pledged_hours", pledge == tenant.page.pledges().end() ? 0.0 : pledge->second}};
}

}  // namespace

Outcome get_campaigns(Call& call) {
  auto cards = Json::array();
  for (const auto& tenant : std::views::values(call.host.tenants())) {
    const bool own = call.visitor.owns(*tenant);
    if (!tenant->is_listed() && !own && !call.visitor.is_operator) continue;
    cards.push_back(card_view(*tenant));
    cards.back()["own"] = own;
  }
  return json_response({{"campaigns", cards}});
}

Outcome get_campaign(Call& call) {
  const auto& tenant = *call.tenant;
  return json_response({{"id", tenant.campaign().id.hex()},
                        {"title", title_of(tenant)},
                        {"story", json_of(tenant.page.story())},
                        {"picture", json_of(tenant.page.picture_hash())},
                        {"owner", tenant.hub().chain().owner().hex()},
                        {"about", about_view(tenant.campaign())},
                        {"live", live_view(tenant)},
                        {"parent", parent_view(call)},
                        {"forks", forks_view(call)},
                        {"you", visitor_view(call)}});
}

Outcome get_events(Call& call) {
  return call.sealed ? refusal(400, "events cannot be sealed.") : call.site.streams.add(call);
}

Outcome get_feed(Call& call) {
  auto& chronicle = call.tenant->chronicler->reader();
  const auto events =
      TRY(chronicle.events(call.count("before", UINT64_MAX), call.count("notable", 0) != 0, feed_events));
  const auto trust = call.tenant->hub().status().trust;
  return json_response({{"events", json_of(events)}, {"bans", json_of(trust.bans)}, {"heals", json_of(trust.heals)}});
}

Outcome get_manifest(Call& call) {
  const auto& folder = *call.tenant->shell->folder();
  const auto& manifest = folder.campaign.manifest;
  constexpr std::size_t shown_shards = 100;
  const auto shards = [&](const std::vector<Shard>& all) {
    return json_of(std::vector(std::from_range, std::views::take(all, shown_shards)));
  };
  const auto whole = call.request.parameter("text");
  if (whole) return HttpResponse::json((whole == "amended" ? folder.campaign : folder.founding).manifest_text);
  return json_response({{"founder", manifest.owner.hex()},
                        {"hub_key", call.tenant->hub().chain().head().hub.hex()},
                        {"signature", folder.terms.front().signature.hex()},
                        {"first_weights", folder.terms.front().weights.hex()},
                        {"amended_hash", hash_of(bytes_of(folder.campaign.manifest_text)).hex()},
                        {"train", shards(manifest.data.train)},
                        {"held_out", shards(manifest.data.holdout)},
                        {"training", json_of(manifest.training)}});
}

// The campaign's logic judges the order, and answers.
Outcome post_order(Call& call) {
  ByteReader reader(call.request.body);
  const auto envelope = Signed::read(reader, Order::text_bytes);
  const auto order = envelope.and_then([](const Signed& message) { return parse_message<Order>(message.text); });
  if (!order) return fail(Cause::input, "that is no order: {}.", order.error().message);
  const auto& session = call.visitor.session;
  const auto is_its_grant = [&](const Signed& grant) {
    return order->grant && grant.encode() == order->grant->encode();
  };
  if (!session || envelope->signer.bytes != session->delegate.bytes ||
      std::ranges::none_of(session->grants, is_its_grant)) {
    return refusal(403, "the order is not signed by this browser, under one of its grants.");
  }
  call.tenant->shell->handle_signed_in_order(call.exchange, call.request.body);
  return later();
}

}  // namespace potluck
