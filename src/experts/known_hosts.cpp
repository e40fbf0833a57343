#include "experts/known_hosts.h"

#include <ranges>

#include "base/log.h"
#include "base/threads.h"
#include "base/wording.h"

namespace potluck {
namespace {

constexpr Duration card_time = std::chrono::seconds(10);
constexpr Duration look_time{500};
constexpr Duration first_rest = std::chrono::seconds(1);
constexpr std::uint32_t most_doublings = 3;
constexpr unsigned lookups_at_once = 8;
constexpr unsigned cards_at_once = 32;

}  // namespace

std::string block_name(std::uint32_t block) { return format_text("block {}", block); }

KnownHosts::KnownHosts(Node& node, MayHost may_host, const VolunteerKey& self, const BlobHash& weights,
                       std::uint32_t blocks)
    : node_(node), may_host_(std::move(may_host)), self_(self), weights_(weights), blocks_(blocks) {}

void KnownHosts::note(const Peer& peer) {
  const std::scoped_lock lock(mutex_);
  if (peer.key == self_ || (listings_.size() == most_hosts && !listings_.contains(peer.key))) return;
  if (auto& known = listings_[peer.key].peer; known.addresses.empty() || !peer.addresses.empty()) known = peer;
}

void KnownHosts::note(const VolunteerKey& key) { note(Peer{key}); }

void KnownHosts::ask(const Peer& peer, const std::stop_token& stop) {
  std::optional<HostCard> card;
  const bool may_host = may_host_(peer.key, stop);
  const auto began = clock_now();
  if (may_host) {
    const auto given =
        node_.call(peer, request_for(PeerRoute::card, Named{weights_}), limits::note_bytes, card_time, stop)
            .and_then([this](const Bytes& bytes) { return read_card(bytes, blocks_); });
    if (given) card = *given;
  }
  const std::scoped_lock lock(mutex_);
  if (card) {
    listings_[peer.key] = {peer, card, clock_now() - began};
  } else {
    listings_.erase(peer.key);
  }
}

void KnownHosts::survey(BlockSpan sought, const std::stop_token& stop) {
  parallel_for(sought.count(), lookups_at_once, [&](std::size_t i) {
    const auto found = node_.find(block_name(sought.first + static_cast<std::uint32_t>(i)), stop);
    for (const auto& peer : found.value_or(std::vector<Peer>())) note(peer);
  });
  std::unique_lock lock(mutex_);
  const std::vector known(std::from_range, std::views::values(listings_));
  lock.unlock();
  parallel_for(known.size(), cards_at_once, [&](std::size_t i) { ask(known[i].peer, stop); });
}

HostCards KnownHosts::cards() const {
  const std::scoped_lock lock(mutex_);
  HostCards cards;
  for (const auto& [key, listing] : listings_) {
    if (listing.card) cards[key] = *listing.card;
  }
  return cards;
}

std::optional<KnownHosts::Choice> KnownHosts::best(std::uint32_t block) {
  const std::scoped_lock lock(mutex_);
  std::map<std::tuple<std::uint32_t, std::uint32_t, Duration>, Choice> ranked;
  for (const auto& [key, listing] : listings_) {
    const auto card = listing.card.value_or(HostCard());
    const auto record = records_.contains(key) ? records_.at(key) : Record();
    if (card.ready && card.span.holds(block) && clock_now() >= record.rests_until)
      ranked[{record.failures, blocks_ - card.span.end, listing.latency}] = {listing.peer, card.span.end};
  }
  return ranked.empty() ? std::nullopt : std::optional(ranked.begin()->second);
}

Result<KnownHosts::Choice> KnownHosts::choose(std::uint32_t block, Duration patience, const std::stop_token& stop) {
  const auto deadline = clock_now() + patience;
  for (int looks = 0; !stop.stop_requested(); ++looks) {
    if (auto choice = best(block)) return *std::move(choice);
    if (looks > 0 && clock_now() >= deadline) {
      return fail(Cause::failed,
                  "no host has served block {} for {}. An invited or trusted key can, with `potluck serve LINK`.",
                  block, say_seconds(seconds_of(patience)));
    }
    if (looks == 1) log_info(format_text("waiting for a host of block {}", block));
    if (looks > 0) sleep_for(look_time, stop);
    survey({block, block + 1}, stop);
  }
  return fail(Cause::cancelled, "cancelled");
}

void KnownHosts::blame(const VolunteerKey& key) {
  const std::scoped_lock lock(mutex_);
  auto& record = records_[key];
  // Calls that were under way together fail together.
  if (clock_now() >= record.rests_until)
    record.rests_until = clock_now() + first_rest * (1 << std::min(record.failures++, most_doublings));
}

void KnownHosts::forgive(const VolunteerKey& key) {
  const std::scoped_lock lock(mutex_);
  records_.erase(key);
}

}  // namespace potluck
