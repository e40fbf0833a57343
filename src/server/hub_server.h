// The hub's shell: binds its logic to HTTP, to the keeper's thread and to an engine.
#pragma once

#include <stop_token>

#include "engine/engine.h"
#include "net/http_server.h"
#include "server/hub_folder.h"

namespace potluck {

struct HubOptions {
  std::string base_url;  // how others reach this hub
  Device device = Device::automatic;
  std::uint32_t threads = 1;
};

std::string join_link(std::string_view base_url, const CampaignId& campaign);

// Recovers the campaign, calls `ready`, and serves until stopped.
Result<> serve_campaign(HttpServer& server, const HubFolder& folder, const HubOptions& options,
                        const std::function<void(const Status&)>& ready, const std::stop_token& stop);

}  // namespace potluck
