// Fetching the weights that hosts have saved at the hub.
#pragma once

#include "client/remote.h"
#include "mixture/saved_expert.h"

namespace potluck {

// The remote must outlive it, and its `campaign` have been called. After a campaign's end it waits for hosts to save
// their last steps.
ExpertReader experts_at(Remote& remote, std::stop_token stop = {});

}  // namespace potluck
