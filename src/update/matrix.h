// The little linear algebra that the stepper needs. No BLAS: each result has the same bits on any machine.
#pragma once

#include <span>
#include <vector>

namespace potluck {

struct Matrix {
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::vector<float> values;  // row by row

  bool operator==(const Matrix&) const = default;
};

// (M, K) x (K, N) -> (M, N). Each element sums its products in the order of K, and rounds after every operation.
Matrix multiply(const Matrix& a, const Matrix& b);
Matrix multiply_plain(const Matrix& a, const Matrix& b);

double norm_of(std::span<const float> values);

// Muon's Newton-Schulz iteration: moves every singular value to about one.
Matrix orthogonalize(Matrix x);

}  // namespace potluck
