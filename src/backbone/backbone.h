// A backbone from its start: it keeps a copy until it is promoted, and is the hub from then on.
#pragma once

#include "client/link.h"
#include "server/host_options.h"

namespace potluck {

struct BackboneOptions {
  Link link;  // the hub's
  fs::path folder;
  Address address;         // to listen on
  std::string public_url;  // if others reach it elsewhere, without a final slash
  NodeOptions node;        // its port, `map_ports` and `local_discovery`
  HostOptions hosting;     // for when it is the hub
};

// `ready` gets its link, as a backbone and again as the hub. It returns when it is stopped.
Result<> run_backbone(const BackboneOptions& options, const SecretKey& key,
                      const std::function<void(const std::string& link)>& ready, const std::stop_token& stop);

}  // namespace potluck
