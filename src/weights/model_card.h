// README.md, as Hugging Face shows it.
#pragma once

#include "weights/model_folder.h"

namespace potluck {

// Its size is bounded, and names that strangers chose stay plain text in it.
std::string model_card(const Snapshot& snapshot, ExportFormat format);

// As the front matter of the folder's card states it; empty if it does not.
std::string stated_licence(const fs::path& folder);

}  // namespace potluck
