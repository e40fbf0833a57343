// One string of bytes as several texts, or as files.
#pragma once

#include "parser.h"

namespace potluck::fuzz {

Bytes joined(std::initializer_list<std::string_view> parts);

// Removes the first of the joined parts. Past the last, they are empty.
std::string_view take_part(ByteView& bytes);

// Empties this process's scratch folder, which goes when the process ends, and yields it.
fs::path fresh_folder();

fs::path written(const fs::path& file, std::string_view text);

std::string as_gzip(std::string_view text);
std::string as_zstd(std::string_view text);

}  // namespace potluck::fuzz
