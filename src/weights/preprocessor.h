// preprocessor_config.json, to and from an ImageSpec.
#pragma once

#include "base/files.h"
#include "spec/encoding.h"

namespace potluck {

// With no such file, ImageNet's usual settings, and a line in the log.
Result<ImageSpec> read_preprocessor(const fs::path& path, std::uint32_t channels);

std::string preprocessor_text(const ImageSpec& image);

}  // namespace potluck
