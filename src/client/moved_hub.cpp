#include "client/moved_hub.h"

#include "base/alarm.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "mesh/hops.h"
#include "protocol/routes.h"

namespace potluck {
namespace {

constexpr std::string_view note_magic = "potluck-moved-1";
constexpr Duration offer_time = std::chrono::seconds(10);

fs::path note_path(const Link& link) {
  return find_home()
      .transform([&](const Home& home) { return home.data / "moved" / link.campaign.hex(); })
      .value_or("");
}

// It holds only for the link that was followed, so that a newer one from the owner wins.
std::string note_start(const Link& link) { return format_text("{} {} ", note_magic, link.url); }

// A stranger's word must not aim a volunteer at its home network.
std::optional<std::string> allowed_url(const Link& link, std::string_view text, bool private_addresses) {
  const auto other = Link::parse(text);
  if (!other || other->campaign != link.campaign || !(private_addresses || is_public_host(other->host)))
    return std::nullopt;
  return other->url;
}

}  // namespace

Result<FoundOffer> fetch_offer(Remote& remote) {
  auto reply = TRY(remote.get_plain(routes::mesh, limits::message_bytes));
  if (reply.status >= 500) return fail(Cause::unreachable, "the hub answers with HTTP status {}", reply.status);
  if (reply.status != 200) return fail(Cause::missing, "the hub offers no peer links");
  auto offer = decode_from_peer<MeshOffer>(reply.body);
  if (!offer) return fail(Cause::failed, "the hub's peer links need a newer Potluck");
  return FoundOffer{*std::move(offer), std::move(reply.peer)};
}

void follow_moves(const Link& link, const std::stop_token& stop) {
  const auto path = note_path(link);
  const auto note = read_file(path, limits::message_bytes).value_or(Bytes());
  if (const auto start = note_start(link); text_of(note).starts_with(start) && !link.detours->moved()) {
    if (const auto url = allowed_url(link, text_of(note).substr(start.size()), true)) {
      log_info(format_text("the owner has moved this campaign to {}, as {} notes", printable(*url), path.string()));
      link.detours->move_to(*url);
    }
  }
  const Alarm alarm(offer_time, stop);
  Remote remote(link, alarm.token());
  const auto found = fetch_offer(remote);
  if (!found || !found->offer.hub) return;
  if (const auto url = allowed_url(link, *found->offer.hub, !is_public_host(found->host))) {
    log_info(format_text("that is a backbone, which sends volunteers on to the hub at {}", printable(*url)));
    link.detours->move_to(*url);
  }
}

TermIndex find_promoted_hub(Node& node, const Link& link, const BlobHash& proof, TermIndex known,
                            bool private_addresses, const std::stop_token& stop) {
  std::optional<std::string> best;
  std::mutex mutex;
  // All at once, as anyone may announce the name and then keep silent.
  const auto peers = node.find(hub_name, stop).value_or(std::vector<Peer>());
  std::ignore = each_at_once(link.owner ? peers.size() : 0, [&](std::size_t i) -> Result<> {
    const auto notice = ask_peer<HubNotice>(node, peers[i], PeerRoute::hub, Named{proof}, stop).value_or(HubNotice());
    const auto url = allowed_url(link, notice.link, private_addresses);
    if (!url) return {};
    const auto holders = holders_of(link.campaign, link.owner, notice.terms);
    const std::scoped_lock lock(mutex);
    if (!holders || holders->hub.bytes != peers[i].key.bytes || holders->term <= known) return {};
    known = holders->term;
    best = url;
    return {};
  });
  if (!best) return known;
  log_info(format_text("the owner has promoted another hub, and the campaign goes on at {}", printable(*best)));
  link.detours->move_to(*best);
  const auto path = note_path(link);
  const auto saved = make_folder(path.parent_path()).and_then([&] {
    return write_file(path, bytes_of(note_start(link) + *best + "\n"));
  });
  if (!saved) log_warning(saved.error().message + ". After a restart, join with the new link.");
  return known;
}

}  // namespace potluck
