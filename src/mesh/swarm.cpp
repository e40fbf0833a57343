#include "mesh/swarm.h"

#include <algorithm>
#include <random>
#include <ranges>

#include "base/log.h"
#include "base/threads.h"
#include "mesh/hops.h"

namespace potluck {
namespace {

// Below this, asking where to get it costs more time than the hub saves.
constexpr std::uint64_t least_bytes = 256 * limits::KiB;
constexpr std::size_t swarm_lanes = 4;
constexpr Duration piece_time = std::chrono::seconds(30);
constexpr Duration shun_time = std::chrono::minutes(1);
constexpr Duration first_wait{25};
constexpr Duration longest_wait{500};
// After so long without a piece it takes one from the hub, whoever claims to have them or to be fetching them.
constexpr Duration despair_time = std::chrono::seconds(10);

}  // namespace

// The pieces of one call, which its lanes share.
class Swarm::Haul {
 public:
  Haul(Swarm& swarm, const Peer& hub, std::span<const Wanted> wanted) : swarm_(swarm), hub_(hub) {
    for (const auto& each : wanted) {
      if (swarm.store_.has(each.piece)) {
        got_.push_back(each.piece);
      } else if (!std::ranges::contains(open_, each.piece, &Wanted::piece)) {
        open_.push_back(each);
      }
    }
    // So that a crowd which starts together soon has different pieces to give.
    std::ranges::shuffle(open_, std::mt19937(std::random_device()()));
  }

  std::size_t count_open() const { return open_.size(); }

  Result<> run_lane(const std::stop_token& stop) {
    for (auto wait = first_wait; !stop.stop_requested();) {
      std::unique_lock asking(asking_);
      const auto want = next_want();
      if (want.pieces.empty() && want.got.empty() && !want.missed) return {};
      auto lead = TRY(ask_peer<Lead>(swarm_.calls_, hub_, PeerRoute::want, want, stop));
      const auto wanted = claim(lead);
      if (!wanted && !want.pieces.empty()) sleep_for(std::exchange(wait, std::min(2 * wait, longest_wait)), stop);
      asking.unlock();
      if (!wanted) continue;
      wait = first_wait;
      TRY(follow(lead, *wanted, stop));
    }
    return fail(Cause::cancelled, "cancelled");
  }

 private:
  Want next_want() {
    const std::scoped_lock lock(mutex_);
    Want want{.shunned = swarm_.shunned()};
    for (const auto& each : std::views::take(std::views::reverse(open_), Want::most_pieces))
      want.pieces.push_back(each.piece);
    for (; !got_.empty() && want.got.size() < Want::most_pieces; got_.pop_back()) want.got.push_back(got_.back());
    if (missed_.empty()) return want;
    want.missed = missed_.back();
    missed_.pop_back();
    return want;
  }

  std::optional<Wanted> claim(Lead& lead) {
    const std::scoped_lock lock(mutex_);
    if (!open_.empty() && clock_now() - progress_ > despair_time) {
      if (lead.piece && lead.from) missed_.push_back(*lead.piece);
      lead = {.piece = lead.piece.value_or(open_.back().piece)};
    }
    const auto found =
        std::ranges::find(open_, lead.piece, [](const Wanted& each) { return std::optional(each.piece); });
    if (found == open_.end()) return std::nullopt;
    const auto wanted = *found;
    open_.erase(found);
    return wanted;
  }

  Result<> follow(const Lead& lead, const Wanted& wanted, const std::stop_token& stop) {
    auto bytes = lead.from ? swarm_.take_from(*lead.from, wanted.piece, stop) : swarm_.take_from_origin(wanted, stop);
    if (bytes && !lead.from && hash_of(*bytes) != wanted.piece)
      bytes = fail(Cause::damaged, "the hub's copy of piece {} does not match its hash", wanted.piece.brief());
    if (bytes) TRY(swarm_.store_.put(wanted.piece, *bytes));
    if (!bytes && !lead.from) return std::unexpected(bytes.error());
    const std::scoped_lock lock(mutex_);
    (bytes ? got_ : missed_).push_back(wanted.piece);
    if (bytes) progress_ = clock_now();
    if (!bytes) open_.push_back(wanted);
    return {};
  }

