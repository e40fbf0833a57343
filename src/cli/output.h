// What commands print on standard output.
#pragma once

#include <optional>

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

// For `say_count` and `say_bytes`, of an estimate that may be more than a count can hold.
std::uint64_t rounded_count(double estimate);

// "1,240x less up, 1,190x less down"; nothing until there is traffic.
std::optional<std::string> say_saving(const TrafficCount& traffic);

}  // namespace potluck
