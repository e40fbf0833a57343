// The rows of a table's files, with each file's columns matched to the table's.
#pragma once

#include "data/records.h"
#include "data/table_numbers.h"

namespace potluck {

// One file, at one of its rows. Columns are counted as the encoding has them.
class TableRow {
 public:
  TableRow(const fs::path& file, const Rows& rows, std::vector<std::size_t> places)
      : rows_(rows), numbers_(file, rows), places_(std::move(places)) {}

  // These are for any column but an ignored one, or the label of files that are not labelled.
  std::string_view cell(std::size_t column) const { return rows_.cells[places_[column]].text; }
  std::string where(std::size_t column) const { return say_where(rows_, places_[column]); }
  Result<double> value_of(std::size_t column, const Number& number) {
    return numbers_.value_of(places_[column], number);
  }

  const Rows& rows() const { return rows_; }

 private:
  const Rows& rows_;
  TableNumbers numbers_;
  std::vector<std::size_t> places_;
};

struct TablePass {
  std::function<Result<>(TableRow&)> visit_row;
  std::function<void(const Rows&)> finish_file;  // may be empty
  double from = 0;                               // its part of the progress bar
  double to = 1;
};

// Refuses files of other kinds, and headings that repeat. Headings in the keys and in `known` mark a row as a header.
Result<std::unique_ptr<Rows>> open_table(const fs::path& file, const DataFiles& keys, const Encoding* known);

// The headings of columns that are plainly the label.
std::vector<std::string> label_headings();

// Columns match by heading if the file and the encoding both have a header, and otherwise by number. In labelled files
// it refuses a row with no label, and a last row of totals.
Result<> each_table_row(const RecordFiles& files, const Encoding& encoding, const TablePass& pass);

}  // namespace potluck
