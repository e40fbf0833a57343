// Files, folders and globs, as people name their data.
#pragma once

#include "base/files.h"

namespace potluck {

// `names` are relative to `folder`, and keep their order. Within a folder or a glob (*, ?, [..] and **), files are
// sorted by path, and the litter of desktops (.DS_Store, ._*, __MACOSX, Thumbs.db, desktop.ini, hidden files) is left
// out with a line in the log. So are a data set's notes (README, LICENSE, dataset_info.json), where they lie beside
// Parquet, JSON or CSV files. A file that is named outright is always kept. A name that yields no file is an error.
Result<std::vector<fs::path>> expand_paths(const fs::path& folder, std::span<const std::string> names);

// 0 if it cannot be told, which will do for a progress bar or a cache's total.
std::uint64_t size_on_disk(const fs::path& file);

}  // namespace potluck
