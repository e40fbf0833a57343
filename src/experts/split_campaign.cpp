#include "experts/split_campaign.h"

#include "experts/host_memory.h"
#include "experts/served_weights.h"

namespace potluck {

Result<std::unique_ptr<SplitCampaign>> SplitCampaign::open(const Link& link, AsideLinks::Role role, NodeOptions node,
                                                           const std::stop_token& stop) {
  auto self = std::make_unique<SplitCampaign>(link, stop);
  self->campaign = TRY(self->remote.campaign());
  self->split = TRY(Split::of(self->campaign.graph));
  node.request_bytes = block_request_bytes;
  if (role == AsideLinks::Role::host) node.answer_bytes = HostMemory::of(self->split, 1).answers;
  self->aside = TRY(AsideLinks::open(self->campaign, link, role, node, stop));
  return self;
}

std::unique_ptr<KnownHosts> SplitCampaign::hosts_of(const BlobHash& weights) const {
  return std::make_unique<KnownHosts>(links().node(), std::bind_front(&Leaves::may_host, &aside->leaves()),
                                      aside->key(), weights, split.all().end);
}

Result<EngineProcess> SplitCampaign::load(const Entry& served, std::span<const std::size_t> tensors,
                                          const EngineOptions& options, const std::stop_token& stop) {
  std::uint64_t values = 0;
  for (const auto tensor : tensors) values += split.graph().parameters[tensor].size();
  TRY(check_memory(sizeof(float) * values));
  auto engine = TRY(EngineProcess::create(split.graph(), options));
  TRY(engine.start(stop));
  TRY(load_tensors(remote, campaign.graph, served, split, tensors, engine.weights(), stop));
  return engine;
}

}  // namespace potluck
