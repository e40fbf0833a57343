// Fetching a campaign's newest weights.
#pragma once

#include "client/remote.h"
#include "weights/model_folder.h"

namespace potluck {

// Checks the weights against the ledger, and writes them as a model folder.
Result<Provenance> export_model(Remote& remote, const fs::path& folder);

}  // namespace potluck
