#include "data/table_files.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"
#include "base/wording.h"
#include "reader/paths.h"
#include "reader/words.h"

namespace potluck {
namespace {

using Places = std::vector<std::size_t>;

constexpr std::size_t no_column = -1;

bool is_read(const ColumnSpec& column, bool labelled) {
  return column.kind != ColumnKind::ignored && (labelled || column.kind != ColumnKind::label);
}

Result<Places> match_by_number(const Rows& rows, const Encoding& encoding, bool labelled) {
  const auto count = encoding.columns.size();
  // If the last column is there but empty, the one that is short may be that and not the label.
  const bool without_label = !labelled && rows.headings.size() + 1 == count &&
                             (!rows.padded || encoding.columns.back().kind == ColumnKind::label);
  Places places;
  std::size_t next = 0;
  for (const auto& column : encoding.columns) {
    places.push_back(without_label && column.kind == ColumnKind::label ? no_column : next++);
  }
  if (next == rows.headings.size()) return places;
  return fail(Cause::input, "{} has {}, and the training data has {}. Without a header in both, they must be the same.",
              rows.name, say_count(rows.headings.size(), "column"), say_count(count));
}

Result<Places> match_by_heading(const Rows& rows, const Encoding& encoding, bool labelled) {
  Places places(encoding.columns.size(), no_column);
  std::vector<bool> taken(rows.headings.size());
  // Exact headings go first, since a table may have both "x" and "X".
  for (const auto key_of : {tidied, heading_key}) {
    std::map<std::string, std::size_t> free;
    for (std::size_t i = 0; i < taken.size(); ++i) {
      if (!taken[i]) free.emplace(key_of(rows.headings[i]), i);
    }
    for (std::size_t i = 0; i < places.size(); ++i) {
      if (places[i] != no_column) continue;
      if (const auto found = free.extract(key_of(encoding.columns[i].name))) {
        places[i] = found.mapped();
        taken[places[i]] = true;
      }
    }
  }
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (places[i] != no_column || !is_read(encoding.columns[i], labelled)) continue;
    return fail(Cause::input, "{} has no column {}, which the training data has. Add it. {}", rows.name,
                say_cell(encoding.columns[i].name), rows.say_columns());
  }
  std::vector<std::string> extra;
  for (std::size_t i = 0; i < taken.size(); ++i) {
    if (!taken[i]) extra.push_back(rows.headings[i]);
  }
  if (!extra.empty())
    warn_once(format_text("{}: left out columns that the model lacks: {}", rows.name, say_cells(extra)));
  return places;
}

bool starts_like_totals(const Rows& rows) {
  constexpr auto words =
      std::to_array<std::string_view>({"total", "totals", "grandtotal", "subtotal", "sum", "summe", "gesamt"});
  const auto first = std::ranges::find_if(rows.cells, [](const Cell& cell) { return !cell.text.empty(); });
  if (!rows.delimiter || first == rows.cells.end() || first->text.size() > 16) return false;
  auto key = heading_key(first->text);
  if (key.ends_with(':')) key.pop_back();
  return std::ranges::contains(words, key);
}

std::unexpected<Error> totals_row(const Rows& rows, std::uint64_t line) {
  return fail(Cause::input, "{}:{}: this row holds totals, and is not a sample. Remove it.", rows.name, line);
}

Result<> check_cells(const TableRow& row, const Encoding& encoding, const Places& places, bool labelled) {
  const auto& rows = row.rows();
  for (std::size_t i = 0; i < places.size(); ++i) {
    const auto& column = encoding.columns[i];
    if (!is_read(column, labelled)) continue;
    if (rows.cells[places[i]].nested) {
      return fail(Cause::input, "{} is a list or a struct. Add the column to `ignore`.", row.where(i));
    }
    if (column.kind != ColumnKind::label || !is_missing(row.cell(i))) continue;
    if (starts_like_totals(rows)) return totals_row(rows, rows.line);
    return fail(Cause::input, "{}:{}: this row has no label in column {}{}. Give it one, or remove the row.", rows.name,
                rows.line, say_cell(rows.headings[places[i]]),
                row.cell(i).empty() ? "" : format_text(", as {} counts as missing", say_cell(row.cell(i))));
  }
  return {};
}

// `advance` is told how much of the file has been read.
Result<> each_row_of(const fs::path& file, const RecordFiles& files, const Encoding& encoding, const TablePass& pass,
                     const std::function<void(std::uint64_t)>& advance) {
  const auto rows = TRY(open_table(file, files.keys, &encoding));
  const auto match = rows->header && encoding.header ? match_by_heading : match_by_number;
  const auto places = TRY(match(*rows, encoding, files.labelled));
  Places wanted;
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (is_read(encoding.columns[i], files.labelled)) wanted.push_back(places[i]);
  }
  TRY(rows->select(wanted));
  TableRow row(file, *rows, places);
  std::uint64_t count = 0;
  std::uint64_t last_line = 0;
  LineCount totals;
  while (TRY(rows->next())) {
    if (files.stop.stop_requested()) return fail(Cause::cancelled, "stopped");
    if (count++ % 1024 == 0) advance(rows->bytes_read());
    last_line = rows->line;
    if (files.labelled && starts_like_totals(*rows)) totals.add(last_line);
    TRY(check_cells(row, encoding, places, files.labelled));
    TRY(pass.visit_row(row));
  }
  // Where other rows start with such a word too, it is a category.
  if (count > 2 && totals.first_line == last_line) return totals_row(*rows, last_line);
  if (count == 0) warn_once(format_text("{} has no rows", rows->name));
  if (pass.finish_file) pass.finish_file(*rows);
  return {};
}

}  // namespace

std::vector<std::string> label_headings() { return {"label", "labels", "class", "target", "y"}; }

Result<std::unique_ptr<Rows>> open_table(const fs::path& file, const DataFiles& keys, const Encoding* known) {
  if (const auto kind = kind_of_file(file); kind == ".json" || kind == ".jsonl" || kind == ".ndjson") {
    return fail(Cause::input, "{} is JSON. Save the table as CSV, TSV or Parquet.", say_file(file));
  }
  HeaderHints hints{.header = keys.header, .names = label_headings(), .must_be_sure = known == nullptr};
  hints.names.push_back(keys.label);
  hints.names.append_range(keys.ignore);
  hints.names.append_range(keys.categorical);
  if (known != nullptr && known->header) {
    for (const auto& column : known->columns) hints.names.push_back(column.name);
  }
  auto rows = TRY(open_rows(file, hints));
  std::set<std::string_view> seen;
  for (const auto& heading : rows->headings) {
    if (seen.insert(heading).second) continue;
    return fail(Cause::input,
                "{}:{}: two columns are headed {}. Rename one, or if this row is data, set `header = false`.",
                rows->name, rows->line, say_cell(heading));
  }
  return rows;
}

Result<> each_table_row(const RecordFiles& files, const Encoding& encoding, const TablePass& pass) {
  const auto paths = TRY(expand_paths(files.folder, files.names));
  std::uint64_t total = 1;
  for (const auto& path : paths) total += size_on_disk(path);
  std::uint64_t done = 0;
  const auto advance = [&](std::uint64_t bytes) {
    const auto share = std::min(static_cast<double>(done + bytes) / static_cast<double>(total), 1.0);
    if (files.progress) files.progress(pass.from + (pass.to - pass.from) * share);
  };
  for (const auto& path : paths) {
    TRY(each_row_of(path, files, encoding, pass, advance));
    done += size_on_disk(path);
  }
  advance(1);
  return {};
}

}  // namespace potluck
