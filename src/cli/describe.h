// A campaign and its costs, for whoever is about to start or join it.
#pragma once

#include "spec/manifest.h"

namespace potluck {

// The model, the recipe, and what a volunteer gives.
void describe_campaign(const Campaign& campaign);

}  // namespace potluck
