// The hosts of one set of weights that a peer has found, and that the hub lets host.
#pragma once

#include <mutex>

#include "experts/placing.h"

namespace potluck {

// In the DHT.
std::string block_name(std::uint32_t block);

// For any thread.
class KnownHosts {
 public:
  static constexpr std::size_t most_hosts = 1024;
  using MayHost = std::function<bool(const VolunteerKey&, const std::stop_token&)>;

  struct Choice {
    Peer host;
    std::uint32_t end = 0;  // of its blocks
  };

  // The node must outlive it.
  KnownHosts(Node& node, MayHost may_host, const VolunteerKey& self, const BlobHash& weights, std::uint32_t blocks);

  // Asks the DHT who has these blocks, and then those and all that it knows for their cards. It forgets any that gives
  // none.
  void survey(BlockSpan sought, const std::stop_token& stop);
  // One that the next survey asks too.
  void note(const VolunteerKey& key);
  HostCards cards() const;

  // Of the ready hosts of this block: the one that has failed least, reaches furthest and answers soonest. It waits
  // for one, and looks for more meanwhile.
  Result<Choice> choose(std::uint32_t block, Duration patience, const std::stop_token& stop);
  // It is passed over for a second, and up to eight with further failures, until it is forgiven.
  void blame(const VolunteerKey& key);
  void forgive(const VolunteerKey& key);

 private:
  struct Listing {
    Peer peer;
    std::optional<HostCard> card;
    Duration latency{0};
  };
  struct Record {
    std::uint32_t failures = 0;
    Time rests_until = Time::min();
  };

  void note(const Peer& peer);
  void ask(const Peer& peer, const std::stop_token& stop);
  std::optional<Choice> best(std::uint32_t block);

  Node& node_;
  MayHost may_host_;
  VolunteerKey self_;
  BlobHash weights_;
  std::uint32_t blocks_;
  mutable std::mutex mutex_;
  std::map<VolunteerKey, Listing> listings_;
  std::map<VolunteerKey, Record> records_;
};

}  // namespace potluck
