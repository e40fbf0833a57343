// What the hub lets other keys do, as a peer has last heard it.
#pragma once

#include <atomic>
#include <map>

#include "base/threads.h"
#include "client/peer_links.h"
#include "mesh/peer_messages.h"

namespace potluck {

// For any thread.
class Leaves {
 public:
  // The links must outlive it, or else `close`.
  explicit Leaves(PeerLinks& links) : links_(links) {}
  Leaves(Leaves&&) = delete;
  ~Leaves() { close(); }

  // The hub's word is asked again after ten seconds, and holds until a new one comes.
  Result<Leave> of(const VolunteerKey& key, const std::stop_token& stop);
  bool may_host(const VolunteerKey& key, const std::stop_token& stop) { return of(key, stop).value_or(Leave()).hosts; }
  // The hub, as it last welcomed this peer.
  Peer hub(const std::stop_token& stop);
  // It asks no more on a thread of its own.
  void close();

 private:
  Result<Leave> ask(const VolunteerKey& key, const std::stop_token& stop);

  PeerLinks& links_;
  std::mutex mutex_;
  Peer hub_;
  std::map<VolunteerKey, std::pair<Leave, Time>> leaves_;
  std::stop_source closing_;
  std::atomic<std::size_t> refreshing_count_ = 0;
  std::unique_ptr<TaskThread> refreshing_ = std::make_unique<TaskThread>();
};

}  // namespace potluck
