// Matrix products in 32 bits or bfloat16, from the size of an attention head to that of a vocabulary.
#pragma once

#include "engine/cpu/matrix.h"

namespace potluck::cpu {

// A product takes so many rows at a time, so threads share rows out in multiples of it.
inline constexpr Index tile_rows = 6;

// out (M, N) = scale × a (M, K) × b (K, N) + addend_scale × addend, with K above 0.
struct Product {
  Matrix out;
  Matrix a;
  Matrix b;
  bool half = false;  // the factors are rounded to bfloat16; sums are in 32 bits all the same
  float scale = 1;
  Matrix addend;  // none, `out` itself, or apart from it
  float addend_scale = 1;
  bool symmetric = false;  // computes the lower half and mirrors it. `out` is of floats.
};

// A value's bits depend neither on the threads nor on which other rows and columns are computed with it.
void multiply(const Product& product, int threads = 1);

}  // namespace potluck::cpu
