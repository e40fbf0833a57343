#include "server/downloads.h"

#include "base/text.h"
#include "base/wording.h"
#include "protocol/routes.h"

namespace potluck {
namespace {

// 401 asks for a sealed call. 403 is worth another try for a volunteer whose hub has just restarted.
HttpResponse weights_withheld(const Manifest& manifest, bool sealed) {
  return HttpResponse::text(sealed ? 403 : 401,
                            format_text("its weights are for volunteers at work, and for those with a credit of {}",
                                        say_count(manifest.releases.credit, manifest.counted())));
}

HttpResponse over_budget() {
  return HttpResponse::text(503, "The hub has used up its budget of traffic for now. Try again later.");
}

}  // namespace

HttpResponse envelopes_response(std::span<const Signed> messages) {
  HttpResponse response;
  for (const auto& message : messages) append(response.body, message.encode());
  return response;
}

HttpResponse counted(HttpResponse response, Hub& hub, bool one_time) {
  response.count = [&traffic = hub.traffic(), one_time](std::uint64_t read, std::uint64_t written) {
    traffic.up += read;
    (one_time ? traffic.one_time : traffic.down) += written;
  };
  return response;
}

HttpResponse charged(HttpResponse response, Hub& hub) {
  if (response.count) return response;
  response.count = [&budget = hub.budget()](std::uint64_t read, std::uint64_t written) {
    budget.charge(read + written);
  };
  return response;
}

HttpResponse Downloads::get(std::string_view route, Hub& hub, std::optional<VolunteerKey> caller) {
  const auto [kind, name] = split_once(route, '/');
  auto found = find(kind, name, hub, caller);
  if (found) return std::move(*found);
  if (found.error().cause == Cause::missing)
    return HttpResponse::text(404, "The hub has no such thing, or has pruned it.");
  log_warning(found.error().message);
  return HttpResponse::text(500, "The hub cannot read its own files.");
}

Result<HttpResponse> Downloads::find(std::string_view kind, std::string_view name, Hub& hub,
                                     std::optional<VolunteerKey> caller) {
  if (kind == routes::terms && name.empty()) return HttpResponse{.body = copy_of(bytes_of(folder_.terms))};
  if (kind == "status" && name.empty()) return HttpResponse::json(print_message(hub.status()));
  if (kind == "manifest" && name.empty()) return counted(HttpResponse::json(folder_.founding.manifest_text), hub, true);
  if (kind == routes::amendments && name.empty()) return counted(envelopes_response(folder_.amendments), hub, true);
  if (const auto key = VolunteerKey::parse(name); kind == routes::credit && (key || name.empty())) {
    return !key && hub.budget().spent() ? over_budget() : HttpResponse::json(print_message(hub.credit(key)));
  }
  if (const auto hash = BlobHash::parse(name); hash && kind == "blobs") return blob(*hash, hub, caller);
  const auto index = parse_count(name);
  if (index && kind == "details")
    return hub.budget().spent() ? over_budget() : HttpResponse::json(TRY(ledger_.details({*index})));
  if (index && kind == "ledger") {
    // The keeper may be an entry ahead of the logic, and a reply must never seem to have lost one.
    const auto count = hub.chain().length() - std::min(*index, hub.chain().length());
    const auto entries = TRY(ledger_.entries({*index}, std::min(count, limits::entries_per_page)));
    return counted({.body = copy_of(bytes_of(entries))}, hub);
  }
  return fail(Cause::missing, "no such route");
}

bool Downloads::offers(const BlobHash& hash, Hub& hub) {
  const auto& manifest = folder_.campaign.manifest;
  const auto listing = ledger_.find_blob(hash).value_or(std::nullopt);
  if (!listing || listing->kind == BlobKind::draft || listing->kind == BlobKind::scattered ||
      manifest.trust.is_private())
    return false;
  if (listing->kind == BlobKind::data) return true;
  if (manifest.releases.is_restricted()) return false;
  hub.handle_download(listing->needed_until, clock_now());
  return true;
}

Result<HttpResponse> Downloads::blob(const BlobHash& hash, Hub& hub, std::optional<VolunteerKey> caller) {
  const bool trusted = caller && hub.members().is_trusted(*caller);
  if (trusted && std::ranges::contains(folder_.campaign.manifest.data.holdout, hash, &Shard::hash)) {
    return HttpResponse{.file = TRY(open_file(folder_.held_out().path_of(hash)))};
  }
  const auto listing = TRY(ledger_.find_blob(hash));
  if (!listing || (listing->kind == BlobKind::draft && !trusted)) return fail(Cause::missing, "no such blob");
  if (const auto& policy = folder_.campaign.manifest.releases;
      listing->kind != BlobKind::data && policy.is_restricted()) {
    if (!caller || !hub.may_have_weights(*caller))
      return weights_withheld(folder_.campaign.manifest, caller.has_value());
  }
  HttpResponse response{.file = TRY(open_file(folder_.blobs().path_of(hash)))};
  if (listing->kind != BlobKind::data) hub.handle_download(listing->needed_until, clock_now());
  // Steps still go out, so that those who are here do not fall behind and need a checkpoint.
  if (listing->kind != BlobKind::step && hub.budget().spent()) return over_budget();
  // Only what volunteers train with counts as their traffic.
  if (listing->kind != BlobKind::data && listing->kind != BlobKind::checkpoint && listing->kind != BlobKind::step &&
      listing->kind != BlobKind::brief) {
    return response;
  }
  return counted(std::move(response), hub, listing->kind != BlobKind::step);
}

}  // namespace potluck
