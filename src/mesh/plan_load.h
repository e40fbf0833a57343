// What averaging asks of one peer's link. docs/planning.md has the model.
#pragma once

#include <algorithm>

#include "mesh/plan.h"

namespace potluck {

// Whom a group's aggregators serve.
struct Audience {
  double senders = 0;    // in the group
  double receivers = 0;  // among those
  double outsiders = 0;  // of the whole crowd: they receive, and do not send
  bool returns = false;  // results come back down the tree, as a sender somewhere needs them
};

// An aggregator's work, in whole vectors.
struct HeldPart {
  double held = 0;   // of its group's sum
  double added = 0;  // other holders' sums that it takes in
  double top = 0;    // of the final sum

  HeldPart times(double fraction) const { return {held * fraction, added * fraction, top * fraction}; }
};

inline constexpr HeldPart all_of_one_group{.held = 1, .top = 1};

struct LinkBytes {
  double up = 0;
  double down = 0;

  double seconds(const Planned& peer) const { return std::max(up / peer.up, down / peer.down); }
};

LinkBytes link_bytes(const Averaging& averaging, const Planned& peer, bool sends, const Audience& audience,
                     const HeldPart& holding);

// A peer's seconds as a function of its fraction. A slope can be negative: what a sender aggregates it need not upload.
struct PeerLoad {
  struct Line {
    double base = 0;
    double slope = 0;

    double at(double fraction) const { return base + slope * fraction; }
  };

  // Empty if least > most.
  struct Fractions {
    double least = 0;
    double most = 0;
  };

  Line up;
  Line down;
  double most = 1;  // that it may take

  double at(double fraction) const { return std::max(up.at(fraction), down.at(fraction)); }
  Fractions within(double seconds) const;

  // The least fraction with which it is least busy.
  double lightest() const;
};

// `whole` is the work of one that held all of the group's slices.
PeerLoad load_of(const Averaging& averaging, const Planned& peer, bool sends, const Audience& audience,
                 const HeldPart& whole = all_of_one_group);

// For each peer, whether it sends.
using Senders = std::vector<bool>;

// With all senders in one group.
Audience audience_of(const Averaging& averaging, const Senders& senders);
std::vector<PeerLoad> loads_in_one_group(const Averaging& averaging, const Senders& senders);

// Of a group within that crowd.
Audience audience_of(const Averaging& averaging, std::span<const std::size_t> group, const Audience& crowd);

}  // namespace potluck
