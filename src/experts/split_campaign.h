// A campaign as the hosts of its blocks and their callers take part in it.
#pragma once

#include "client/remote.h"
#include "experts/aside_links.h"
#include "experts/known_hosts.h"
#include "unit/engine_process.h"

namespace potluck {

struct SplitCampaign {
  Remote remote;
  Campaign campaign;
  Split split;
  std::unique_ptr<AsideLinks> aside;

  static Result<std::unique_ptr<SplitCampaign>> open(const Link& link, AsideLinks::Role role, NodeOptions node,
                                                     const std::stop_token& stop);
  SplitCampaign(const Link& link, const std::stop_token& stop) : remote(link, stop) {}

  PeerLinks& links() const { return aside->links(); }
  std::unique_ptr<KnownHosts> hosts_of(const BlobHash& weights) const;

  // An engine that has these tensors, and has started.
  Result<EngineProcess> load(const Entry& served, std::span<const std::size_t> tensors, const EngineOptions& options,
                             const std::stop_token& stop);
};

}  // namespace potluck
