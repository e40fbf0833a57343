#include "reader/json_rows.h"

#include <unicode/utf16.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.h"
#include "reader/limits.h"

namespace potluck {
namespace {

constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";

// `at` is the opening quote. Yields the closing one.
std::size_t end_of_string(std::string_view text, std::size_t at) {
  for (at = text.find('"', at + 1); at != std::string_view::npos; at = text.find('"', at + 1)) {
    const auto backslashes = at - 1 - text.find_last_not_of('\\', at - 1);
    if (backslashes % 2 == 0) break;
  }
  return at;
}

// The UTF-16 unit of an escape at the start of `text`, or 0.
unsigned escaped_unit(std::string_view text) {
  unsigned unit = 0;
  if (text.size() >= 6 && text.starts_with("\\u")) std::from_chars(text.begin() + 2, text.begin() + 6, unit, 16);
  return unit;
}

}  // namespace

JsonExtent json_extent(std::string_view text) {
  JsonExtent extent;
  if (text.empty()) return extent;
  if (!std::string_view("{[\"").contains(text.front())) {
    if (const auto end = text.find_first_of(",]\n", 1); end != std::string_view::npos) extent.bytes = end;
    return extent;
  }
  std::int64_t depth = 0;
  for (std::size_t at = 0; at < text.size() && !extent.bytes; ++at) {
    const char c = text[at];
    if (c == '"') at = end_of_string(text, at);
    if (at == std::string_view::npos) break;
    if (c == '{' || c == '[') ++depth;
    if (c == '}' || c == ']') --depth;
    if (c == ',' || c == '{' || c == '[') ++extent.values;
    if (depth == 0) extent.bytes = at + 1;
  }
  return extent;
}

std::string without_python_habits(std::string_view json) {
  constexpr auto words = std::to_array<std::string_view>({"NaN", "Infinity", "-Infinity"});
  std::string mended;
  for (bool quoted = false; !json.empty();) {
    const auto* word = std::ranges::find_if(words, [&](std::string_view one) { return json.starts_with(one); });
    const auto unit = escaped_unit(json);
    auto taken = json.substr(0, json.front() == '\\' ? 2 : 1);
    auto put = taken;
    if (!quoted && word != words.end()) {
      taken = *word;
      put = "null";
    } else if (U16_IS_LEAD(unit) && U16_IS_TRAIL(escaped_unit(json.substr(6)))) {
      taken = put = json.substr(0, 12);
    } else if (U16_IS_SURROGATE(unit)) {
      taken = json.substr(0, 6);
      put = "\\ufffd";
    }
    quoted = quoted != (taken == "\"");
    mended += put;
    json.remove_prefix(taken.size());
  }
  return mended;
}

Result<JsonRows> JsonRows::open(const fs::path& file) {
  JsonRows rows(TRY(TextStream::open(file)));
  if (!TRY(rows.skip_to_value()) || !rows.text_.rest().starts_with('[')) return rows;
  // If another list follows the first, each is a row: a conversation with nothing around it.
  TRY(rows.text_.fill(limits::document_part_bytes));
  const auto start = rows.text_.rest().substr(0, limits::document_part_bytes);
  if (trimmed(start.substr(json_extent(start).bytes.value_or(start.size()))).starts_with('[')) return rows;
  rows.text_.skip(1);
  rows.place_ = Place::within_list;
  return rows;
}

Result<bool> JsonRows::skip_to_value() {
  while (true) {
    TRY(text_.fill(1));
    const auto rest = text_.rest();
    if (rest.empty()) return false;
    if (rest.starts_with(utf8_mark)) {  // of files that were joined end to end
      text_.skip(utf8_mark.size());
    } else if (place_ == Place::within_list && rest.starts_with(']')) {
      text_.skip(1);
      place_ = Place::after_list;
    } else if (const auto gap = rest.find_first_not_of(" \t\n,"); gap != 0) {
      text_.skip(std::min(gap, rest.size()));
    } else {
      return true;
    }
  }
}

Result<std::optional<std::string_view>> JsonRows::next() {
  text_.skip(std::exchange(row_bytes_, 0));
  if (!TRY(skip_to_value())) {
    if (place_ != Place::within_list) return std::nullopt;
    return fail(Cause::input, "{}:{}: the file ends before its list is closed. Download or write it again.",
                text_.name(), text_.line());
  }
  if (place_ == Place::after_list) {
    return fail(Cause::input, "{}:{}: more follows the end of the list. Keep one list, or one object on each line.",
                text_.name(), text_.line());
  }
  auto end = json_extent(text_.rest()).bytes;
  while (!end && !text_.ended()) {
    TRY(text_.widen("A bracket or a quote in it may never be closed."));
    end = json_extent(text_.rest()).bytes;
  }
  row_bytes_ = end.value_or(text_.rest().size());
  return text_.rest().substr(0, row_bytes_);
}

}  // namespace potluck
