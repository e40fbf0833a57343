// Tells each peer where to get a piece next, so that the hub sends each about once. It does no I/O.
#pragma once

#include <deque>
#include <map>

#include "mesh/peer_messages.h"

namespace potluck {

class Tracker {
 public:
  // Nothing for a peer that has left.
  using Locate = std::function<std::optional<Peer>(const VolunteerKey&)>;

  Lead lead(const VolunteerKey& asker, const Want& want, const Locate& locate, Time now);

 private:
  struct Piece {
    std::deque<VolunteerKey> holders;  // the latest last
    Time hub_until = Time::min();      // somebody has it on its way from the hub
  };

  struct Transfer {
    BlobHash piece;
    std::optional<VolunteerKey> from;
    Time until;
  };

  Piece& piece_for(const BlobHash& hash);
  void hear(const VolunteerKey& asker, const Want& want);
  void end(const Transfer& transfer);
  void expire(Time now);
  Lead choose(const VolunteerKey& asker, const Want& want, const Locate& locate, Time now);

  std::map<BlobHash, Piece> pieces_;
  std::deque<BlobHash> ages_;                        // the oldest first
  std::multimap<VolunteerKey, Transfer> transfers_;  // by whom they go to
  std::map<VolunteerKey, std::size_t> giving_;       // how many of those each holder has
  Time swept_;
};

}  // namespace potluck
