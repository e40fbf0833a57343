// How a campaign's shell sends volunteers to mirrors, a bucket and peers.
#include "base/text.h"
#include "mesh/plan_json.h"
#include "protocol/routes.h"
#include "server/campaign_shell.h"
#include "server/hub_mesh.h"

namespace potluck {
namespace {

std::optional<BlobHash> hash_after(std::string_view route, std::string_view start) {
  return route.starts_with(start) ? BlobHash::parse(route.substr(start.size())) : std::nullopt;
}

HttpResponse address_response(const std::optional<std::string>& address) {
  if (!address) return HttpResponse::text(404, "The hub serves that itself, if it has it.");
  return HttpResponse::typed("text/plain", *address);
}

}  // namespace

HttpResponse CampaignShell::sources() const {
  Sources sources{.bucket = books_->offload != nullptr};
  for (const auto& mirror : mirrors_)
    sources.mirrors.push_back(format_text("{}{}{}", mirror, routes::campaigns, campaign().id.hex()));
  return HttpResponse::json(print_message(sources));
}

bool CampaignShell::awaits_hosts() const {
  return books_->experts && is_over(campaign().manifest, hub_) && books_->experts->any_held();
}

HttpResponse CampaignShell::saved_expert(std::string_view name) {
  const auto expert = withheld_but_ == nullptr && books_->experts ? parse_count(name) : std::nullopt;
  auto file = expert ? books_->experts->file_of(*expert) : fail(Cause::missing, "no such expert");
  if (!file) return HttpResponse::text(404, "The hub has no such expert.");
  if (hub_.budget().spent()) return HttpResponse::text(503, "The hub has used up its budget of traffic for now.");
  if (awaits_hosts()) return HttpResponse::text(409, "Hosts are saving their last steps. Ask again soon.");
  return {.file = *std::move(file)};
}

HttpResponse CampaignShell::describe_mesh(std::string_view route) const {
  auto* mesh = books_->mesh.get();
  if (mesh == nullptr || withheld_but_ != nullptr) return HttpResponse::text(404, "The campaign has no peer links.");
  if (route == routes::mesh) return HttpResponse::json(text_of(encode_for_peer(mesh->offer())));
  const auto averaging = mesh->directory().averaging(clock_now());
  if (!averaging)
    return HttpResponse::text(404, format_text("Results go to the hub, as {}.", averaging.error().message));
  return HttpResponse::json(print_averaging(*averaging));
}

void CampaignShell::handle_get(Exchange exchange, std::string_view route, std::optional<VolunteerKey> caller) {
  auto* offload = books_->offload.get();
  if (route == routes::sources) return respond(exchange, counted(sources(), hub_, true));
  if (route.starts_with(routes::experts)) return respond(exchange, saved_expert(route.substr(routes::experts.size())));
  if (route == routes::mesh || route == routes::plan)
    return respond(exchange, counted(describe_mesh(route), hub_, true));
  if (const auto hash = hash_after(route, routes::address)) {
    if (offload == nullptr || withheld_but_ != nullptr || !downloads_.offers(*hash, hub_))
      return respond(exchange, address_response({}));
    return offload->locate(*hash, on_server([this, exchange](const std::optional<std::string>& address) {
      respond(exchange, counted(address_response(address), hub_));
    }));
  }
  auto response = get(route, caller);
  const auto hash = hash_after(route, "blobs/");
  if (response.status != 404 || !hash) return respond(exchange, std::move(response));
  handle_absent_blob(exchange, *hash, caller);
}

void CampaignShell::handle_absent_blob(Exchange exchange, const BlobHash& hash, std::optional<VolunteerKey> caller) {
  const bool in_bucket = books_->offload && books_->offload->has(hash);
  const auto done = on_server([=, this](const Result<fs::path>& brought) {
    respond(exchange, brought || !in_bucket ? get("blobs/" + hash.hex(), caller)
                                            : HttpResponse::text(503, "The hub cannot reach its bucket."));
  });
  if (in_bucket) return books_->offload->bring(hash, done);
  // Or anyone could have the hub fetch all that peers have spared it.
  if (books_->mesh && caller && hub_.members().is_trusted(*caller)) return books_->mesh->bring(hash, done);
  respond(exchange, get("blobs/" + hash.hex(), caller));
}

void CampaignShell::handle_scattered(Caller caller, ByteView body) {
  auto submission = hub_.vet(caller, body);
  if (!submission) return;
  auto profile = books_->mesh ? books_->mesh->collector().profile_of(*submission) : std::nullopt;
  if (!profile) return hub_.handle_collected(caller, *submission, fail(Cause::missing, "no aggregator has it"));
  submission->scattered = true;
  submission->profile = *std::move(profile);
  hub_.handle_collected(caller, *std::move(submission), Bulk());
}

void CampaignShell::handle_upload(Caller caller, std::string_view route, ByteView body) {
  const auto submission = hub_.vet(caller, body);
  if (!submission) return;
  // Nothing of a private campaign's travels in the clear.
  auto* offload = campaign().manifest.trust.is_private() ? nullptr : books_->offload.get();
  if (route == routes::upload || offload == nullptr) {
    return hub_.handle_address(caller, *submission,
                               offload == nullptr ? std::nullopt : offload->address_for(*submission));
  }
  offload->collect(*submission, on_server([this, caller, kept = *submission](const Result<Bulk>& payload) {
    hub_.handle_collected(caller, kept, payload);
  }));
}

}  // namespace potluck
