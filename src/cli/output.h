// What commands print on standard output.
#pragma once

#include <memory>
#include <optional>

#include "base/clock.h"
#include "protocol/status.h"
#include "weights/model_folder.h"

namespace potluck {

void print_line(std::string_view line);

// A label and its value, in columns.
void print_row(std::string_view label, std::string_view value);

// Text that a model wrote, set off from the lines around it.
void print_sample(std::string_view heading, std::string_view text);

// Where a model was saved, and how to try it.
void print_model(const fs::path& folder, const Provenance& provenance, const Manifest& manifest,
                 ExportFormat format = ExportFormat::safetensors);

// A path as one word of a shell command.
std::string shell_word(std::string_view word);

// "1,240x less up, 1,190x less down"; nothing until there is traffic.
std::optional<std::string> say_saving(const TrafficCount& traffic);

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
