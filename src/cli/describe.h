// A campaign and its costs, for whoever is about to start or join it.
#pragma once

#include "spec/campaign_file.h"
#include "store/blob_store.h"

namespace potluck {

// The file's campaign without keys, with its data written to `blobs`.
Result<Campaign> local_campaign(const CampaignFile& file, BlobSink& blobs);

// The model, the recipe, and what a volunteer gives.
void describe_campaign(const Campaign& campaign);

}  // namespace potluck
