// A file that is written piece by piece, and is whole or absent after a crash.
#pragma once

#include "base/files.h"

namespace potluck {

using Append = std::function<Result<>(ByteView)>;

// `fill` appends the content. It goes beside the target and is then renamed, so a failure leaves the old file as it
// was.
Result<> write_streamed(const fs::path& path, const std::function<Result<>(const Append&)>& fill);

}  // namespace potluck
