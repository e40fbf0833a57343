// Matrix products in 32 bits, for the sizes of a small transformer's layers and heads.
#pragma once

#include <cstdint>
#include <type_traits>

namespace potluck {

// A matrix in someone else's memory. One of its two steps is 1.
template <class Value>
struct Strided {
  Value* values = nullptr;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t row_step = columns;
  std::int64_t column_step = 1;

  Value& at(std::int64_t row, std::int64_t column) const { return values[row * row_step + column * column_step]; }
  Strided transposed() const { return {values, columns, rows, column_step, row_step}; }

  Strided part(std::int64_t row, std::int64_t column, std::int64_t height, std::int64_t width) const {
    return {&at(row, column), height, width, row_step, column_step};
  }

  operator Strided<const Value>() const
    requires(!std::is_const_v<Value>)
  {
    return {values, rows, columns, row_step, column_step};
  }
};

using Factor = Strided<const float>;
using Product = Strided<float>;  // with a column step of 1

enum class Wanted {
  all,
  lower,      // the diagonal and below; what is above may be left as it was
  symmetric,  // computes the lower half, and mirrors it
};

// (M, K) x (K, N) -> (M, N), with K above 0. A row's bits do not depend on which other rows are computed with it.
void multiply_into(const Product& out, const Factor& a, const Factor& b, Wanted wanted = Wanted::all);

}  // namespace potluck