  Swarm& swarm_;
  const Peer& hub_;
  std::mutex asking_;  // one lane at a time, so that two are never led to one piece
  std::mutex mutex_;
  std::vector<Wanted> open_;
  std::vector<BlobHash> got_;  // these two are yet to be told to the hub
  std::vector<BlobHash> missed_;
  Time progress_ = clock_now();
};

std::vector<VolunteerKey> Swarm::shunned() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(shunned_, [now = clock_now()](const auto& each) { return now > each.second; });
  return {std::from_range, std::views::take(std::views::keys(shunned_), Want::most_shunned)};
}

Result<Bytes> Swarm::take_from(const Peer& peer, const BlobHash& piece, const std::stop_token& stop) {
  auto bytes = calls_.call(peer, request_for(PeerRoute::piece, Named{piece}), piece_bytes, piece_time, stop);
  if (bytes ? hash_of(*bytes) == piece : bytes.error().cause == Cause::missing) return bytes;
  const bool lied = bytes || bytes.error().cause == Cause::damaged;
  std::unique_lock lock(mutex_);
  auto& until = shunned_[peer.key];
  const bool known = until == Time::max();
  until = lied || known ? Time::max() : clock_now() + shun_time;
  lock.unlock();
  if (!lied) return bytes;
  if (!known) log_warning(format_text("{}dropped peer {}, which served a bad piece", label_, peer.key.brief()));
  calls_.drop(peer.key);
  return fail(Cause::damaged, "its piece does not match the hash");
}

// A new connection for each blob would cost a handshake and TCP's slow start: many round trips for one piece.
Result<Bytes> Swarm::take_from_origin(const Wanted& wanted, const std::stop_token& stop) {
  KeptOrigin origin;
  std::unique_lock lock(mutex_);
  if (!idle_origins_.empty()) {
    origin = std::move(idle_origins_.back());
    idle_origins_.pop_back();
  }
  lock.unlock();
  if (!origin.read) origin.read = make_origin_(origin.stop.get_token());
  auto bytes = [&] {
    const std::stop_callback relay(stop, [&] { origin.stop.request_stop(); });
    return origin.read(wanted);
  }();
  lock.lock();
  if (bytes && !origin.stop.stop_requested()) idle_origins_.push_back(std::move(origin));
  return bytes;
}

Result<> Swarm::gather(const Peer& hub, std::span<const Wanted> wanted, const std::stop_token& stop) {
  Haul haul(*this, hub, wanted);
  return each_at_once(std::clamp<std::size_t>(haul.count_open(), 1, swarm_lanes),
                      [&](std::size_t) { return haul.run_lane(stop); });
}

Result<> Swarm::prefetch(const Peer& hub, std::span<const BlobHash> blobs, const std::stop_token& stop) {
  std::vector<Wanted> wanted;
  for (const auto& blob : std::views::take(blobs, store_.room_bytes() / piece_bytes)) wanted.push_back({blob, blob});
  return gather(hub, wanted, stop);
}

Result<> Swarm::fetch(const Peer& hub, const BlobHash& blob, std::uint64_t max_bytes, const Sink& sink,
                      const std::stop_token& stop) {
  if (const auto kept = store_.get(blob); kept && kept->size() <= max_bytes) return sink(0, *kept);
  if (max_bytes < least_bytes) return fail(Cause::missing, "it is small");
  const auto [bytes, pieces] = TRY(ask_peer<PieceList>(calls_, hub, PeerRoute::pieces, Named{blob}, stop));
  if (bytes < least_bytes || bytes > std::min(max_bytes, store_.room_bytes() - piece_bytes) ||
      pieces.size() != (bytes + piece_bytes - 1) / piece_bytes) {
    return fail(Cause::missing, "it is small, or too large");
  }
  std::vector<Wanted> wanted;
  for (std::uint64_t offset = 0; offset < bytes; offset += piece_bytes) {
    wanted.push_back(
        {pieces[wanted.size()], blob, offset, pieces.size() == 1 ? 0 : std::min(piece_bytes, bytes - offset)});
  }
  TRY(gather(hub, wanted, stop));
  for (const auto& each : wanted) TRY(sink(each.offset, TRY(store_.get(each.piece))));
  return {};
}

}  // namespace potluck
