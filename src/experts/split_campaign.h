// A campaign as its hosts and their callers take part in it: with peer links, and in no round.
#pragma once

#include "base/threads.h"
#include "client/peer_links.h"
#include "client/remote.h"
#include "experts/known_hosts.h"
#include "unit/engine_process.h"

namespace potluck {

class SplitCampaign {
 public:
  // A host's peer links are under its own key. So are a caller's, unless anyone is admitted: then it makes up a key,
  // and can run beside this machine's volunteer or host.
  enum class Role { host, caller };

  static Result<std::unique_ptr<SplitCampaign>> open(const Link& link, Role role, NodeOptions node,
                                                     const std::stop_token& stop);
  SplitCampaign(const Link& link, const std::stop_token& stop) : remote(link, stop) {}
  SplitCampaign(SplitCampaign&&) = delete;
  ~SplitCampaign() { close(); }

  // Returns once no call is being answered. Call it before a handler's objects go.
  void close();
  PeerLinks& links() const { return *links_; }

  // For any thread. The hub's word is asked again after ten seconds, and holds until a new one comes.
  Result<Leave> leave_of(const VolunteerKey& of, const std::stop_token& stop);
  std::unique_ptr<KnownHosts> hosts_of(const BlobHash& weights);

  // An engine that has these tensors, and has started.
  Result<EngineProcess> load(const Entry& served, std::span<const std::size_t> tensors, const EngineOptions& options,
                             const std::stop_token& stop);

  Remote remote;
  Campaign campaign;
  Split split;
  VolunteerKey key;

 private:
  Result<Leave> ask_leave(const VolunteerKey& of, const std::stop_token& stop);

  Descriptor lock_;
  std::mutex mutex_;
  Peer hub_;  // the last that welcomed it
  std::map<VolunteerKey, std::pair<Leave, Time>> leaves_;
  std::stop_source closing_;
  std::atomic<std::size_t> refreshing_count_ = 0;
  std::unique_ptr<TaskThread> refreshing_ = std::make_unique<TaskThread>();
  PeerLinks* links_ = nullptr;  // for handlers, which run until the links have ended
  std::shared_ptr<PeerLinks> owned_links_;
};

}  // namespace potluck
