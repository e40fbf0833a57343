#include "reader/text_stream.h"

#include <algorithm>

#include "base/wording.h"
#include "reader/limits.h"
#include "reader/words.h"

namespace potluck {

Result<TextStream> TextStream::open(const fs::path& file) {
  auto bytes = TRY(ByteStream::open(file));
  return TextStream(say_file(file), std::move(bytes));
}

Result<> TextStream::fill(std::size_t bytes) {
  constexpr std::size_t chunk_bytes = 64 * limits::KiB;
  if (ended_ || rest().size() >= bytes) return {};
  text_.erase(0, std::exchange(start_, 0));
  raw_.resize(chunk_bytes);
  while (!ended_ && text_.size() < bytes) {
    const auto count = TRY(bytes_->read(raw_));
    ended_ = count < raw_.size();
    TRY(decoder_.feed(text_of(raw_).substr(0, count), ended_, text_));
  }
  return {};
}

Result<> TextStream::widen(std::string_view hint) {
  if (rest().size() <= limits::row_bytes) return fill(std::min(2 * rest().size(), limits::row_bytes) + 1);
  return fail(Cause::input, "{}:{}: this row is over the limit of {}. {}", name_, line_, say_bytes(limits::row_bytes),
              hint);
}

void TextStream::skip(std::size_t bytes) {
  line_ += count_line_feeds(rest().substr(0, bytes));
  start_ += bytes;
}

}  // namespace potluck
