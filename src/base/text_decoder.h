// What `decode_text` does, a piece at a time.
#pragma once

#include <cstdint>
#include <memory>

#include "base/error.h"

struct UConverter;

namespace potluck {

// The text is the same wherever the pieces are cut. It holds back at most about a mebibyte. After an error it is spent.
class TextDecoder {
 public:
  // `name` is for messages.
  explicit TextDecoder(std::string name) : name_(std::move(name)) {}

  // Appends to `text` as many whole characters as are certain.
  Result<> feed(std::string_view raw, bool last, std::string& text);

 private:
  enum class Form { unknown, ascii, utf8, windows, wide };

  struct CloseConverter {
    void operator()(UConverter* converter) const;
  };

  // Each yields how many bytes of `raw` it has used.
  Result<std::size_t> decode(std::string_view raw, bool last, std::string& text);
  Result<std::size_t> decode_ascii(std::string_view raw, bool last, std::string& text);
  Result<std::size_t> decode_narrow(std::string_view raw, bool last, std::string& text);

  void use_converter(Form form, const char* encoding);
  Result<> convert(std::string_view raw, bool last, std::string& text);
  Result<> emit(std::string_view piece, std::string& text);
  std::unexpected<Error> mixture(std::uint64_t line) const;

  std::string name_;
  Form form_ = Form::unknown;
  const char* encoding_ = "";
  std::unique_ptr<UConverter, CloseConverter> converter_;
  std::string held_;

  // Of the bytes that were taken for Windows-1252: how they would have fared as UTF-8.
  std::uint64_t good_ = 0;
  std::uint64_t bad_ = 0;
  std::uint64_t first_bad_line_ = 0;

  std::uint64_t line_ = 1;
  bool begun_ = false;
  bool after_return_ = false;
  bool after_end_mark_ = false;
};

// CRLF and CR become LF.
void append_with_line_feeds(std::string& to, std::string_view text);
std::uint64_t count_line_feeds(std::string_view text);
bool is_utf8(std::string_view text);

}  // namespace potluck
