// The little linear algebra that codecs and the stepper need. No BLAS: results have the same bits on any machine.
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

// `x` times its transpose, to the same bits as `multiply` in about half the time.
Matrix gram_of(const Matrix& x);

Matrix transposed(const Matrix& x);

double norm_of(std::span<const float> values);

}  // namespace potluck
