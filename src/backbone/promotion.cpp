#include "backbone/promotion.h"

#include "backbone/annals.h"
#include "base/log.h"
#include "base/text.h"
#include "base/threads.h"
#include "protocol/routes.h"

namespace potluck {
namespace {

constexpr Duration asking_time = std::chrono::milliseconds(250);
// It reads its whole ledger and checks its blobs, twice.
constexpr Duration starting_time = std::chrono::minutes(30);

Result<Bytes> call_backbone(const Link& link, std::optional<ByteView> post, const std::stop_token& stop) {
  const auto url = format_text("{}{}{}", link.url, routes::api, promotion_route);
  auto reply = HttpClient(link.proxy).send({.url = url, .post = post, .max_bytes = limits::message_bytes}, stop);
  if (!reply) return fail(reply.error().cause, "cannot reach the backbone at {}: {}", link.host, reply.error().message);
  if (reply->status == 200) return std::move(reply->body);
  if (reply->status == 404 || reply->status == 401) {
    return fail(Cause::input,
                "there is no backbone of this campaign at {}. If one was promoted, it is the hub now. Otherwise, name "
                "the link that `potluck backbone` printed.",
                link.hub_url());
  }
  auto why = printable(shortened(trimmed(text_of(reply->body)), limits::note_bytes));
  return fail(Cause::failed, "the backbone at {} refuses: {}{}", link.host, why, why.ends_with('.') ? "" : ".");
}

Result<> note_dropped(Promotion& promotion, const Entry& entry, Remote& remote) {
  promotion.drops_heal = promotion.drops_heal || entry.kind == EntryKind::heal;
  promotion.drops_amendment = promotion.drops_amendment || entry.kind == EntryKind::amendment;
  if (entry.kind != EntryKind::trust) return {};
  const auto details = TRY(parse_details<TrustDetails>(entry, TRY(remote.details(entry.index))));
  for (const auto& record : details.orders)
    promotion.dropped_orders.push_back(TRY(parse_message<Order>(record.order.text)));
  return {};
}

bool has_begun(const Link& link, const Entry& term, const std::stop_token& stop) {
  const auto holders = Remote(link, stop).holders();
  return holders && holders->term == term.term && holders->hub == term.hub;
}

}  // namespace

Result<Promotion> plan_promotion(const Link& backbone, const std::stop_token& stop) {
  Promotion promotion{.offer = TRY(parse_offer(text_of(TRY(call_backbone(backbone, std::nullopt, stop)))))};
  const auto& term = promotion.offer.term;
  Remote remote(backbone, stop);
  const auto campaign = TRY(remote.campaign());
  Chain chain(campaign);
  auto kept = chain;
  TRY(remote.follow(chain, [&](const Chain&, const Entry& entry) -> Result<> {
    if (entry.index >= term.index) return note_dropped(promotion, entry, remote);
    kept.extend_unchecked(entry);
    return {};
  }));
  const auto unfit =
      fail(Cause::failed, "the backbone at {} offers a term that its ledger does not bear out, so nothing was signed.",
           backbone.host);
  const auto& from = kept.checkpoint();
  if (kept.length() == 0 || from.round != kept.round() || kept.head().term != chain.head().term) return unfit;
  const auto state = TRY(parse_details<CheckpointDetails>(from, TRY(remote.details(from.index)))).state;
  if (term != draft_term(campaign, kept.head(), {from, state}, term.hub)) return unfit;
  promotion.owner = chain.owner();
  promotion.head = chain.head();
  return promotion;
}

Result<> promote(const Link& backbone, const Entry& term, const std::stop_token& stop) {
  // An answer that is lost does not show that the term was.
  auto handed = call_backbone(backbone, term.bytes(), stop);
  if (!handed && handed.error().cause != Cause::unreachable) return std::unexpected(handed.error());
  log_info("waiting for the backbone to become the hub");
  for (const auto until = clock_now() + starting_time; !has_begun(backbone, term, stop);) {
    if (stop.stop_requested()) return fail(Cause::cancelled, "cancelled");
    if (clock_now() > until) {
      return fail(Cause::failed, "the backbone at {} does not serve as the hub yet. See its log, and start it again.",
                  backbone.host);
    }
    if (!handed) handed = call_backbone(backbone, term.bytes(), stop);
    sleep_for(handed ? asking_time : 8 * asking_time, stop);
  }
  return {};
}

}  // namespace potluck
