#include <algorithm>
#include <array>
#include <cstdio>

// These need <cstdio> first, and jerror.h needs the settings that jpeglib.h brings.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "base/text.h"
#include "base/wording.h"
#include "image/decode.h"
#include "image/escape.h"
#include "image/limits.h"
#include "reader/words.h"

namespace potluck {
namespace {

std::string reason_for(j_common_ptr jpeg) {
  const int code = jpeg->err->msg_code;
  if (code == JWRN_JPEG_EOF) return "it is cut short";
  if (code == JERR_NO_BACKING_STORE) {
    return format_text("its scans would unpack to more than the limit of {}",
                       say_bytes(limits::jpeg_coefficient_bytes));
  }
  std::array<char, JMSG_LENGTH_MAX> message{};
  jpeg->err->format_message(jpeg, message.data());
  return printable(message.data());
}

[[noreturn]] void handle_jpeg_error(j_common_ptr jpeg) {
  auto& escape = *static_cast<Escape*>(jpeg->client_data);
  escape.reason = reason_for(jpeg);
  escape.leave();
}

// After most warnings libjpeg would make up pixels. These few are quirks of real cameras, and lose nothing.
void handle_jpeg_message(j_common_ptr jpeg, int level) {
  constexpr std::array<int, 4> harmless{JWRN_EXTRANEOUS_DATA, JWRN_JFIF_MAJOR, JWRN_ADOBE_XFORM, JWRN_NOT_SEQUENTIAL};
  if (level < 0 && !std::ranges::contains(harmless, jpeg->err->msg_code)) handle_jpeg_error(jpeg);
}

void check_scans(j_common_ptr jpeg) {
  if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number <= limits::jpeg_scans) return;
  auto& escape = *static_cast<Escape*>(jpeg->client_data);
  escape.reason = format_text("it has more scans than the limit of {}", limits::jpeg_scans);
  escape.leave();
}

// In place. Files hold the inks inverted, as Photoshop writes them, so 255 is none.
void inks_to_rgb(std::uint8_t* row, std::size_t width) {
  for (std::size_t x = 0; x < width; ++x) {
    const int black = row[4 * x + 3];
    for (std::size_t c = 0; c < 3; ++c)
      row[3 * x + c] = static_cast<std::uint8_t>((row[4 * x + c] * black + 127) / 255);
  }
}

// libjpeg could save the segments, but it would hold all of them, however many there are.
int find_orientation(const OpenFile& file) {
  constexpr std::string_view exif_mark{"Exif\0\0", 6};
  constexpr std::uint8_t start_of_scan = 0xDA;
  std::uint64_t at = 2;
  for (int segment = 0; segment < limits::jpeg_segments_before_exif; ++segment) {
    std::array<std::uint8_t, 4> head{};
    if (!file.read_at(at, head) || head[0] != 0xFF || head[1] == start_of_scan) break;
    const std::size_t length = head[2] << 8 | head[3];
    if (head[1] == JPEG_APP0 + 1 && length > 2) {
      Bytes body(length - 2);
      if (file.read_at(at + 4, body) && text_of(body).starts_with(exif_mark)) {
        return exif_orientation(ByteView(body).subspan(exif_mark.size()));
      }
    }
    at += head[1] == 0xFF ? 1 : 2 + length;  // a marker may be padded with 0xFF
  }
  return 1;
}

class JpegReader {
 public:
  explicit JpegReader(Escape& escape) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = &escape;
    errors_.error_exit = handle_jpeg_error;
    errors_.emit_message = handle_jpeg_message;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg_); }

  ImageShape read_header(std::FILE* stream) {
    jpeg_create_decompress(&jpeg_);
    jpeg_.progress = &progress_;
    jpeg_.mem->max_memory_to_use = limits::jpeg_coefficient_bytes;
    jpeg_stdio_src(&jpeg_, stream);
    jpeg_read_header(&jpeg_, TRUE);
    return {jpeg_.image_width, jpeg_.image_height, jpeg_.num_components == 1 ? 1U : 3U};
  }

  void read_pixels(Picture& picture) {
    const auto [width, height, channels] = picture.shape;
    const bool inks = jpeg_.out_color_space == JCS_CMYK;
    if (!inks) jpeg_.out_color_space = channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_start_decompress(&jpeg_);
    const std::size_t row_bytes = std::size_t{width} * channels;
    const std::size_t spare = inks ? width : 0;
    auto& pixels = picture.pixels;
    pixels.reserve(picture.shape.bytes() + spare);
    for (std::size_t y = 0; y < height; ++y) {
      // Memory is touched only as rows arrive, so a header with nothing behind it costs none.
      pixels.resize((y + 1) * row_bytes + spare);
      auto* row = &pixels[y * row_bytes];
      jpeg_read_scanlines(&jpeg_, &row, 1);
      if (inks) inks_to_rgb(row, width);
    }
    pixels.resize(picture.shape.bytes());
    jpeg_finish_decompress(&jpeg_);
  }

 private:
  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{.progress_monitor = check_scans};
};

}  // namespace

Result<Picture> decode_jpeg(const OpenFile& file, std::FILE* stream, Decode how_much) {
  Escape escape;
  JpegReader reader(escape);
  Picture picture;
  const auto broken = [&] {
    return fail(Cause::input, "{} is a JPEG that cannot be read: {}. Replace or remove it.", say_file(file.path),
                escape.reason);
  };
  if (!escape.attempt([&] { picture.shape = reader.read_header(stream); })) return broken();
  TRY(check_image_size(file.path, picture.shape));
  if (how_much == Decode::header) return picture;
  if (!escape.attempt([&] { reader.read_pixels(picture); })) return broken();
  picture.orientation = find_orientation(file);
  return picture;
}

}  // namespace potluck
