// Keeps a backbone's copy up with its hub, and its peer links up with the campaign.
#pragma once

#include "backbone/copy.h"
#include "client/peer_links.h"
#include "client/remote.h"

namespace potluck {

// How things stand with the hub.
struct Contact {
  std::string link;                    // at which it is followed
  std::optional<std::string> trouble;  // why it is not heard from
};

// Makes an empty copy, once the hub answers.
Result<> start_copy(const fs::path& path, const Link& link, const std::stop_token& stop);

class Follower {
 public:
  // The copy must outlive it. The link has the backbone's key.
  Follower(Copy& copy, Link link, PeerChoices choices)
      : copy_(copy), link_(std::move(link)), choices_(std::move(choices)) {}

  // It outlasts every failure, as the copy is needed most when the hub has gone wrong.
  void run(const std::stop_token& stop);

  // For any thread. Without peer links, there are no known peers.
  Contact contact() const;
  bool has_peer_links() const { return peers() != nullptr; }
  std::optional<std::vector<Peer>> known_peers() const;

 private:
  enum class Pass { idle, news, behind };

  Result<Pass> catch_up(Remote& remote, const std::stop_token& stop);
  Result<> take(std::span<const Entry> entries, bool last, Remote& remote, const std::stop_token& stop);
  void stock(Annals& annals, Remote& remote, const std::stop_token& stop);
  Result<> follow_later_term(const Annals& annals, Remote& remote, const std::stop_token& stop);
  Result<EntryIndex> find_fork(std::uint64_t length, Remote& remote);
  void tend_peers(const Annals& annals, const std::stop_token& stop);
  void replace_peers(std::shared_ptr<PeerLinks> links);
  void note_contact(std::optional<std::string> trouble);
  std::shared_ptr<PeerLinks> peers() const;

  Copy& copy_;
  Link link_;
  PeerChoices choices_;
  int failed_stocks_ = 1;  // in a row; what it holds at its start may lack something too
  std::string told_;       // the last failure that it has logged
  std::string told_of_peers_;
  Time try_peers_at_ = Time::min();
  std::shared_ptr<const CampaignFolder> linked_;  // whose campaign the peer links have
  mutable std::mutex mutex_;
  std::optional<std::string> trouble_;
  std::shared_ptr<PeerLinks> peers_;
};

}  // namespace potluck
