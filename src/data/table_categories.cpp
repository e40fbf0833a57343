// The second pass over a table, for the columns that the first found to hold words.
#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "base/wording.h"
#include "data/table_files.h"
#include "data/table_survey.h"
#include "reader/limits.h"
#include "reader/words.h"

namespace potluck {
namespace {

// So few values are categories, however few the rows.
constexpr std::size_t plainly_few = 20;
constexpr std::size_t most_spellings = 16;

struct Category {
  std::map<std::string, std::uint64_t> spellings;  // with their counts

  // The commonest. Of equals, the first in order, so that the order of the rows does not matter.
  const std::string& spelling() const {
    return std::ranges::max_element(spellings, {}, [](const auto& entry) { return entry.second; })->first;
  }
};

struct CategoryTally {
  std::size_t column = 0;
  bool label = false;
  bool declared = false;
  std::uint64_t cells = 0;
  std::string first_word;  // and where it is
  std::map<std::string, Category> categories;

  std::string_view remedy() const {
    if (label) return R"(Set `label` to another column, or to predict a number, `task = "regress"`.)";
    return declared ? "Add the column to `ignore`."
                    : "Add the column to `ignore`, or if they are categories, to `categorical`.";
  }

  // `room` is how many more categories the table may have.
  Result<> add(const TableRow& row, std::uint64_t& room) {
    const auto cell = row.cell(column);
    if (is_missing(cell)) return {};
    if (trimmed(cell).size() > limits::category_bytes) {
      return fail(Cause::input, "{} is free text: a category has at most {} bytes. {}", row.where(column),
                  limits::category_bytes, label ? remedy() : "Add the column to `ignore`.");
    }
    ++cells;
    const auto [entry, fresh] = categories.try_emplace(category_key(cell));
    auto& spellings = entry->second.spellings;
    auto spelling = number_spelling(cell).value_or(tidied(cell));
    if (spellings.size() < most_spellings || spellings.contains(spelling)) ++spellings[std::move(spelling)];
    if (!fresh) return {};
    if (first_word.empty() && !parse_number(cell)) first_word = row.where(column);
    if (!label && !declared && categories.size() > limits::column_categories) {
      return fail(Cause::input, "{} is one of over {} different values, as of ids, dates or free text. {}",
                  row.where(column), say_count(limits::column_categories), remedy());
    }
    if (room-- > 0) return {};
    return fail(Cause::input, "{} takes the table over the limit of {} categories. {}", row.where(column),
                say_count(limits::table_categories), remedy());
  }

  Result<> check(std::string_view heading) const {
    const auto count = categories.size();
    if (label && count < 2) {
      return fail(Cause::input, "every row has the same label in column {}. Set `label` to another.",
                  say_cell(heading));
    }
    if (declared || count <= plainly_few) return {};
    const auto like_number = [](const auto& entry) { return entry.first.find_first_of("0123456789") == 0; };
    const auto numbers = static_cast<std::size_t>(std::ranges::count_if(categories, like_number));
    if (!label && 10 * numbers >= 9 * count) {
      return fail(Cause::input,
                  "{} is not a plain number, and the column has {} different values. Remove any units. {}", first_word,
                  say_count(count), remedy());
    }
    if (2 * count <= cells) return {};
    return fail(Cause::input, "{} is one of {} different values in {}, as of {}. {}",
                first_word.empty() ? format_text("each cell in column {}", say_cell(heading)) : first_word,
                say_count(count), say_count(cells, "row"), label ? "ids or measurements" : "ids or free text",
                remedy());
  }

  // Numbers come first, by their value. A class keeps its owner's spelling, since predictions show it.
  std::vector<std::string> names() const {
    std::vector<std::tuple<double, std::string, std::string>> sorted;
    for (const auto& [key, category] : categories) {
      const auto value = parse_number(key).with_point.value_or(std::numeric_limits<double>::infinity());
      sorted.emplace_back(value, key, label ? category.spelling() : key);
    }
    std::ranges::sort(sorted);
    std::vector<std::string> names;
    names.reserve(sorted.size());
    for (auto& entry : sorted) names.push_back(std::move(std::get<2>(entry)));
    return names;
  }

  void say_merged(std::string_view heading) const {
    std::vector<std::string> merged;
    for (const auto& [key, category] : categories) {
      if (category.spellings.size() == 1) continue;
      for (const auto& [spelling, count] : category.spellings) merged.push_back(spelling);
    }
    if (merged.empty()) return;
    warn_once(format_text("column {}: spellings that differ only in case or a final point are one value: {}",
                          say_cell(heading), say_cells(merged)));
  }
};

}  // namespace

Result<> survey_categories(const RecordFiles& files, Encoding& encoding, std::span<const std::size_t> columns,
                           const std::vector<bool>& declared) {
  std::vector<CategoryTally> tallies;
  for (const auto i : columns) {
    tallies.push_back({.column = i, .label = encoding.columns[i].kind == ColumnKind::label, .declared = declared[i]});
  }
  auto room = limits::table_categories;
  const auto add_row = [&](TableRow& row) -> Result<> {
    for (auto& tally : tallies) TRY(tally.add(row, room));
    return {};
  };
  TRY(each_table_row(files, encoding, {.visit_row = add_row, .from = 0.5}));
  std::vector<std::string> found;
  for (const auto& tally : tallies) {
    auto& column = encoding.columns[tally.column];
    TRY(tally.check(column.name));
    tally.say_merged(column.name);
    (tally.label ? encoding.classes : column.categories) = tally.names();
    if (!tally.label && !tally.declared) found.push_back(column.name);
  }
  if (!found.empty()) log_info(format_text("these columns hold categories: {}", say_cells(found)));
  return {};
}

}  // namespace potluck
