#include "reader/csv_layout.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "reader/cells.h"
#include "reader/csv_row.h"
#include "reader/limits.h"
#include "reader/words.h"

namespace potluck {
namespace {

constexpr std::size_t most_titles = 50;

struct SampleRow {
  std::vector<Cell> cells;
  std::size_t filled = 0;
  std::size_t offset = 0;
  bool before_blank = false;
};

// The first rows that are not blank, as one delimiter splits them.
struct Sample {
  char delimiter = ',';
  std::vector<SampleRow> rows;
  std::size_t usual_size = 1;  // the commonest, of those over 1
  std::size_t usual_rows = 0;
};

Sample sample_of(const TextStream& text, char delimiter) {
  Sample sample{.delimiter = delimiter};
  std::map<std::size_t, std::size_t> sizes;
  const auto end = std::min(text.rest().size(), limits::csv_sample_bytes);
  for (std::size_t at = 0; at < end && sample.rows.size() < limits::csv_sample_rows;) {
    SampleRow row{.offset = at};
    const auto split = split_row(text.rest().substr(at), text.ended(), delimiter, row.cells);
    if (split.end != CsvRow::End::whole) break;
    at += split.bytes;
    row.filled = filled_cells(row.cells);
    if (row.filled > 0) {
      ++sizes[row.cells.size()];
      sample.rows.push_back(std::move(row));
    } else if (!sample.rows.empty()) {
      sample.rows.back().before_blank = true;
    }
  }
  for (const auto& [size, count] : sizes) {
    if (size > 1 && count >= sample.usual_rows) std::tie(sample.usual_size, sample.usual_rows) = std::pair(size, count);
  }
  return sample;
}

// If not, the delimiter is only a character that some cells contain.
bool splits_table(const Sample& sample) {
  if (sample.usual_rows == 0) return false;
  if (sample.rows.front().cells.size() == sample.usual_size) return true;
  const auto first = std::ranges::find(sample.rows, sample.usual_size, [](auto& row) { return row.cells.size(); });
  const auto above = static_cast<std::size_t>(first - sample.rows.begin());
  return above <= most_titles && sample.usual_rows >= 2 && 4 * sample.usual_rows >= 3 * (sample.rows.size() - above);
}

// A comma loses a tie, since it also stands in numbers and in prose.
Sample best_sample(const TextStream& text, bool tabs) {
  std::optional<Sample> best;
  for (const char delimiter : {'\t', ';', '|', ','}) {
    auto sample = sample_of(text, delimiter);
    if (!splits_table(sample)) continue;
    if (tabs && delimiter == '\t') return sample;
    // Under a name that promises tabs, only a header's word is taken for another delimiter.
    if (tabs && sample.rows.front().cells.size() != sample.usual_size) continue;
    if (!best || sample.usual_rows > best->usual_rows) best = std::move(sample);
  }
  if (best) return *std::move(best);
  auto single = sample_of(text, tabs ? '\t' : ',');
  single.usual_size = 1;
  return single;
}

std::optional<char> take_separator_line(TextStream& text) {
  const auto line = text.rest().substr(0, text.rest().substr(0, 16).find('\n'));
  const auto words = line.starts_with('"') && line.ends_with('"') ? line.substr(1, line.size() - 2) : line;
  if (words.size() != 5 || folded(well_formed(words.substr(0, 4))) != "sep=") return std::nullopt;
  text.skip(std::min(line.size() + 1, text.rest().size()));
  return words.back();
}

// `reach` is how many columns the table fills.
bool is_title(const SampleRow& row, const Sample& sample, std::size_t reach, const HeaderHints& hints) {
  const auto& first = row.cells.front().text;
  const bool odd_size = row.cells.size() != sample.usual_size;
  if (sample.usual_size == 1) return false;
  if (odd_size && (first.starts_with("# ") || (row.before_blank && row.filled != reach))) return true;
  if (row.filled >= reach || row.filled > std::max<std::size_t>(2, reach / 2)) return false;
  // A spreadsheet pads its titles with delimiters, and then they look like data with gaps.
  return odd_size || (hints.header != false && !parse_number(first));
}

std::size_t count_titles(const Sample& sample, const HeaderHints& hints) {
  std::size_t reach = 0;
  for (const auto& row : sample.rows) {
    if (row.cells.size() == sample.usual_size) reach = std::max(reach, row.filled);
  }
  for (std::size_t i = 0; i < sample.rows.size() && i <= most_titles; ++i) {
    if (!is_title(sample.rows[i], sample, reach, hints)) return i;
  }
  return 0;
}

// What one column's first cell says of its row.
enum class Sign { none, named, word_over_numbers, unlike_categories, number, recurs };

Sign sign_of(std::span<const SampleRow> rows, std::size_t column, const std::set<std::string>& names) {
  const auto& top = rows.front().cells[column].text;
  if (is_missing(top)) return Sign::none;
  std::size_t numbers = 0;
  std::size_t words = 0;
  std::set<std::string> distinct;
  for (const auto& row : rows.subspan(1)) {
    // Files that were joined end to end repeat their header.
    const bool repeat =
        row.cells.size() > 1 && std::ranges::equal(row.cells, rows[0].cells, {}, &Cell::text, &Cell::text);
    if (repeat || column >= row.cells.size() || is_missing_number(row.cells[column].text)) continue;
    const auto& cell = row.cells[column].text;
    ++(parse_number(cell) ? numbers : words);
    distinct.insert(folded(shortened(cell, limits::heading_bytes)));
  }
  if (parse_number(top)) return numbers >= words ? Sign::number : Sign::none;
  if (is_missing_number(top)) return Sign::none;
  if (distinct.contains(folded(top))) return Sign::recurs;
  if (names.contains(heading_key(top))) return Sign::named;
  if (numbers > words) return Sign::word_over_numbers;
  return words > 0 && 2 * distinct.size() <= words ? Sign::unlike_categories : Sign::none;
}

// pandas heads unnamed columns 0, 1, 2...
bool counts_up(std::span<const Cell> cells) {
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (parse_count(cells[i].text) != i) return false;
  }
  return cells.size() > 2;
}

std::optional<bool> starts_with_header(std::span<const SampleRow> rows, std::size_t width, const HeaderHints& hints) {
  std::set<std::string> names;
  for (const auto& name : hints.names) names.insert(heading_key(name));
  std::map<Sign, std::size_t> signs;
  for (std::size_t column = 0; column < width; ++column) ++signs[sign_of(rows, column, names)];
  const auto for_data = signs[Sign::number] + signs[Sign::recurs];
  if (signs[Sign::named] > 0 || signs[Sign::word_over_numbers] > for_data) return true;
  if (signs[Sign::word_over_numbers] > 0) return std::nullopt;
  if (hints.must_be_sure && counts_up(rows.front().cells)) return std::nullopt;
  if (for_data > 0 || !hints.must_be_sure) return false;
  return signs[Sign::unlike_categories] > 0 ? std::optional(true) : std::nullopt;
}

}  // namespace

Result<CsvLayout> find_layout(TextStream& text, const HeaderHints& hints, bool tabs) {
  TRY(text.fill(limits::csv_sample_bytes));
  const auto stated = take_separator_line(text);
  const auto take_sample = [&] { return stated ? sample_of(text, *stated) : best_sample(text, tabs); };
  auto sample = take_sample();
  if (sample.rows.empty() && !text.ended()) {
    TRY(text.fill(limits::row_bytes));
    sample = take_sample();
  }
  CsvLayout layout{.delimiter = sample.delimiter, .titles = count_titles(sample, hints)};
  const auto rows = std::span(sample.rows).subspan(layout.titles);
  if (rows.empty()) return layout;
  for (const auto& row : rows) layout.width = std::max(layout.width, std::min(row.filled, rows[0].cells.size()));
  layout.padded = rows[0].cells.size() > layout.width;
  const auto header = hints.header ? hints.header : starts_with_header(rows, layout.width, hints);
  if (!header) {
    return fail(Cause::input, "{}:{}: this row may be a header or data. Set `header = true` or `header = false`.",
                text.name(), text.line() + count_line_feeds(text.rest().substr(0, rows[0].offset)));
  }
  layout.header = *header;
  return layout;
}

}  // namespace potluck
