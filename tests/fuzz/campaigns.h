// Campaigns for the parsers that read within one.
#pragma once

#include "base/keys.h"
#include "spec/manifest.h"

namespace potluck::fuzz {

// The owner's and the hub's.
const SecretKey& campaign_key();

// A small network with a batch norm, so that it has statistics beside its trained tensors.
const Campaign& small_campaign();

// One for each seed of campaign.toml.
std::vector<Manifest> example_manifests();

}  // namespace potluck::fuzz
