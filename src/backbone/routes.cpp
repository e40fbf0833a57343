#include "backbone/routes.h"

#include <ranges>

#include "base/log.h"
#include "base/text.h"
#include "mesh/peer_messages.h"
#include "protocol/routes.h"
#include "server/downloads.h"
#include "server/site/parts.h"

namespace potluck {
namespace {

constexpr std::ptrdiff_t listed_keys = 20;  // of contributors, and of bans

std::unexpected<Error> no_route() { return fail(Cause::missing, "no such route"); }

std::uint64_t expected_rounds(const Annals& annals) {
  const auto& [goal, head] = std::tie(annals.campaign().manifest.goal, annals.chain.head());
  if (!goal.tokens || head.tokens == 0) return goal.rounds;
  const auto share = static_cast<double>(head.tokens) / static_cast<double>(*goal.tokens);
  return static_cast<std::uint64_t>(std::min(static_cast<double>(head.round.value) / std::min(share, 1.0), 1e15));
}

TrustStatus trust_of(const Annals& annals) {
  auto trust = annals.audits;
  trust.audits = annals.campaign().manifest.audits();
  trust.banned = annals.members.bans().size();
  trust.bans.assign_range(std::views::values(annals.members.bans()) | std::views::take(listed_keys));
  annals.members.list_in(trust);
  return trust;
}

}  // namespace

BackboneRoutes::BackboneRoutes(Parts parts, LedgerDb ledger, Chronicle chronicle)
    : parts_(std::move(parts)),
      ledger_(std::move(ledger)),
      chronicle_(std::move(chronicle)),
      prefix_(Url::parse(parts_.base_url).value_or(Url()).path),
      campaign_path_(format_text("{}{}", routes::campaigns, parts_.folder.note().campaign.hex())) {}

void BackboneRoutes::handle(Exchange exchange, HttpRequest request) {
  if (prefix_ != "/" && request.path.starts_with(prefix_ + "/")) request.path.erase(0, prefix_.size());
  auto response = answer(request);
  if (!response && response.error().cause == Cause::missing)
    response = HttpResponse::text(404, "This backbone has no such thing, or has pruned it.");
  if (!response) {
    log_warning(response.error().message);
    response = HttpResponse::text(500, "This backbone cannot read its own files.");
  }
  response->headers["Content-Security-Policy"] = content_policy;
  parts_.server.respond(exchange, std::move(*response));
}

// Not at once, so that the owner gets the answer first.
void BackboneRoutes::handle_tick() {
  if (parts_.folder.note().promotion) parts_.promoted.request_stop();
}

Result<HttpResponse> BackboneRoutes::answer(const HttpRequest& request) {
  const auto annals = parts_.copy.annals();
  const bool reads = request.method == "GET" || request.method == "HEAD";
  const auto api = format_text("{}{}", campaign_path_, routes::api);
  if (!request.path.starts_with(api)) return reads ? Result<HttpResponse>(page(request, *annals)) : no_route();
  const auto route = std::string_view(request.path).substr(api.size());
  if (route == routes::mesh && reads)
    return HttpResponse::json(text_of(encode_for_peer(MeshOffer{.hub = parts_.follower.contact().link})));
  if (annals->chain.length() == 0) return HttpResponse::text(503, "This backbone has yet to copy the ledger.");
  if (route == promotion_route) return answer_promotion(request, *annals);
  if (!reads || route == routes::plan) {
    return HttpResponse::text(421, "This is a backbone, which only keeps a copy of the campaign. Its hub is at " +
                                       parts_.follower.contact().link);
  }
  const auto [kind, name] = split_once(route, '/');
  return get(kind, name, *annals);
}

HttpResponse BackboneRoutes::page(const HttpRequest& request, const Annals& annals) const {
  if (auto asset = asset_response(request)) return std::move(*asset);
  // As an unlisted campaign's link is a secret, no other page gives it.
  if (request.path != campaign_path_ && request.path != campaign_path_ + "/")
    return HttpResponse::text(404, "This is a Potluck backbone. Ask a campaign's owner for its whole link.");
  const auto& name = annals.campaign().manifest.name;
  if (request.header("accept").contains("text/html")) return backbone_page(request.path, name);
  return HttpResponse::text(
      200, format_text("This is a backbone of {}, a Potluck campaign.\n\nTo help train it, run:\n\n    potluck join {}",
                       printable(name), link()));
}

Result<HttpResponse> BackboneRoutes::get(std::string_view kind, std::string_view name, const Annals& annals) {
  if (const auto hash = BlobHash::parse(name); hash && kind == "blobs") return blob(*hash, annals);
  // The file may be ahead of the annals.
  const auto length = annals.chain.length();
  const auto index = parse_count(name);
  if (index && kind == "ledger") {
    const auto count = std::min(length - std::min(*index, length), limits::entries_per_page);
    return HttpResponse{.body = copy_of(bytes_of(TRY(ledger_.entries({*index}, count))))};
  }
  if (index && kind == "details") return HttpResponse::json(TRY(ledger_.details({*index})));
  if (kind == routes::credit || !name.empty()) return get_derived(kind, name, annals);
  if (kind == "manifest") return HttpResponse::json(annals.folder->founding.manifest_text);
  if (kind == routes::terms) return HttpResponse{.body = copy_of(bytes_of(annals.terms))};
  if (kind == routes::sources) return HttpResponse::json(print_message(Sources()));
  if (kind == routes::amendments) return envelopes_response(annals.folder->amendments);
  return get_derived(kind, name, annals);
}

Result<HttpResponse> BackboneRoutes::get_derived(std::string_view kind, std::string_view name, const Annals& annals) {
  if (kind == "status" && name.empty()) return HttpResponse::json(print_message(TRY(status(annals))));
  if (kind == "curves" && name.empty()) return curves_response(chronicle_);
  const auto key = VolunteerKey::parse(name);
  if (kind != routes::credit || (!key && !name.empty())) return no_route();
  CreditTable table{.entries = annals.chain.length()};
  for (const auto* all = TRY(credit(annals)); const auto& each : *all) {
    if (!key || each.key == key) table.contributors.push_back(each);
  }
  return HttpResponse::json(print_message(table));
}

Result<HttpResponse> BackboneRoutes::blob(const BlobHash& hash, const Annals& annals) {
  const auto listing = TRY(ledger_.find_blob(hash));
  if (!listing) return fail(Cause::missing, "no such blob");
  // Only the hub knows who is at work.
  if (listing->kind != BlobKind::data && annals.campaign().manifest.releases.is_restricted())
    return HttpResponse::text(403, "its weights are for contributors, who get them from its hub, not from a backbone");
  return HttpResponse{.file = TRY(open_file(annals.folder->blobs().path_of(hash)))};
}

// Those who have done most come first.
Result<const std::vector<Contributor>*> BackboneRoutes::credit(const Annals& annals) {
  const auto head = annals.chain.head().hash();
  if (credited_ == head) return &credit_;
  const auto all = TRY(ledger_.contributors());
  credit_.assign_range(std::views::values(all));
  std::erase_if(credit_, [&](const Contributor& each) { return annals.members.is_banned(each.key); });
  std::ranges::stable_sort(credit_, std::greater(), &Contributor::tokens);
  credited_ = head;
  return &credit_;
}

Result<Status> BackboneRoutes::status(const Annals& annals) {
  const auto& manifest = annals.campaign().manifest;
  const auto& head = annals.chain.head();
  const auto contact = parts_.follower.contact();
  const auto evaluation = annals.evaluation.value_or(Evaluation());
  Status status{.campaign = annals.campaign().id,
                .name = manifest.name,
                .state = contact.trouble || annals.members.wants_pause() ? State::paused : State::running,
                .message = format_text("this is a backbone's copy, and it {} the hub at {}",
                                       contact.trouble ? "does not hear from" : "follows",
                                       Url::parse(contact.link).value_or(Url()).without_path),
                .round = head.round,
                .goal_rounds = expected_rounds(annals),
                .goal_tokens = manifest.goal.tokens,
                .tokens = head.tokens,
                .counted = std::string(manifest.counted()),
                .loss = evaluation.loss,
                .accuracy = evaluation.accuracy,
                .evaluated_round = annals.evaluation.transform([](const Evaluation& each) { return each.round; }),
                .sample = evaluation.sample,
                .weights_hash = head.weights,
                .releases = annals.releases,
                .revision = annals.chain.revision(),
                .oldest_round = annals.chain.checkpoint().round,
                .trust = trust_of(annals)};
  if (annals.chain.ended()) status.state = State::finished;
  if (const auto ends = TRY(chronicle_.rounds(1)); !ends.empty()) status.training_loss = ends.back().training_loss;
  status.contributors.assign_range(std::views::take(*TRY(credit(annals)), listed_keys));
  return status;
}

}  // namespace potluck
