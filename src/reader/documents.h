// The texts or conversations in a file of any kind: plain text, JSON Lines, JSON, Parquet, or a column of a CSV.
#pragma once

#include "base/conversation.h"
#include "base/files.h"

namespace potluck {

struct DocumentOptions {
  std::string column;  // its heading, or its number from 1; by default the one that plainly holds the text
  std::optional<bool> header;
};

// Valid UTF-8 with LF. A plain file is one document, which comes in parts of at most about a mebibyte, cut between
// characters. Where they are cut depends on the text alone, and not on how it was saved.
struct DocumentPart {
  std::string_view text;
  const Conversation* conversation = nullptr;  // in place of `text`; it has a reply
  bool last = true;                            // of its document
  bool row = false;                            // one of a file's many documents
  std::uint64_t line = 1;                      // where the part starts; in Parquet, its row
  std::uint64_t bytes_read = 0;                // of the file on the disk, for a progress bar
};

// In bounded memory. It stops at the first error, its own or `visit`'s.
Result<> each_document(const fs::path& file, const DocumentOptions& options,
                       const std::function<Result<>(const DocumentPart&)>& visit);

}  // namespace potluck
