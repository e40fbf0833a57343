// Does what a volunteer's engine asks of hosted experts: one call to each host, and none of them twice.
#pragma once

#include "client/peer_links.h"
#include "experts/known_experts.h"
#include "unit/engine_process.h"

namespace potluck {

// For any thread.
class ExpertCaller {
 public:
  // The campaign and the node must outlive it.
  ExpertCaller(const Campaign& campaign, Node& node, KnownExperts::MayHost may_host);

  // As an ExpertSource. An expert whose call is late, fails or has a wrong answer is left out.
  Result<Batch> dispatch(std::uint32_t index, Batch batch, const std::stop_token& stop);

 private:
  struct Consignment {
    std::shared_ptr<const Peer> host;
    ExpertCall call;
    std::vector<std::size_t> places;  // among R × K, in the order of the call's parts
  };

  static std::vector<Consignment> share_out(const ExpertLayer& layer, const KnownExperts::Hosts& hosts,
                                            std::span<const std::int32_t> chosen, ExpertRows like);
  Result<Bytes> send(const ExpertLayer& layer, const Consignment& consignment, const Batch& batch,
                     const std::stop_token& stop);
  void note_failure(const VolunteerKey& host, const Error& error);

  const Campaign& campaign_;
  Node& node_;
  ExpertLayers layers_;
  KnownExperts known_;
  std::mutex mutex_;
  std::uint64_t failures_ = 0;
  Time quiet_until_ = Time::min();
};

// It keeps the links. The campaign must outlive it.
Dispatcher dispatcher_over(const Campaign& campaign, std::shared_ptr<PeerLinks> links);

}  // namespace potluck
