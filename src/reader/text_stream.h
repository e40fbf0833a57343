// A window that moves over a file's text: unpacked, in UTF-8, with LF.
#pragma once

#include "base/text_decoder.h"
#include "reader/byte_stream.h"

namespace potluck {

class TextStream {
 public:
  static Result<TextStream> open(const fs::path& file);

  // Widens `rest` to at least this size, unless the text ends first. Earlier views of it are then void.
  Result<> fill(std::size_t bytes);

  // Doubles `rest`, for a row that does not end within it. `hint` says why one might pass limits::row_bytes.
  Result<> widen(std::string_view hint);

  void skip(std::size_t bytes);

  std::string_view rest() const { return std::string_view(text_).substr(start_); }
  bool ended() const { return ended_; }         // nothing follows `rest`
  std::uint64_t line() const { return line_; }  // where `rest` starts
  std::uint64_t bytes_read() const { return bytes_->bytes_read(); }
  const std::string& name() const { return name_; }

 private:
  TextStream(std::string name, std::unique_ptr<ByteStream> bytes)
      : name_(std::move(name)), bytes_(std::move(bytes)), decoder_(name_) {}

  std::string name_;
  std::unique_ptr<ByteStream> bytes_;
  TextDecoder decoder_;
  Bytes raw_;
  std::string text_;
  std::size_t start_ = 0;
  std::uint64_t line_ = 1;
  bool ended_ = false;
};

}  // namespace potluck
