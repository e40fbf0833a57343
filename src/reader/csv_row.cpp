#include "reader/csv_row.h"

#include "base/text.h"
#include "reader/limits.h"

namespace potluck {
namespace {

std::size_t skip_spaces(std::string_view text, std::size_t at, char delimiter) {
  while (at < text.size() && text[at] != delimiter && (text[at] == ' ' || text[at] == '\t')) ++at;
  return at;
}

bool ends_cell(std::string_view text, std::size_t at, char delimiter) {
  return at == text.size() || text[at] == delimiter || text[at] == '\n';
}

// `at` is just within the quotes. Yields the place just beyond them.
std::size_t read_quoted(std::string_view text, std::size_t at, std::string& cell) {
  for (auto quote = text.find('"', at); quote != std::string_view::npos; quote = text.find('"', at)) {
    cell += text.substr(at, quote - at);
    if (!text.substr(quote + 1).starts_with('"')) return quote + 1;
    cell += '"';
    at = quote + 2;
  }
  return std::string_view::npos;
}

// Its `bytes` reach the delimiter or line end after the cell.
CsvRow read_cell(std::string_view text, std::size_t start, char delimiter, std::string& cell) {
  if (text.substr(start).starts_with('"')) {
    const auto closed = read_quoted(text, start + 1, cell);
    if (closed == std::string_view::npos) return {CsvRow::End::unclosed_quote, start};
    const auto end = skip_spaces(text, closed, delimiter);
    if (ends_cell(text, end, delimiter)) return {CsvRow::End::whole, end};
    // Many programs write TSV with no quoting at all, and then a quote is only text.
    if (delimiter != '\t') return {CsvRow::End::stray_quote, start};
  }
  auto end = start;
  while (!ends_cell(text, end, delimiter)) ++end;
  cell = trimmed(text.substr(start, end - start));
  return {CsvRow::End::whole, end};
}

}  // namespace

CsvRow split_row(std::string_view text, bool last, char delimiter, std::vector<Cell>& cells) {
  cells.clear();
  for (std::size_t at = 0; cells.size() < limits::columns;) {
    const auto cell = read_cell(text, skip_spaces(text, at, delimiter), delimiter, cells.emplace_back().text);
    const bool cut = cell.end == CsvRow::End::unclosed_quote || cell.bytes == text.size();
    if (cut && !last) return {CsvRow::End::needs_more, 0};
    if (cut || cell.end != CsvRow::End::whole) return cell;
    at = cell.bytes + 1;
    if (text[cell.bytes] == '\n') return {CsvRow::End::whole, at};
  }
  return {CsvRow::End::too_wide, 0};
}

std::size_t filled_cells(std::span<const Cell> cells) {
  auto count = cells.size();
  while (count > 0 && trimmed(cells[count - 1].text).empty()) --count;
  return count;
}

}  // namespace potluck
