// How a CSV is laid out, judged from its first rows.
#pragma once

#include "reader/rows.h"
#include "reader/text_stream.h"

namespace potluck {

struct CsvLayout {
  char delimiter = ',';
  std::size_t titles = 0;  // rows above the table that are not blank
  std::size_t width = 0;   // without empty columns at the right; 0 if no row can be read
  bool padded = false;     // whether there are such columns
  bool header = false;
};

// Leaves `text` at its start, or just after Excel's `sep=` line. `tabs` says that the file's name promises them.
Result<CsvLayout> find_layout(TextStream& text, const HeaderHints& hints, bool tabs);

}  // namespace potluck
