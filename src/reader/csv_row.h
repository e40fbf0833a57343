// One row of a CSV, by RFC 4180. Spaces around a cell are not part of it, unless they are within its quotes.
#pragma once

#include "reader/rows.h"

namespace potluck {

struct CsvRow {
  enum class End { whole, needs_more, unclosed_quote, stray_quote, too_wide };

  End end = End::whole;
  std::size_t bytes = 0;  // with its line end; or, for a fault, up to where that is
};

// `last` says that no text follows.
CsvRow split_row(std::string_view text, bool last, char delimiter, std::vector<Cell>& cells);

// The cells up to the last that is not empty.
std::size_t filled_cells(std::span<const Cell> cells);

}  // namespace potluck
