// The blob that lists an array's pieces, and whose hash names the array.
#pragma once

#include "weights/flat.h"

namespace potluck {

Bytes index_of(std::span<const BlobHash> pieces);
Result<std::vector<BlobHash>> pieces_of_array(BlobSource& blobs, const BlobHash& index, const Slices& slices);
std::unexpected<Error> misfit(const BlobHash& index);

}  // namespace potluck
