// How a hub gets a scattered contribution after all, for an audit or a heal.
#include <ranges>

#include "mesh/collector.h"

namespace potluck {
namespace {

// Those that may aggregate come first, and volunteers keep their own.
constexpr std::size_t most_asked = 256;

}  // namespace

Result<Bulk> Collector::assemble(const Parcel& parcel, const Holders& holders, const fs::path& scratch,
                                 const std::stop_token& stop) {
  const auto fetch = [&](PeerRoute route, std::uint32_t slice, std::span<std::uint8_t> into, const auto& is_sound) {
    for (const auto& [peer, stretch] : holders) {
      if (stretch.parcel != parcel || (route == PeerRoute::slice && (slice < stretch.first || slice >= stretch.end)))
        continue;
      const auto bytes = own_.call(peer, request_for(route, Stretch{parcel, slice, slice + 1}), into.size(), stop);
      if (!bytes || bytes->size() != into.size()) continue;
      std::ranges::copy(*bytes, into.begin());
      if (is_sound()) return Result<>();
    }
    return Result<>(fail(Cause::missing, "no peer has slice {}", slice));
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
  if (hash_of(payload.bytes()) == parcel.ref.hash) return payload;
  return fail(Cause::missing, "it does not match its hash");
}

Result<Bulk> Collector::recall(const BlobHash& hash, const fs::path& scratch, const std::stop_token& stop) {
  auto peers = directory_.everyone(clock_now());
  peers.insert(peers.begin(), Peer{hub_});
  peers.resize(std::min(peers.size(), most_asked));
  std::vector<Holdings> holdings(peers.size());
  std::ignore = each_at_once(peers.size(), [&](std::size_t i) -> Result<> {
    holdings[i] = own_.call(peers[i], request_for(PeerRoute::holdings, Named{hash}), limits::MiB, stop)
                      .and_then(decode_from_peer<Holdings>)
                      .value_or(Holdings());
    return {};
  });
  Holders holders;
  for (const auto& [peer, held] : std::views::zip(peers, holdings)) {
    for (const auto& stretch : held.stretches) holders.emplace_back(peer, stretch);
  }
  constexpr std::size_t most_tried = 8;
  std::vector<Parcel> tried;
  for (const auto& [peer, stretch] : holders) {
    const auto& parcel = stretch.parcel;
    if (parcel.ref.hash != hash || std::ranges::contains(tried, parcel) || tried.size() == most_tried) continue;
    if (auto payload = assemble(tried.emplace_back(parcel), holders, scratch, stop)) return payload;
  }
  return fail(Cause::missing, "the peers that held contribution {} have gone, or have pruned it", hash.brief());
}

}  // namespace potluck
