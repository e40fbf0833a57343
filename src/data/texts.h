// The documents of many files, as one run of tokens or as conversations.
#pragma once

#include "chat/chat_format.h"
#include "reader/documents.h"
#include "spec/campaign_file.h"

namespace potluck {

struct TextFiles {
  const DataFiles& keys;
  std::span<const fs::path> paths;
  std::function<Result<>(double share)> report;  // hears of progress, and stops the work by failing
};

struct TextPart {
  const DocumentPart& document;
  const fs::path& file;
  bool first = false;        // of its document
  bool beside_row = false;   // it starts a document that follows another, and one of the two is a row
  bool needs_break = false;  // it starts a document, and the one before does not end in a line break

  // The file and the line, for messages.
  std::string place() const;
};

// Refuses a file with nothing in it, and a mixture of text and conversations.
Result<> each_part(const TextFiles& files, const std::function<Result<>(const TextPart&)>& visit);

// Encodes text in runs of about a mebibyte at most, whose ends depend only on the text and the tokenizer.
class TextEncoder {
 public:
  using Visit = std::function<Result<>(const Tokens&)>;

  // The first `skip` runs are neither encoded nor visited.
  TextEncoder(Tokenizer tokenizer, Task task, std::uint64_t skip, Visit visit);

  Result<> add(const TextPart& part);

 private:
  Result<> encode(std::string_view text, const fs::path& file);

  Tokenizer tokenizer_;
  std::optional<Token> separator_;
  std::uint64_t skip_;
  Visit visit_;
  std::string pending_;
  std::uint64_t line_ = 1;  // where `pending_` starts
  bool begun_ = false;      // some of the document is encoded
  bool separate_ = false;   // the next run starts with the separator
  bool break_line_ = false;
};

// Its blobs are named, but not stored.
TokenizerSpec describe(const Tokenizer& tokenizer);

}  // namespace potluck
