// Finds a table's columns: their kinds, their means and deviations, their categories, and the classes.
#pragma once

#include "data/records.h"

namespace potluck {

Result<Encoding> survey_table(const RecordFiles& files, const Encoding* base);

// Fills in the categories of these columns, or for the label the classes. Those of `declared` may have many.
Result<> survey_categories(const RecordFiles& files, Encoding& encoding, std::span<const std::size_t> columns,
                           const std::vector<bool>& declared);

}  // namespace potluck
