#include "experts/split_caller.h"

#include "base/log.h"
#include "data/prepare.h"
#include "experts/served_weights.h"

namespace potluck {

Result<std::shared_ptr<SplitCaller>> SplitCaller::open(const Link& link, const PipelineOptions& options,
                                                       const std::stop_token& stop) {
  auto self = std::make_shared<SplitCaller>();
  self->place = TRY(SplitCampaign::open(link, AsideLinks::Role::caller, {}, stop));
  auto& place = *self->place;
  log_info("the hosts see this machine's address, and can work out its text");
  self->served = TRY(find_served(place.remote));
  self->tokenizer = std::make_unique<Tokenizer>(
      TRY(load_tokenizer(place.remote, place.campaign.manifest.data.encoding.tokenizer.value_or(TokenizerSpec()))));
  self->hosts = place.hosts_of(self->served.weights);
  self->pipeline =
      std::make_unique<Pipeline>(place.split, self->served.weights, *self->hosts, place.links().node(), options);
  place.links().serve_blocks([&pipeline = *self->pipeline](const VolunteerKey& from, ByteView request, const auto&) {
    return route_of(request) == PeerRoute::arrays ? pipeline.handle(from, request)
                                                  : fail(Cause::missing, "it is no host");
  });
  return self;
}

SplitCaller::~SplitCaller() {
  if (place) place->aside->close();
}

Result<EngineProcess> SplitCaller::load_ends(const EngineOptions& options, const std::stop_token& stop) const {
  return place->load(served, split().end_tensors(), options, stop);
}

std::optional<BaseSpec> SplitCaller::base() const {
  const auto& manifest = place->campaign.manifest;
  return served.round.value == 0 && !manifest.model.new_head ? manifest.base : std::nullopt;
}

}  // namespace potluck
