// Comparing what people typed, and telling them about it.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "base/error.h"

namespace potluck {

// Without spaces of any kind at its ends, with single ones within, and with accents composed. `text` is valid UTF-8.
std::string tidied(std::string_view text);

// As `tidied`, and the same for spellings that differ in case or in the width of their letters.
std::string folded(std::string_view text);

// As `folded`, and the same for "Sepal Length", "sepal_length" and "sepalLength".
std::string heading_key(std::string_view heading);

class ColumnNames {
 public:
  explicit ColumnNames(std::span<const std::string> headings);

  // The column with this heading, or else with a like one, or else with this number from 1.
  std::optional<std::size_t> find(const std::string& name) const;

 private:
  std::size_t count_;
  std::map<std::string, std::size_t> exact_;
  std::map<std::string, std::size_t> alike_;
};

// In lower case, with its dot, and from beneath any .gz or .zst.
std::string kind_of_file(const std::filesystem::path& file);

// These are short, and safe to show.
std::string say_file(const std::filesystem::path& file);
std::string say_cell(std::string_view text);
std::string say_cells(std::span<const std::string> texts);

// Data is read in several passes, and each would repeat the line.
void warn_once(const std::string& line);

// Counts what was left out or changed, for one line in the log.
struct LineCount {
  std::uint64_t count = 0;
  std::uint64_t first_line = 0;

  void add(std::uint64_t line) {
    if (count++ == 0) first_line = line;
  }

  // "a.csv:7: left out rows with no text (3 in all)"
  void warn(std::string_view file, std::string_view what) const;
};

}  // namespace potluck
