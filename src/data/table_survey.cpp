#include "data/table_survey.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "data/table_files.h"
#include "reader/paths.h"
#include "reader/words.h"

namespace potluck {
namespace {

// What one pass learns of a column that may be numeric.
struct ColumnFacts {
  std::uint64_t numbers = 0;
  std::uint64_t words = 0;
  std::uint64_t gaps = 0;
  std::uint64_t dashes = 0;  // gaps that might be a category, such as "None"
  double mean = 0;
  double squares = 0;
  double last = 0;
  bool whole = true;
  bool rising = true;
  std::string first_word;      // and where it is
  std::optional<Error> fault;  // which counts only if the column proves numeric

  void add(TableRow& row, std::size_t column) {
    const auto cell = row.cell(column);
    if (const auto number = parse_number(cell)) {
      ++numbers;
      if (fault) return;
      if (const auto value = row.value_of(column, number)) {
        add_value(*value);
      } else {
        fault = value.error();
      }
    } else if (is_missing_number(cell)) {
      ++gaps;
      dashes += is_missing(cell) ? 0 : 1;
    } else if (words++ == 0) {
      first_word = row.where(column);
    }
  }

  // Welford's method, which loses nothing to a large mean.
  void add_value(double value) {
    const double step = value - mean;
    mean += step / static_cast<double>(numbers);
    squares += step * (value - mean);
    whole = whole && value == std::floor(value);
    rising = rising && (numbers == 1 || value > last);
    last = value;
  }

  Result<> describe(ColumnSpec& column) const {
    if (fault) return std::unexpected(*fault);
    const double deviation = std::sqrt(squares / static_cast<double>(numbers));
    column.mean = mean;
    column.deviation = deviation > 1e-150 ? deviation : 1;
    column.gaps = gaps > 0 && column.kind != ColumnKind::label;
    return {};
  }
};

Result<std::size_t> named_column(const Rows& rows, const ColumnNames& names, const std::string& name,
                                 std::string_view key) {
  if (const auto found = names.find(name)) return *found;
  return fail(Cause::input, "{} has no column {}, which `{}` names. {}", rows.name, say_cell(name), key,
              rows.say_columns());
}

Result<std::size_t> choose_label(const Rows& rows, const DataFiles& keys, std::span<const ColumnSpec> columns) {
  if (!keys.label.empty()) return named_column(rows, ColumnNames(rows.headings), keys.label, "label");
  const auto known = label_headings();
  std::vector<std::size_t> plain;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const bool named = std::ranges::contains(known, heading_key(columns[i].name));
    if (named && columns[i].kind != ColumnKind::ignored) plain.push_back(i);
  }
  if (plain.size() == 1) return plain.front();
  return fail(Cause::input, "{}: set `label` to the column to predict. {}", rows.name, rows.say_columns());
}

// The first file's columns, as the keys describe them. Those that they leave open are numeric for now.
Result<Encoding> draft_encoding(const Rows& rows, const DataFiles& keys) {
  if (rows.headings.size() < 2) {
    return fail(Cause::input, "{} has only one column. Put commas, semicolons, tabs or | between its cells.",
                rows.name);
  }
  Encoding encoding{.kind = DataKind::table, .header = rows.header};
  auto& columns = encoding.columns;
  for (const auto& heading : rows.headings) columns.push_back({.name = heading});
  const ColumnNames names(rows.headings);
  for (const auto& name : keys.categorical) {
    columns[TRY(named_column(rows, names, name, "categorical"))].kind = ColumnKind::categorical;
  }
  for (const auto& name : keys.ignore)
    columns[TRY(named_column(rows, names, name, "ignore"))].kind = ColumnKind::ignored;
  auto& label = columns[TRY(choose_label(rows, keys, columns))];
  if (label.kind == ColumnKind::ignored) {
    return fail(Cause::input, "{}: column {} is the label. Take it out of `ignore`.", rows.name, say_cell(label.name));
  }
  label.kind = ColumnKind::label;
  return encoding;
}

// The base model's columns, with the label where the keys now put it.
Result<Encoding> with_new_label(Encoding encoding, const Rows& rows, const DataFiles& keys) {
  encoding.classes.clear();
  auto& columns = encoding.columns;
  auto label = std::ranges::find(columns, ColumnKind::label, &ColumnSpec::kind);
  if (label == columns.end())
    return fail(Cause::input, "the base model's table has no label column. Use another model.");
  *label = {.name = label->name, .kind = ColumnKind::label};
  if (keys.label.empty()) return encoding;
  auto place = TRY(named_column(rows, ColumnNames(rows.headings), keys.label, "label"));
  if (rows.header && encoding.header) {
    const auto same = [&](const ColumnSpec& one) { return heading_key(one.name) == heading_key(rows.headings[place]); };
    const auto found = std::ranges::find_if(columns, same);
    if (found == columns.end()) label->name = rows.headings[place];
    place = (found == columns.end() ? label : found) - columns.begin();
  }
  if (place >= columns.size() || columns[place].features() > 0) {
    return fail(Cause::input, "{}: the base model takes column {} as an input. Set `label` to another.", rows.name,
                say_cell(keys.label));
  }
  std::swap(label->kind, columns[place].kind);
  return encoding;
}

Result<Encoding> kept_whole(const Encoding& base, const RecordFiles& files, const Rows& rows) {
  const bool same_task = base.classes.empty() == (files.model.task == Task::regress);
  const auto asked = TRY(with_new_label(base, rows, files.keys));
  const auto label_of = [](const Encoding& one) {
    return heading_key(std::ranges::find(one.columns, ColumnKind::label, &ColumnSpec::kind)->name);
  };
  if (same_task && label_of(asked) == label_of(base)) return base;
  return fail(Cause::input, "the base model has another {}. Set `new_head = true`.", same_task ? "label" : "task");
}

bool is_id_heading(std::string_view heading) {
  const auto words = folded(heading);
  return words == "id" || words == "index" || words.ends_with("_id") || words.ends_with(" id") ||
         heading.ends_with("Id") || words.starts_with("unnamed: ") || words.starts_with("__index_level_");
}

class TableSurvey {
 public:
  // `open` is the columns that are still to be learnt.
  TableSurvey(const RecordFiles& files, std::string name, Encoding encoding, std::vector<std::size_t> open)
      : files_(files),
        name_(std::move(name)),
        encoding_(std::move(encoding)),
        open_(std::move(open)),
        facts_(encoding_.columns.size()) {}

