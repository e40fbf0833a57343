// PNG and JPEG files, known by their first bytes. Any thread may call these.
#pragma once

#include <cstdio>

#include "base/files.h"
#include "image/picture.h"

namespace potluck {

enum class Decode { header, pixels };

// Transparent pixels lie on white, 16 bits become 8, and colour profiles are not applied. With Decode::header only
// `shape` is filled in. Any other format is an error that names it.
Result<Picture> decode_image(const fs::path& path, Decode how_much);

// Enough of a file's start to know its format.
Result<std::string> first_bytes(const OpenFile& file);
bool is_decodable(std::string_view start);

// Fails, with the format's name and a remedy, if it is one that people mistake for usable images.
Result<> refuse_known_format(const fs::path& path, std::string_view start);

// The rest is for the decoders.

Result<Picture> decode_png(const OpenFile& file, std::FILE* stream, Decode how_much);
Result<Picture> decode_jpeg(const OpenFile& file, std::FILE* stream, Decode how_much);
Result<> check_image_size(const fs::path& path, const ImageShape& shape);

// `exif` starts at its TIFF header. Yields 1, for upright, if it is broken or says nothing.
int exif_orientation(ByteView exif);

}  // namespace potluck
