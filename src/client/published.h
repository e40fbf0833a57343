// A volunteer's copy of a frozen base model, which spares the hub most of a checkpoint.
#pragma once

#include <stop_token>

#include "base/files.h"
#include "spec/manifest.h"

namespace potluck {

// Fills the frozen parameters from Hugging Face, if the manifest names files there and most of the model is frozen.
// A failure is logged, and may leave some of them changed. Either way the ledger's hash decides whether they are right.
bool fetch_frozen_base(const Campaign& campaign, const Home& home, const std::string& proxy, std::span<float> weights,
                       const std::stop_token& stop);

}  // namespace potluck
