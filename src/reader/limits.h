// Bounds on data files.
#pragma once

#include "base/limits.h"

namespace potluck::limits {

inline constexpr std::uint64_t found_files = 2'000'000;  // and folders, under all of a key's names
inline constexpr int zstd_window_log = 27;               // 128 MiB, as `zstd --long` and `--ultra` use
inline constexpr std::uint64_t document_part_bytes = 1 * MiB;

// A row of JSON, CSV or Parquet is held whole.
inline constexpr std::uint64_t row_bytes = 32 * MiB;
inline constexpr std::uint64_t row_json_values = 1'000'000;
inline constexpr std::uint64_t columns = 65'536;
inline constexpr std::uint64_t heading_bytes = 1000;

// A CSV's delimiter, titles and header are found from its start.
inline constexpr std::uint64_t csv_sample_rows = 1000;
inline constexpr std::uint64_t csv_sample_bytes = 2 * MiB;

inline constexpr std::uint64_t column_categories = 1000;    // unless the owner calls the column categorical
inline constexpr std::uint64_t table_categories = 100'000;  // in all its columns, and its classes too
inline constexpr std::uint64_t category_bytes = 200;
inline constexpr double cell_magnitude = 1e100;
inline constexpr double cell_deviations = 1e6;  // from its column's mean

inline constexpr std::uint64_t parquet_memory_bytes = 4 * GiB;
inline constexpr int parquet_silence_seconds = 300;

}  // namespace potluck::limits
