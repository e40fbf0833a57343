// The rows of JSON Lines, or the items of one JSON list, one at a time and not yet parsed.
#pragma once

#include "reader/text_stream.h"

namespace potluck {

class JsonRows {
 public:
  static Result<JsonRows> open(const fs::path& file);

  // The next row's text, which lasts until the next call. Nothing at the end.
  Result<std::optional<std::string_view>> next();

  // Its `line` is where that row starts.
  const TextStream& text() const { return text_; }

 private:
  enum class Place { lines, within_list, after_list };

  explicit JsonRows(TextStream text) : text_(std::move(text)) {}
  Result<bool> skip_to_value();

  TextStream text_;
  Place place_ = Place::lines;
  std::size_t row_bytes_ = 0;
};

// Where the first value in a text ends, by its brackets and quotes alone. The parser finds any other fault.
struct JsonExtent {
  std::optional<std::size_t> bytes;  // nothing if the text ends first
  std::uint64_t values = 0;          // about how many it holds
};

JsonExtent json_extent(std::string_view text);

// Python writes NaN and Infinity, and halves of surrogate pairs, though JSON has neither. They become null and U+FFFD.
std::string without_python_habits(std::string_view json);

}  // namespace potluck
