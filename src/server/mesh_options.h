// How a hub takes part in its campaigns' peer links.
#pragma once

#include "mesh/node.h"

namespace potluck {

struct MeshOptions {
  NodeOptions node;         // but for its campaign. Each campaign after the first takes any free port.
  std::string base_url;     // as in HostOptions: a hub in a later term tells volunteers that it is there
  std::vector<Peer> known;  // through whom a backbone that has become the hub enters the DHT again
};

}  // namespace potluck
