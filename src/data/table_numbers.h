// Whether a column's decimals follow a point or a comma, which decides what "1.234" and "1,234" mean.
#pragma once

#include "reader/cells.h"
#include "reader/rows.h"

namespace potluck {

// For one file. A column's other cells decide, or else the other columns, or else the delimiter.
class TableNumbers {
 public:
  TableNumbers(fs::path file, const Rows& rows)
      : file_(std::move(file)), rows_(rows), settled_(rows.headings.size()), seen_(rows.headings.size()) {}

  // Of the cell in the current row, which `number` was parsed from.
  Result<double> value_of(std::size_t column, const Number& number);

 private:
  enum class Decimal { unknown, point, comma };

  static Decimal shown_by(const Number& number);
  Result<> look_ahead(std::size_t column);
  Result<Decimal> settle(std::size_t column);

  fs::path file_;
  const Rows& rows_;
  std::vector<Decimal> settled_;

  // A second reader runs ahead when a cell is in doubt, so a file is read at most once more.
  std::unique_ptr<Rows> scout_;
  bool scouted_all_ = false;
  std::vector<Decimal> seen_;
  bool seen_point_ = false;
  bool seen_comma_ = false;
};

// `a.csv:7: "x" in column "age"`
std::string say_where(const Rows& rows, std::size_t column);

}  // namespace potluck
