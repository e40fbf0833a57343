// What a niche's files say of it. Only the counts and the held-out text leave the machine.
#pragma once

#include "base/files.h"
#include "tree/offer.h"

namespace potluck {

// Documents and conversations of any format as one text, in parts. `names` are files, folders or globs.
Result<> each_text(std::span<const std::string> names, const std::function<Result<>(std::string_view)>& visit,
                   const std::stop_token& stop);

// Sets the offer's counts, and unless it plants a tree its held-out text: stretches spread evenly over `held_out`, or
// else over the last tenth of `data`.
Result<> describe_niche(TreeOffer& offer, std::span<const std::string> data, std::span<const std::string> held_out,
                        const std::stop_token& stop);

}  // namespace potluck
