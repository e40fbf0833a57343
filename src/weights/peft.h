// LoRA adapters as the peft library loads them.
#pragma once

#include "weights/model_folder.h"

namespace potluck {

Result<> check_peft(const Campaign& campaign);

// adapter_config.json and adapter_model.safetensors.
Result<> write_peft(const fs::path& folder, const Snapshot& snapshot);

}  // namespace potluck
