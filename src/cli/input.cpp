#include "cli/input.h"

#include <poll.h>
#include <unistd.h>

#include <array>

#include "base/limits.h"
#include "base/wording.h"

namespace potluck {

Result<std::optional<std::string>> LineInput::next(const std::stop_token& stop) {
  while (!read_.contains('\n')) {
    if (stop.stop_requested()) return fail(Cause::cancelled, "cancelled");
    if (read_.size() > limits::typed_line_bytes) {
      return fail(Cause::input, "a line of input is over the limit of {}.", say_bytes(limits::typed_line_bytes));
    }
    pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
    if (::poll(&input, 1, 100) <= 0) continue;
    std::array<char, 4096> part{};
    const auto count = TEMP_FAILURE_RETRY(::read(STDIN_FILENO, part.data(), part.size()));
    if (count <= 0 && read_.empty()) return std::nullopt;
    read_ += count > 0 ? std::string_view(part.data(), static_cast<std::size_t>(count)) : "\n";
  }
  auto line = read_.substr(0, read_.find('\n'));
  read_.erase(0, line.size() + 1);
  if (line.ends_with('\r')) line.pop_back();
  return line;
}

}  // namespace potluck
