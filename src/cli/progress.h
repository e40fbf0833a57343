// Bars that show how far some work has come.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/clock.h"

namespace potluck {

// On a terminal it redraws one line. Elsewhere it prints a line for each twentieth of the way.
class Progress {
 public:
  explicit Progress(std::uint64_t total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void show(std::uint64_t done, std::string_view text);

  // Makes way for other lines, until the next `show`.
  void clear() const;

 private:
  std::uint64_t total_;
  bool terminal_;
  std::optional<std::uint64_t> shown_;
};

// For work that is often over at once, and then shows nothing. It uses standard error, as it comes before any result.
class StageProgress {
 public:
  StageProgress() = default;
  StageProgress(const StageProgress&) = delete;
  StageProgress& operator=(const StageProgress&) = delete;
  ~StageProgress();

  void show(std::string_view stage, double share);

 private:
  Time shown_ = clock_now();
  bool drawn_ = false;
};

}  // namespace potluck
