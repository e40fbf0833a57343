// A table in any encoding, and what its cells mean. An input is the word on its header, and the file.
#include <cmath>

#include "base/csv_cell.h"
#include "base/text.h"
#include "inputs.h"
#include "reader/cells.h"
#include "reader/csv_row.h"

namespace potluck::fuzz {
namespace {

// A few packed bytes may truly stand for far more.
constexpr int most_csv_rows = 1000;

void check_cell(const std::string& cell) {
  require(well_formed(cell) == cell && well_formed(category_key(cell)) == category_key(cell), "a cell is valid UTF-8");
  const auto [with_point, with_comma] = parse_number(cell);
  require(std::isfinite(with_point.value_or(0)) && std::isfinite(with_comma.value_or(0)), "a number is finite");
}

void check_row(const Rows& rows) {
  require(rows.cells.size() == rows.headings.size(), "a row has a cell for each heading");
  const char delimiter = rows.delimiter.value_or(',');
  std::string line;
  for (const auto& cell : rows.cells) {
    check_cell(cell.text);
    if (!line.empty()) line += delimiter;
    line += '"';
    for (const char c : cell.text) line.append(c == '"' ? 2 : 1, c);
    line += '"';
  }
  std::vector<Cell> again;
  require(split_row(line, true, delimiter, again).end == CsvRow::End::whole &&
              std::ranges::equal(again, rows.cells, {}, &Cell::text, &Cell::text),
          "a row that is written back has the same cells");
}

Result<> read_csv(ByteView input) {
  const auto header = take_part(input);
  const HeaderHints hints{.header = header.empty() ? std::nullopt : std::optional(header == "header"),
                          .names = {"label"}};
  const auto rows = TRY(open_csv(written(fresh_folder() / "table.csv", text_of(input)), hints));
  for (const auto& heading : rows->headings)
    require(!heading.empty() && well_formed(heading) == heading, "a column has a heading in valid UTF-8");
  std::uint64_t line = 0;
  for (int count = 0; count < most_csv_rows && TRY(rows->next()); ++count) {
    require(std::exchange(line, rows->line) < rows->line, "each row starts on a later line");
    check_row(*rows);
  }
  return {};
}

Seeds csv_seeds() {
  std::string table = "size,note,label\n";
  for (const auto* note : {"plain", "a, b", "\"é\"", "=1"}) table += format_text("1.5,{},yes\n", csv_cell(note));
  return {joined({"", table}),
          joined({"", as_gzip(table)}),
          joined({"header", "\xEF\xBB\xBFPreis;Anteil\r\n\"1.234,50 €\";12 %\r\n(3);\"two\r\nlines\"\r\n"}),
          joined({"none", "1\t-2e3\tcaf\xE9\r4\tNA\tb\r"}),
          joined({"header", text_of(bytes_of(std::u16string_view(u"\uFEFFa|b\n1|\U0001F642\n")))}),
          joined({"header", text_of(bytes_of(std::u32string_view(U"\uFEFFa,b\n1,2\n")))})};
}

}  // namespace

const Parser csv_parser{"csv", read_csv, csv_seeds};

}  // namespace potluck::fuzz
