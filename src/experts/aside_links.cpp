#include "experts/aside_links.h"

#include "client/held_keys.h"

namespace potluck {
namespace {

constexpr int most_callers = 64;

// Each process needs a folder to itself. The next one finds the pieces that it fetched.
Result<fs::path> claim_folder(const fs::path& within, AsideLinks::Role role, Descriptor& lock) {
  const bool hosts = role == AsideLinks::Role::host;
  for (int number = 1; number <= (hosts ? 1 : most_callers); ++number) {
    auto folder = within / (hosts ? "host" : format_text("caller-{}", number));
    TRY(make_folder(folder));
    lock = TRY(try_lock_folder(folder));
    if (lock) return folder;
  }
  if (hosts) return fail(Cause::input, "this machine hosts blocks of that campaign already.");
  return fail(Cause::failed, "this machine calls that campaign's hosts {} times at once already.", most_callers);
}

}  // namespace

Result<> check_links_to_hosts(const Link& link, const std::stop_token& stop) {
  const auto linked = PeerLinks::check(link, stop);
  if (linked) return {};
  if (linked.error().cause == Cause::missing) {
    return fail(Cause::failed,
                "hosts are reached by peer links, and this campaign has none. Its hub needs --peer-port, and its "
                "weights must be for everyone.");
  }
  return fail(linked.error().cause, "hosts are reached by peer links, and there are none: {}", linked.error().message);
}

Result<std::unique_ptr<AsideLinks>> AsideLinks::open(const Campaign& campaign, const Link& link, Role role,
                                                     const NodeOptions& node, const std::stop_token& stop) {
  TRY(check_links_to_hosts(link, stop));
  const auto home = TRY(find_home());
  const bool nameless = role == Role::caller && campaign.manifest.trust.admission == Admission::open;
  const auto secret = nameless ? SecretKey(unpredictable<KeySeed>()) : TRY(volunteer_key(home));
  Descriptor lock;
  const auto folder = TRY(claim_folder(home.cache / "blocks" / link.campaign.hex(), role, lock));
  auto links =
      TRY(PeerLinks::start(campaign, link, secret, {.node = node, .aside = true, .folder = folder, .stop = stop}));
  auto self = std::make_unique<AsideLinks>(secret.public_key<VolunteerKey>(), std::move(lock), std::move(links));
  if (self->leaves_.hub(stop) != Peer()) return self;
  if (stop.stop_requested()) return fail(Cause::cancelled, "cancelled");
  return fail(Cause::failed, "the hub has not taken this machine's peer links, and hosts are reached by those.");
}

void AsideLinks::close() {
  leaves_.close();
  owned_.reset();
}

Result<> AsideLinks::check_hosting(const std::stop_token& stop) {
  if (TRY(leaves_.of(key_, stop)).hosts) return {};
  return fail(Cause::failed,
              "nobody can audit a host, so its key must be invited or trusted. Serve with --invite, or "
              "ask the owner to run `potluck trust LINK {}`.",
              key_.hex());
}

Result<Leave> AsideLinks::admit(const VolunteerKey& caller, const std::stop_token& stop) {
  const auto leave = TRY(leaves_.of(caller, stop));
  if (leave.calls) return leave;
  return fail(Cause::failed, "the hub does not admit key {}", caller.brief());
}

}  // namespace potluck
