// What a table's cell means. Cells are valid UTF-8.
#pragma once

#include <optional>
#include <string>

namespace potluck {

// "", NA, N/A, NaN, ?, null and the like.
bool is_missing(std::string_view cell);

// Also "None", "-" and ".", which among words may be categories.
bool is_missing_number(std::string_view cell);

// A cell's finite value if decimals follow a point, and if they follow a comma. "12" has one value both ways, "1.5" has
// only the first, and "1.234" has two.
struct Number {
  std::optional<double> with_point;
  std::optional<double> with_comma;

  explicit operator bool() const { return with_point || with_comma; }
  bool ambiguous() const { return with_point && with_comma && with_point != with_comma; }
};

// It takes thousands separators, a currency sign, a percent sign, and brackets for a minus.
Number parse_number(std::string_view cell);

// The one spelling of a plain number, so that "1", "01" and "1,0" are one category.
std::optional<std::string> number_spelling(std::string_view cell);

// The same for cells that name the same category or class.
std::string category_key(std::string_view cell);

}  // namespace potluck
