// The bytes of image files, written by the libraries that own the formats.
#pragma once

#include <png.h>
#include <zlib.h>

#include <cstdio>
#include <cstdlib>

// It needs <cstdio> first.
#include <jpeglib.h>

#include "base/random.h"
#include "image/picture.h"

namespace potluck {

inline Bytes noise(std::size_t count, std::uint64_t seed) {
  Random random(seed, Stream::faults);
  Bytes bytes(count);
  for (auto& byte : bytes) byte = static_cast<std::uint8_t>(random.next());
  return bytes;
}

inline std::string big_endian(std::uint32_t number) {
  return std::string(text_of(bytes_of(std::array{std::byteswap(number)})));
}

struct PngForm {
  int type = PNG_COLOR_TYPE_RGB;
  int bits = 8;
  bool interlaced = false;
  std::vector<png_color> palette;
  Bytes alphas;  // of the palette's entries
  std::string exif;
};

inline std::string png_file(std::uint32_t width, std::uint32_t height, Bytes rows, PngForm form = {}) {
  std::string file;
  auto* png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  auto* info = png_create_info_struct(png);
  const auto write = [](png_structp to, png_bytep bytes, std::size_t size) {
    static_cast<std::string*>(png_get_io_ptr(to))->append(text_of({bytes, size}));
  };
  png_set_write_fn(png, &file, write, [](png_structp) {});
  png_set_IHDR(png, info, width, height, form.bits, form.type, form.interlaced ? 1 : 0, 0, 0);
  if (!form.palette.empty()) png_set_PLTE(png, info, form.palette.data(), static_cast<int>(form.palette.size()));
  if (!form.alphas.empty()) png_set_tRNS(png, info, form.alphas.data(), static_cast<int>(form.alphas.size()), nullptr);
  if (auto exif = copy_of(bytes_of(form.exif)); !exif.empty()) {
    png_set_eXIf_1(png, info, static_cast<png_uint_32>(exif.size()), exif.data());
  }
  std::vector<png_bytep> starts(height);
  for (std::size_t y = 0; y < height; ++y) starts[y] = &rows[y * (rows.size() / height)];
  png_set_rows(png, info, starts.data());
  png_write_png(png, info, PNG_TRANSFORM_IDENTITY, nullptr);
  png_destroy_write_struct(&png, &info);
  return file;
}

inline std::string flat_png(std::uint32_t width, std::uint32_t height, std::uint8_t level) {
  return png_file(width, height, Bytes(std::size_t{width} * height, level), {.type = PNG_COLOR_TYPE_GRAY});
}

struct JpegForm {
  J_COLOR_SPACE given = JCS_RGB;
  J_COLOR_SPACE stored = JCS_YCbCr;
  bool progressive = false;
  std::vector<jpeg_scan_info> scans;
  std::string exif;
};

inline std::string jpeg_file(ImageShape shape, Bytes pixels, const JpegForm& form = {}) {
  jpeg_compress_struct jpeg{};
  jpeg_error_mgr errors{};
  jpeg.err = jpeg_std_error(&errors);
  jpeg_create_compress(&jpeg);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &bytes, &size);
  jpeg.image_width = shape.width;
  jpeg.image_height = shape.height;
  jpeg.input_components = static_cast<int>(shape.channels);
  jpeg.in_color_space = form.given;
  jpeg_set_defaults(&jpeg);
  jpeg_set_colorspace(&jpeg, form.stored);
  jpeg_set_quality(&jpeg, 100, TRUE);
  if (form.progressive) jpeg_simple_progression(&jpeg);
  if (!form.scans.empty()) {
    jpeg.scan_info = form.scans.data();
    jpeg.num_scans = static_cast<int>(form.scans.size());
  }
  jpeg_start_compress(&jpeg, TRUE);
  if (!form.exif.empty()) {
    const auto segment = std::string("Exif\0\0", 6) + form.exif;
    jpeg_write_marker(&jpeg, JPEG_APP0 + 1, bytes_of(segment).data(), static_cast<unsigned>(segment.size()));
  }
  for (std::size_t y = 0; y < shape.height; ++y) {
    auto* row = &pixels[y * shape.width * shape.channels];
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  std::string file(text_of({bytes, size}));
  std::free(bytes);
  return file;
}

inline std::string idx_file(std::initializer_list<std::uint32_t> sizes, const Bytes& values) {
  auto file = big_endian(0x800 + static_cast<std::uint32_t>(sizes.size()));
  for (const auto size : sizes) file += big_endian(size);
  return file.append(text_of(values));
}

inline void write_gzip(const std::string& path, std::string_view bytes) {
  auto* file = gzopen(path.c_str(), "wb");
  gzwrite(file, bytes.data(), static_cast<unsigned>(bytes.size()));
  gzclose(file);
}

}  // namespace potluck
