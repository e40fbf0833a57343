// How a volunteer comes to a hub that is not at the address in its link: sent on by a backbone, or after a promotion.
#pragma once

#include "client/remote.h"
#include "mesh/peer_messages.h"

namespace potluck {

struct FoundOffer {
  MeshOffer offer;
  std::string host;  // the address that answered
};

// Fails with Cause::missing where there are no peer links.
Result<FoundOffer> fetch_offer(Remote& remote);

// Has the link lead where an earlier run found the hub, or where the backbone at its address says that the hub is.
void follow_moves(const Link& link, const std::stop_token& stop);

// Asks the DHT for a hub in a later term than `known`, as the owner's signatures show. If there is one, the link leads
// there from now on. Yields the latest term.
TermIndex find_promoted_hub(Node& node, const Link& link, const BlobHash& proof, TermIndex known,
                            bool private_addresses, const std::stop_token& stop);

}  // namespace potluck
