// A CSV file of peers, as a person would write it. docs/planning.md lists its columns.
#pragma once

#include "base/files.h"
#include "mesh/plan.h"

namespace potluck {

Result<std::vector<Planned>> read_peers(const fs::path& file);

}  // namespace potluck