  Result<Encoding> run() {
    TRY(each_table_row(files_, encoding_, {.visit_row = [&](TableRow& row) { return add_row(row); }, .to = 0.5}));
    if (rows_ == 0) return fail(Cause::input, "{} has no rows below its header.", name_);
    std::vector<bool> declared(encoding_.columns.size());
    std::vector<std::size_t> named;
    for (const auto i : open_) {
      auto& column = encoding_.columns[i];
      declared[i] = column.kind == ColumnKind::categorical;
      if (column.kind == ColumnKind::numeric) TRY(settle_input(i));
      if (column.kind == ColumnKind::label && regresses()) TRY(settle_answer(i));
      if (column.kind == ColumnKind::categorical || (column.kind == ColumnKind::label && !regresses()))
        named.push_back(i);
    }
    if (!named.empty()) TRY(survey_categories(files_, encoding_, named, declared));
    if (std::ranges::all_of(encoding_.columns, [](const ColumnSpec& column) { return column.features() == 0; })) {
      return fail(Cause::input, "{} has no column to learn from, besides its label and those in `ignore`.", name_);
    }
    if (!empty_.empty()) warn_once(format_text("{}: left out empty columns: {}", name_, say_cells(empty_)));
    if (!ids_.empty()) {
      warn_once(format_text("{}: these columns look like ids, which teach nothing; if so, add them to `ignore`: {}",
                            name_, say_cells(ids_)));
    }
    return std::move(encoding_);
  }

 private:
  // Ids mostly come first, and this many that never repeat give them away.
  static constexpr std::uint64_t id_rows = 500;
  static constexpr std::uint64_t fewest_id_rows = 30;

  bool regresses() const { return files_.model.task == Task::regress; }

  Result<> add_row(TableRow& row) {
    for (const auto i : open_) {
      const auto kind = encoding_.columns[i].kind;
      if (kind == ColumnKind::numeric || (kind == ColumnKind::label && regresses())) facts_[i].add(row, i);
    }
    if (rows_++ < id_rows) first_values_.insert(facts_.front().last);
    return {};
  }

  Result<> settle_input(std::size_t i) {
    auto& column = encoding_.columns[i];
    const auto& facts = facts_[i];
    if (facts.words > 0 && facts.numbers > facts.words) {
      return fail(Cause::input,
                  "{} is not a number, though most of that column's cells are. Mend or empty the cell, or add the "
                  "column to `categorical` or `ignore`.",
                  facts.first_word);
    }
    if (facts.words > 0 || facts.numbers == 0) {
      column.kind = facts.words + facts.dashes > 0 ? ColumnKind::categorical : ColumnKind::ignored;
      if (column.kind == ColumnKind::ignored) empty_.push_back(column.name);
      return {};
    }
    const bool unique = facts.rising || (i == 0 && first_values_.size() == std::min(rows_, id_rows));
    if (facts.whole && (is_id_heading(column.name) || (unique && facts.numbers >= fewest_id_rows))) {
      ids_.push_back(column.name);
    }
    return facts.describe(column);
  }

  Result<> settle_answer(std::size_t i) {
    const auto& facts = facts_[i];
    if (facts.words == 0 && facts.numbers > 0) return facts.describe(encoding_.columns[i]);
    return fail(Cause::input, "{} is not a number, and `regress` predicts one. Mend it, or set `task = \"classify\"`.",
                facts.words > 0 ? facts.first_word : name_ + ": the label");
  }

  const RecordFiles& files_;
  std::string name_;
  Encoding encoding_;
  std::vector<std::size_t> open_;
  std::vector<ColumnFacts> facts_;
  std::uint64_t rows_ = 0;
  std::set<double> first_values_;
  std::vector<std::string> empty_;
  std::vector<std::string> ids_;
};

}  // namespace

Result<Encoding> survey_table(const RecordFiles& files, const Encoding* base) {
  if (files.model.task != Task::classify && files.model.task != Task::regress) {
    return fail(Cause::input, "a table cannot serve the task `{}`. Use `classify` or `regress`.",
                name_of(files.model.task));
  }
  if (base != nullptr && base->kind != DataKind::table) {
    return fail(Cause::input, "the base model was not trained on a table. Use another model.");
  }
  const auto paths = TRY(expand_paths(files.folder, files.names));
  if (paths.empty()) return fail(Cause::input, "no file is named for the table. Set `train`.");
  auto rows = TRY(open_table(paths.front(), files.keys, base));
  if (base != nullptr && !files.model.new_head) return kept_whole(*base, files, *rows);
  auto encoding = TRY(base == nullptr ? draft_encoding(*rows, files.keys) : with_new_label(*base, *rows, files.keys));
  rows.reset();
  std::vector<std::size_t> open;
  for (std::size_t i = 0; i < encoding.columns.size(); ++i) {
    if (base == nullptr || encoding.columns[i].kind == ColumnKind::label) open.push_back(i);
  }
  return TableSurvey(files, say_file(paths.front()), std::move(encoding), std::move(open)).run();
}

}  // namespace potluck
