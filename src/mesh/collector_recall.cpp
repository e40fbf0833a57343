// How a hub gets a scattered contribution after all, for an audit or a heal.
#include <ranges>

#include "mesh/collector.h"

namespace potluck {
namespace {

constexpr std::size_t most_asked = 256;

}  // namespace

// Its maker comes last, as it may be a cheat who would only stall.
Collector::Whereabouts Collector::locate(const Parcel& parcel, const VolunteerKey& maker, const std::stop_token& stop) {
  auto peers = directory_.aggregators(clock_now());
  peers.insert(peers.begin(), Peer{hub_});
  peers.resize(std::min(peers.size(), most_asked));
  std::vector<Holdings> holdings(peers.size());
  std::ignore = each_at_once(peers.size(), [&](std::size_t i) -> Result<> {
    holdings[i] = own_.call(peers[i], request_for(PeerRoute::holdings, Stretch{parcel}), limits::MiB, stop)
                      .and_then(decode_from_peer<Holdings>)
                      .value_or(Holdings());
    return {};
  });
  Whereabouts found;
  for (const auto& [peer, held] : std::views::zip(peers, holdings)) {
    for (const auto& stretch : held.stretches) found.emplace_back(peer, stretch);
  }
  if (const auto peer = directory_.find(maker, clock_now())) found.emplace_back(*peer, Stretch{parcel, 0, UINT32_MAX});
  return found;
}

Result<Bulk> Collector::recall(const Parcel& parcel, const VolunteerKey& maker, const fs::path& scratch,
                               const std::stop_token& stop) {
  const auto holders = locate(parcel, maker, stop);
  const auto gone =
      fail(Cause::missing, "the peers that held contribution {} have gone, or have pruned it", parcel.ref.hash.brief());
  const auto fetch = [&](PeerRoute route, std::uint32_t slice, std::span<std::uint8_t> into,
                         const auto& is_sound) -> Result<> {
    for (const auto& [peer, stretch] : holders) {
      if (route == PeerRoute::slice && (slice < stretch.first || slice >= stretch.end)) continue;
      const auto bytes = own_.call(peer, request_for(route, Stretch{parcel, slice, slice + 1}), into.size(), stop);
      if (!bytes || bytes->size() != into.size()) continue;
      std::ranges::copy(*bytes, into.begin());
      if (is_sound()) return {};
    }
    return gone;
  };
  Bytes head(format_.head_bytes());
  TRY(fetch(PeerRoute::head, 0, head, [&] { return format_.check_head(parcel.ref, head).has_value(); }));
  auto payload = TRY(Bulk::zeros(parcel.ref.bytes, scratch));
  std::ranges::copy(head, payload.bytes().begin());
  const auto parts = format_.parts_of(payload.bytes());
  const auto visit = [&](std::uint32_t, std::size_t slice) {
    const auto place = parts.at(slice);
    const auto into = payload.bytes().subspan(place.data() - payload.bytes().data(), place.size());
    return fetch(PeerRoute::slice, static_cast<std::uint32_t>(slice), into, [&] { return parts.matches_hash(slice); });
  };
  TRY(each_slice_by_peer(format_.slices().size(), [](std::size_t) { return std::optional(0U); }, visit));
  if (hash_of(payload.bytes()) != parcel.ref.hash) return gone;
  return payload;
}

}  // namespace potluck
