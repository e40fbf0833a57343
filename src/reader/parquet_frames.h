// What potluck and potluck-parquet say to each other.
//
// The child has the file as descriptor 3. It writes the number of rows, each column's name, and `end`. It then reads
// one byte for each column, 1 for those that are wanted, and writes their cells row by row, and `end`. A `fault` may
// come in place of any frame, and is the last.
#pragma once

#include <cstdint>

namespace potluck {

inline constexpr int parquet_file_descriptor = 3;

enum class FrameKind : std::uint32_t {
  text,    // a string, or a number or a date written out; empty for a null
  nested,  // a list or a struct, as JSON
  end,
  fault,
};

// Its bytes follow.
struct FrameHead {
  FrameKind kind;
  std::uint32_t bytes;
};

}  // namespace potluck
