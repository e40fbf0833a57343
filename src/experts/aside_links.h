// The peer links of a host or a caller, which takes part in no round.
#pragma once

#include "experts/leaves.h"

namespace potluck {

// Why a machine cannot reach a campaign's hosts, if it cannot.
Result<> check_links_to_hosts(const Link& link, const std::stop_token& stop);

class AsideLinks {
 public:
  // A host's peer links are under its own key. So are a caller's, unless anyone is admitted: then it makes up a key,
  // and can run beside this machine's volunteer or host.
  enum class Role { host, caller };

  // The campaign must outlive it.
  static Result<std::unique_ptr<AsideLinks>> open(const Campaign& campaign, const Link& link, Role role,
                                                  const NodeOptions& node, const std::stop_token& stop);
  AsideLinks(const VolunteerKey& key, Descriptor lock, std::shared_ptr<PeerLinks> links)
      : key_(key), lock_(std::move(lock)), links_(*links), owned_(std::move(links)), leaves_(links_) {}
  AsideLinks(AsideLinks&&) = delete;
  ~AsideLinks() { close(); }

  // Returns once no call is being answered. Call it before a handler's objects go.
  void close();

  const VolunteerKey& key() const { return key_; }
  PeerLinks& links() const { return links_; }
  Leaves& leaves() { return leaves_; }

  // Both fail with the reason why not: whether this machine may host, and whether another may call it.
  Result<> check_hosting(const std::stop_token& stop);
  Result<Leave> admit(const VolunteerKey& caller, const std::stop_token& stop);

 private:
  VolunteerKey key_;
  Descriptor lock_;
  PeerLinks& links_;  // for handlers, which run until the links have ended
  std::shared_ptr<PeerLinks> owned_;
  Leaves leaves_;
};

}  // namespace potluck
