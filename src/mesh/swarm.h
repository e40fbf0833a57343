// Fetches blobs in pieces from many peers at once, where the hub's tracker leads it, and checks each piece.
#pragma once

#include "mesh/peer_messages.h"
#include "mesh/piece_store.h"

namespace potluck {

// For any thread.
class Swarm {
 public:
  struct Wanted {
    BlobHash piece;
    BlobHash blob;
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;  // 0 if it is the whole blob
  };
  // The last resort. Each is for one thread at a time, and is kept for later pieces until it fails or is stopped.
  using Origin = std::function<Result<Bytes>(const Wanted&)>;
  using Sink = std::function<Result<>(std::uint64_t offset, ByteView)>;

  // The calls and the store must outlive it. `label` is for the log.
  Swarm(PeerCalls& calls, PieceStore& store, std::function<Origin(const std::stop_token&)> make_origin,
        std::string label)
      : calls_(calls), store_(store), make_origin_(std::move(make_origin)), label_(std::move(label)) {}

  // Puts blobs of one piece each in the store, as many as it has room for.
  Result<> prefetch(const Peer& hub, std::span<const BlobHash> blobs, const std::stop_token& stop);
  // Fails with Cause::missing for one that is not worth the calls.
  Result<> fetch(const Peer& hub, const BlobHash& blob, std::uint64_t max_bytes, const Sink& sink,
                 const std::stop_token& stop);

 private:
  class Haul;
  struct KeptOrigin {
    std::stop_source stop;  // its own, as it outlasts the call for which it was made
    Origin read;
  };

  Result<> gather(const Peer& hub, std::span<const Wanted> wanted, const std::stop_token& stop);
  Result<Bytes> take_from(const Peer& peer, const BlobHash& piece, const std::stop_token& stop);
  Result<Bytes> take_from_origin(const Wanted& wanted, const std::stop_token& stop);
  std::vector<VolunteerKey> shunned();

  PeerCalls& calls_;
  PieceStore& store_;
  std::function<Origin(const std::stop_token&)> make_origin_;
  std::string label_;
  std::mutex mutex_;
  std::map<VolunteerKey, Time> shunned_;  // until when
  std::vector<KeptOrigin> idle_origins_;  // the latest used last
};

}  // namespace potluck
