// Which of a campaign's weights hosts serve, and fetching a part of them.
#pragma once

#include "client/remote.h"
#include "experts/split.h"

namespace potluck {

// The release that the link names, else the newest, and before the first the weights that the campaign began with.
Result<Entry> find_served(Remote& remote);

// Fills these tensors of the split's graph, from only the pieces that hold them and their adapters.
Result<> load_tensors(Remote& remote, const Graph& campaign, const Entry& served, const Split& split,
                      std::span<const std::size_t> tensors, std::span<float> weights, const std::stop_token& stop);

}  // namespace potluck
