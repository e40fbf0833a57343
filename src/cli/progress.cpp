#include "cli/progress.h"

#include <unistd.h>

#include <indicators/progress_bar.hpp>
#include <indicators/terminal_size.hpp>
#include <iostream>
#include <sstream>

#include "base/log.h"
#include "base/text.h"
#include "cli/output.h"

namespace potluck {
namespace {

constexpr std::size_t bar_width = 16;
constexpr std::uint64_t lines_without_terminal = 20;

std::string draw_bar(std::uint64_t done, std::uint64_t total) {
  std::ostringstream bar;
  indicators::details::ProgressScaleWriter(bar, bar_width, "=", ">", " ")
      .write(100.0F * static_cast<float>(done) / static_cast<float>(total));
  return format_text("[{}] {}/{}", bar.str(), done, total);
}

}  // namespace

Progress::Progress(std::uint64_t total) : total_(total), terminal_(::isatty(STDOUT_FILENO) != 0) {}

Progress::~Progress() {
  if (terminal_ && shown_) std::cout << '\n' << std::flush;
}

void Progress::show(std::uint64_t done, std::string_view text) {
  const auto line = format_text("{} {}", draw_bar(done, total_), text);
  const auto part = done * lines_without_terminal / total_;
  const bool moved = std::exchange(shown_, part) != part;
  if (!terminal_) return moved ? print_line(line) : void();
  // A line that wraps cannot be redrawn.
  const auto width = indicators::terminal_width();
  std::cout << "\r\x1b[K" << (width > 0 ? shortened(line, width - 1) : line) << std::flush;
}

void Progress::clear() const {
  if (terminal_) std::cout << "\r\x1b[K" << std::flush;
}

StageProgress::~StageProgress() {
  if (drawn_) std::cerr << "\r\x1b[K" << std::flush;
}

void StageProgress::show(std::string_view stage, double share) {
  const bool terminal = ::isatty(STDERR_FILENO) != 0;
  if (clock_now() - shown_ < (terminal ? Duration(200) : Duration(5000))) return;
  shown_ = clock_now();
  const auto line =
      format_text("{} {}", draw_bar(static_cast<std::uint64_t>(100 * std::clamp(share, 0.0, 1.0)), 100), stage);
  if (!terminal) return log_info(line);
  drawn_ = true;
  // The cursor goes back, so that a line of the log takes the bar's place.
  std::cerr << "\x1b[K" << printable(line) << '\r' << std::flush;
}

}  // namespace potluck
