// Makes a document of each row of a file: its text, or its conversation.
#pragma once

#include "reader/documents.h"
#include "reader/json_rows.h"
#include "reader/rows.h"

namespace potluck {

using VisitDocument = std::function<Result<>(const DocumentPart&)>;

// The headings of columns that plainly hold the text.
std::vector<std::string> text_headings();

// `column` is as in DocumentOptions.
Result<> each_row_document(JsonRows& rows, const std::string& column, const VisitDocument& visit);
Result<> each_row_document(Rows& rows, const std::string& column, const VisitDocument& visit);

}  // namespace potluck
