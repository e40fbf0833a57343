#include <png.h>

#include <algorithm>

#include "base/text.h"
#include "image/decode.h"
#include "image/escape.h"
#include "reader/words.h"

namespace potluck {
namespace {

[[noreturn]] void handle_png_error(png_structp png, png_const_charp message) {
  auto& escape = *static_cast<Escape*>(png_get_error_ptr(png));
  escape.reason = message;
  escape.leave();
}

// Warnings are about chunks that hold no pixels.
void handle_png_warning(png_structp, png_const_charp) {}

// Packs `count` pixels of `stored` bytes into `kept` bytes each, in place. An even `stored` ends with alpha.
void flatten(std::uint8_t* pixels, std::size_t count, std::size_t stored, std::size_t kept) {
  if (stored == kept) return;
  for (std::size_t i = 0; i < count; ++i) {
    const int alpha = stored % 2 == 0 ? pixels[i * stored + stored - 1] : 255;
    for (std::size_t c = 0; c < kept; ++c) {
      const int blend = pixels[i * stored + c] * alpha + 255 * (255 - alpha);
      pixels[i * kept + c] = static_cast<std::uint8_t>((blend + 127) / 255);
    }
  }
}

class PngReader {
 public:
  explicit PngReader(Escape& escape)
      : png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, &escape, handle_png_error, handle_png_warning)),
        info_(png_create_info_struct(png_)) {
    INVARIANT(info_ != nullptr, "libpng {} did not start", PNG_LIBPNG_VER_STRING);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  ImageShape read_header(std::FILE* stream) {
    png_init_io(png_, stream);
    // The caller checks the size, with a better message.
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    // Text and colour profiles are compressed too, and are skipped unopened.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_AS_DEFAULT, bytes_of("eXIf").data(), 1);
    png_read_info(png_, info_);
    return {png_get_image_width(png_, info_), png_get_image_height(png_, info_), is_grey() ? 1U : 3U};
  }

  void read_pixels(Picture& picture) {
    png_set_expand(png_);
    png_set_scale_16(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    const std::size_t row_bytes = png_get_rowbytes(png_, info_);
    auto& pixels = picture.pixels;
    pixels.reserve(row_bytes * picture.shape.height);
    for (int pass = 0; pass < passes; ++pass) {
      for (std::size_t y = 0; y < picture.shape.height; ++y) {
        // Memory is touched only as rows arrive, so a header with nothing behind it costs none.
        if (pass == 0) pixels.resize((y + 1) * row_bytes);
        png_read_row(png_, &pixels[y * row_bytes], nullptr);
      }
    }
    flatten(pixels.data(), picture.shape.pixels(), png_get_channels(png_, info_), picture.shape.channels);
    pixels.resize(picture.shape.bytes());
    png_read_end(png_, info_);
    png_bytep exif = nullptr;
    png_uint_32 size = 0;
    if (png_get_eXIf_1(png_, info_, &size, &exif) != 0) picture.orientation = exif_orientation({exif, size});
  }

 private:
  bool is_grey() const {
    const auto type = png_get_color_type(png_, info_);
    if (type != PNG_COLOR_TYPE_PALETTE) return (type & PNG_COLOR_MASK_COLOR) == 0;
    png_colorp palette = nullptr;
    int size = 0;
    png_get_PLTE(png_, info_, &palette, &size);
    return std::ranges::all_of(std::span(palette, size),
                               [](png_color entry) { return entry.red == entry.green && entry.red == entry.blue; });
  }

  png_structp png_;
  png_infop info_;
};

}  // namespace

Result<Picture> decode_png(const OpenFile& file, std::FILE* stream, Decode how_much) {
  Escape escape;
  PngReader reader(escape);
  Picture picture;
  const auto broken = [&] {
    return fail(Cause::input, "{} is a broken PNG: {}. Replace or remove it.", say_file(file.path),
                std::feof(stream) != 0 ? "it is cut short" : printable(escape.reason));
  };
  if (!escape.attempt([&] { picture.shape = reader.read_header(stream); })) return broken();
  TRY(check_image_size(file.path, picture.shape));
  if (how_much == Decode::pixels && !escape.attempt([&] { reader.read_pixels(picture); })) return broken();
  return picture;
}

}  // namespace potluck
