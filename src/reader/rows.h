// The rows of a CSV, TSV or Parquet file, one at a time.
#pragma once

#include <memory>

#include "base/files.h"

namespace potluck {

// Whether a CSV's first row is a header.
struct HeaderHints {
  std::optional<bool> header;      // the owner's word, which is final
  std::vector<std::string> names;  // headings that would settle it
  bool must_be_sure = true;        // if false, a row that might be either is data
};

struct Cell {
  std::string text;     // valid UTF-8; empty for a null
  bool nested = false;  // a list or a struct, as JSON
};

class Rows {
 public:
  virtual ~Rows() = default;

  // Before the first `next`, which may then leave the other cells empty.
  virtual Result<> select(std::span<const std::size_t> /*columns*/) { return {}; }

  // Fills `cells` and `line`, or yields false at the end.
  virtual Result<bool> next() = 0;

  // Of the file on the disk, for a progress bar.
  virtual std::uint64_t bytes_read() const = 0;

  // For a message: "Its columns are ..."
  std::string say_columns() const;

  std::string name;                   // the file's, safe to show
  std::vector<std::string> headings;  // where there is none, the column's number from 1
  bool header = true;
  bool padded = false;            // empty columns at the right were left out
  std::optional<char> delimiter;  // Parquet has none
  std::vector<Cell> cells;        // one for each heading
  std::uint64_t line = 0;         // where the row starts; in Parquet, its number
};

// By its first bytes, whatever its name.
bool is_parquet(const fs::path& file);

Result<std::unique_ptr<Rows>> open_csv(const fs::path& file, const HeaderHints& hints);
Result<std::unique_ptr<Rows>> open_parquet(const fs::path& file);

// As Parquet if it is that, and otherwise as CSV.
Result<std::unique_ptr<Rows>> open_rows(const fs::path& file, const HeaderHints& hints);

}  // namespace potluck
