// The cache of preparations: a folder for each, in which one process works at a time.
#pragma once

#include <stop_token>

#include "base/files.h"

namespace potluck {

struct WorkFolder {
  fs::path path;
  Descriptor lock;

  // Waits while another process has it. Deletes the other folders that are past the cache's bounds and not in use.
  static Result<WorkFolder> take(const fs::path& cache, std::string_view name, const std::stop_token& stop);
};

}  // namespace potluck
