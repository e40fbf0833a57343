// A row's record has four bytes for each feature of a numeric column, four for each categorical column, and four for
// the label: standardised floats, and the numbers of categories and classes.
#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "data/table_files.h"
#include "data/table_survey.h"
#include "reader/limits.h"
#include "reader/words.h"

namespace potluck {
namespace {

// In place of a category or a label. As a float it is a NaN, which no answer is.
constexpr std::uint32_t no_entry = 0xFFFFFFFF;

std::size_t table_record_bytes(const Encoding& encoding) {
  std::size_t words = 1;
  for (const auto& column : encoding.columns) words += column.kind == ColumnKind::categorical ? 1 : column.features();
  return words * sizeof(float);
}

class RecordWriter {
 public:
  RecordWriter(const Encoding& encoding, bool labelled) : encoding_(encoding), labelled_(labelled) {
    for (const auto& column : encoding.columns) {
      auto& numbers = numbers_.emplace_back();
      const bool label = column.kind == ColumnKind::label;
      const auto& names = label ? encoding.classes : column.categories;
      for (std::uint32_t i = 0; i < names.size(); ++i) numbers.emplace(label ? category_key(names[i]) : names[i], i);
    }
  }

  Result<ByteView> write(TableRow& row) {
    record_.clear();
    std::uint32_t label = no_entry;
    for (std::size_t i = 0; i < encoding_.columns.size(); ++i) {
      const auto kind = encoding_.columns[i].kind;
      if (kind == ColumnKind::numeric) TRY(write_number(row, i));
      if (kind == ColumnKind::categorical) append_value(record_, category_of(row, i));
      if (kind == ColumnKind::label && labelled_) label = TRY(label_of(row, i));
    }
    append_value(record_, label);
    return record_;
  }

  void finish_file(const Rows& rows) {
    std::exchange(unseen_, {})
        .warn(rows.name, "categories that training never saw count as missing, such as " + example_);
    std::exchange(marked_, {}).warn(rows.name, "categories such as NA, null and ? count as missing");
    std::exchange(gaps_, {}).warn(rows.name, "missing numbers count as their column's mean");
    std::exchange(far_, {}).warn(rows.name,
                                 "numbers over a million deviations from their column's mean count as that far");
  }

 private:
  Result<float> standardised(TableRow& row, std::size_t i) {
    const auto number = parse_number(row.cell(i));
    if (!number) return fail(Cause::input, "{} is not a number, and that column holds numbers. Mend it.", row.where(i));
    const auto& column = encoding_.columns[i];
    const double value = (TRY(row.value_of(i, number)) - column.mean) / column.deviation;
    if (std::abs(value) > limits::cell_deviations) far_.add(row.rows().line);
    return static_cast<float>(std::clamp(value, -limits::cell_deviations, limits::cell_deviations) + 0.0);  // never -0
  }

  Result<> write_number(TableRow& row, std::size_t i) {
    const bool gap = is_missing_number(row.cell(i));
    if (gap) gaps_.add(row.rows().line);
    append_value(record_, gap ? 0.0F : TRY(standardised(row, i)));
    if (encoding_.columns[i].gaps) append_value(record_, gap ? 1.0F : 0.0F);
    return {};
  }

  std::uint32_t number_of(const TableRow& row, std::size_t i) const {
    const auto found = numbers_[i].find(category_key(row.cell(i)));
    return found == numbers_[i].end() ? no_entry : found->second;
  }

  std::uint32_t category_of(const TableRow& row, std::size_t i) {
    if (is_missing(row.cell(i))) {
      if (!row.cell(i).empty()) marked_.add(row.rows().line);
      return no_entry;
    }
    const auto number = number_of(row, i);
    if (number != no_entry) return number;
    if (unseen_.count == 0)
      example_ = format_text("{} in column {}", say_cell(row.cell(i)), say_cell(encoding_.columns[i].name));
    unseen_.add(row.rows().line);
    return no_entry;
  }

  Result<std::uint32_t> label_of(TableRow& row, std::size_t i) {
    if (encoding_.classes.empty()) return std::bit_cast<std::uint32_t>(TRY(standardised(row, i)));
    if (const auto number = number_of(row, i); number != no_entry) return number;
    return fail(
        Cause::input,
        "{} is not one of the model's classes: {}. Mend or remove the row. To teach a base model other classes, "
        "set `new_head = true`.",
        row.where(i), say_cells(encoding_.classes));
  }

  const Encoding& encoding_;
  bool labelled_;
  std::vector<std::unordered_map<std::string, std::uint32_t>> numbers_;  // of each column's categories or classes
  Bytes record_;
  LineCount unseen_;
  std::string example_;
  LineCount marked_;
  LineCount gaps_;
  LineCount far_;
};

Result<> each_table_record(const RecordFiles& files, const Encoding& encoding, const VisitRecord& visit) {
  RecordWriter writer(encoding, files.labelled);
  const auto visit_row = [&](TableRow& row) -> Result<> {
    const auto record = TRY(writer.write(row));
    return visit({record, format_text("{}:{}", row.rows().name, row.rows().line)});
  };
  return each_table_row(files, encoding,
                        {.visit_row = visit_row, .finish_file = [&](const Rows& rows) { writer.finish_file(rows); }});
}

bool in_range(float value) { return std::abs(value) <= limits::cell_deviations; }

// False if the record holds what no row could give.
bool read_features(ByteReader& reader, const ColumnSpec& column, std::vector<float>& values) {
  const auto start = values.size();
  values.resize(start + column.features());
  if (column.kind == ColumnKind::categorical) {
    const auto category = reader.read<std::uint32_t>();
    if (category >= column.categories.size()) return category == no_entry;
    values[start + category] = 1;
    return true;
  }
  const auto features = std::span(values).subspan(start);
  for (float& feature : features) feature = reader.read<float>();
  return std::ranges::all_of(features, in_range);
}

bool read_label(ByteReader& reader, const Encoding& encoding, Task task, Batch& batch) {
  const auto label = reader.read<std::uint32_t>();
  if (!reader.finished() || batch.labels.size() + batch.answers.size() != (label == no_entry ? 0 : batch.samples))
    return false;
  if (label == no_entry) return true;
  if (task == Task::regress ? !in_range(std::bit_cast<float>(label)) : label >= encoding.classes.size()) return false;
  if (task == Task::regress) {
    batch.answers.push_back(std::bit_cast<float>(label));
  } else {
    batch.labels.push_back(static_cast<std::int32_t>(label));
  }
  return true;
}

Result<> add_table_row(Batch& batch, ByteView record, const Encoding& encoding, Task task,
                       std::span<const Augment> /*augment*/, Random& /*random*/) {
  ByteReader reader(record);
  const auto start = batch.values.size();
  const auto read_column = [&](const ColumnSpec& column) { return read_features(reader, column, batch.values); };
  if (!std::ranges::all_of(encoding.columns, read_column) || !read_label(reader, encoding, task, batch)) {
    batch.values.resize(start);
    return fail(Cause::damaged, "a row in the data has a number, a category or a label that is out of range");
  }
  ++batch.samples;
  return {};
}

}  // namespace

const RecordKind table_records{survey_table, table_record_bytes, each_table_record, add_table_row};

}  // namespace potluck
