// Muon's Newton-Schulz iteration, in a third to a half of the plain one's operations for a matrix that is not square.
#pragma once

#include "engine/cpu/products.h"

namespace potluck {

// Moves every singular value of a contiguous matrix of norm 1 to about one.
void orthogonalize_in_place(const Product& x);

}  // namespace potluck
