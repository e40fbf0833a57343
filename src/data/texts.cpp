#include "data/texts.h"

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "reader/paths.h"

namespace potluck {
namespace {

// What the documents so far mean for the next.
struct Sequence {
  const fs::path* text_file = nullptr;
  const fs::path* conversation_file = nullptr;
  bool any = false;
  bool within = false;
  bool after_row = false;
  bool open_line = false;

  Result<TextPart> follow(const DocumentPart& document, const fs::path& file) {
    (document.conversation != nullptr ? conversation_file : text_file) = &file;
    const TextPart part{.document = document,
                        .file = file,
                        .first = !within,
                        .beside_row = !within && any && (after_row || document.row),
                        .needs_break = !within && open_line};
    if (text_file != nullptr && conversation_file != nullptr) {
      return fail(Cause::input, "{}: {} has conversations, and {} has plain text. Use one kind or the other.",
                  part.place(), printable(conversation_file->string()), printable(text_file->string()));
    }
    any = true;
    within = !document.last;
    after_row = document.row;
    if (part.first || !document.text.empty()) open_line = !document.text.empty() && !document.text.ends_with('\n');
    return part;
  }
};

// The token that stands between rows, if the tokenizer has one. Other documents are joined by a line break.
std::optional<Token> row_separator(const Tokenizer& tokenizer, Task task) {
  return task == Task::masked ? tokenizer.specials().sep : tokenizer.specials().eos;
}

BlobRef reference_to(const std::string& text) { return {.hash = hash_of(bytes_of(text)), .bytes = text.size()}; }

}  // namespace

std::string TextPart::place() const { return format_text("{}:{}", printable(file.string()), document.line); }

Result<> each_part(const TextFiles& files, const std::function<Result<>(const TextPart&)>& visit) {
  std::uint64_t total = 1;
  for (const auto& path : files.paths) total += size_on_disk(path);
  const DocumentOptions options{.column = files.keys.column, .header = files.keys.header};
  Sequence sequence;
  for (std::uint64_t before = 0; const auto& path : files.paths) {
    bool empty = true;
    TRY(each_document(path, options, [&](const DocumentPart& document) -> Result<> {
      empty = empty && document.conversation == nullptr && trimmed(document.text).empty();
      const auto part = TRY(sequence.follow(document, path));
      TRY(visit(part));
      return files.report(static_cast<double>(before + document.bytes_read) / static_cast<double>(total));
    }));
    if (empty) return fail(Cause::input, "{} is empty. Put text in it, or leave it out.", printable(path.string()));
    before += size_on_disk(path);
  }
  return files.report(1);
}

TextEncoder::TextEncoder(Tokenizer tokenizer, Task task, std::uint64_t skip, Visit visit)
    : tokenizer_(std::move(tokenizer)),
      separator_(row_separator(tokenizer_, task)),
      skip_(skip),
      visit_(std::move(visit)) {}

Result<> TextEncoder::add(const TextPart& part) {
  if (part.first) {
    line_ = part.document.line;
    begun_ = false;
    separate_ = part.beside_row && separator_.has_value();
    break_line_ = part.needs_break && !separate_;
  }
  pending_ += part.document.text;
  auto cut = part.document.last || pending_.empty() ? 0 : tokenizer_.cut(pending_);
  if (cut == 0) cut = pending_.size();
  const auto run = std::string_view(pending_).substr(0, cut);
  if (skip_ > 0) {
    --skip_;
  } else {
    TRY(encode(run, part.file));
  }
  line_ += static_cast<std::uint64_t>(std::ranges::count(run, '\n'));
  begun_ = begun_ || !run.empty();
  separate_ = break_line_ = false;
  pending_.erase(0, cut);
  return {};
}

Result<> TextEncoder::encode(std::string_view text, const fs::path& file) {
  const auto& name = file.native();
  Tokens tokens;
  if (break_line_) tokens = TRY(tokenizer_.encode_rest("\n", name));
  if (separate_ && separator_) tokens.push_back(*separator_);
  tokens.append_range(
      TRY(begun_ ? tokenizer_.encode_rest(text, name, line_) : tokenizer_.encode_start(text, name, line_)));
  return visit_(tokens);
}

TokenizerSpec describe(const Tokenizer& tokenizer) {
  const auto id_of = [](const std::optional<Token>& special) {
    return special.transform([](Token token) { return static_cast<std::uint32_t>(token); });
  };
  return {.kind = std::string(tokenizer.kind()),
          .vocabulary = tokenizer.vocabulary(),
          .file = reference_to(tokenizer.json()),
          .config = reference_to(tokenizer.config()),
          .mask = id_of(tokenizer.specials().mask),
          .first = id_of(tokenizer.specials().cls),
          .separator = id_of(tokenizer.specials().sep)};
}

}  // namespace potluck
