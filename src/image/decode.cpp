#include "image/decode.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "base/wording.h"
#include "image/limits.h"
#include "reader/words.h"

namespace potluck {
namespace {

using namespace std::string_view_literals;

struct Decoder {
  std::string_view magic;
  Result<Picture> (*decode)(const OpenFile&, std::FILE*, Decode);
};

constexpr std::array decoders{Decoder{"\x89PNG", decode_png}, Decoder{"\xFF\xD8\xFF", decode_jpeg}};

const Decoder* decoder_for(std::string_view start) {
  const auto* found = std::ranges::find_if(decoders, [&](const auto& one) { return start.starts_with(one.magic); });
  return found == decoders.end() ? nullptr : found;
}

struct Foreign {
  std::size_t offset;
  std::string_view magic;
  std::string_view name;
  std::string_view remedy = "Convert it to PNG or JPEG.";
};

constexpr std::array foreign_formats{
    Foreign{0, "GIF8", "a GIF image"},
    Foreign{8, "WEBP", "a WebP image"},
    Foreign{0, "BM", "a BMP image"},
    Foreign{0, "II*\0"sv, "a TIFF image"},
    Foreign{0, "MM\0*"sv, "a TIFF image"},
    Foreign{4, "ftyphei", "a HEIC image"},
    Foreign{4, "ftyphev", "a HEIC image"},
    Foreign{4, "ftypmif1", "a HEIC image"},
    Foreign{4, "ftypavi", "an AVIF image"},
    Foreign{4, "ftyp", "a video", "Move it out of the data."},
    Foreign{4, "JXL ", "a JPEG XL image"},
    Foreign{0, "\xFF\x0A", "a JPEG XL image"},
    Foreign{4, "jP  ", "a JPEG 2000 image"},
    Foreign{0, "version https://git-lfs", "a Git LFS pointer", "Run `git lfs pull` to fetch the file itself."},
    Foreign{0, "PK\3\4", "a ZIP archive", "Unpack it, and name the folder."},
    Foreign{257, "ustar", "a tar archive", "Unpack it, and name the folder."},
    Foreign{0, "PAR1", "a Parquet file", "Save its images as PNG or JPEG, in a folder for each class."},
    Foreign{0, "\x80\x02", "a Python pickle", "If it is CIFAR, download the binary version."},
};

// A number in EXIF's own byte order, or 0 past the end.
std::uint64_t exif_number(ByteView exif, std::uint64_t at, std::size_t size) {
  if (at + size > exif.size()) return 0;
  std::uint64_t number = 0;
  for (std::size_t i = 0; i < size; ++i) number = number << 8 | exif[at + (exif[0] == 'M' ? i : size - 1 - i)];
  return number;
}

struct CloseStream {
  void operator()(std::FILE* stream) const { std::fclose(stream); }
};

}  // namespace

Result<std::string> first_bytes(const OpenFile& file) {
  Bytes start(std::min<std::uint64_t>(file.size, 512));
  TRY(file.read_at(0, start));
  return std::string(text_of(start));
}

bool is_decodable(std::string_view start) { return decoder_for(start) != nullptr; }

Result<> refuse_known_format(const fs::path& path, std::string_view start) {
  if (start.empty()) return fail(Cause::input, "{} is empty. Replace or remove it.", say_file(path));
  for (const auto& format : foreign_formats) {
    if (start.size() < format.offset || !start.substr(format.offset).starts_with(format.magic)) continue;
    return fail(Cause::input, "{} is {}, which Potluck does not read as images. {}", say_file(path), format.name,
                format.remedy);
  }
  return {};
}

Result<> check_image_size(const fs::path& path, const ImageShape& shape) {
  if (shape.pixels() <= limits::image_pixels && std::max(shape.width, shape.height) <= limits::image_side) return {};
  return fail(Cause::input,
              "{} is {} by {} pixels and would unpack to {}. The limit is {}, and {} on a side. Scale it down or "
              "remove it.",
              say_file(path), say_count(shape.width), say_count(shape.height), say_bytes(shape.bytes()),
              say_count(limits::image_pixels, "pixel"), say_count(limits::image_side));
}

int exif_orientation(ByteView exif) {
  constexpr std::uint64_t orientation_tag = 0x0112;
  if (exif_number(exif, 2, 2) != 42) return 1;
  const auto directory = exif_number(exif, 4, 4);
  for (std::uint64_t i = 0; i < exif_number(exif, directory, 2); ++i) {
    const auto entry = directory + 2 + 12 * i;
    if (exif_number(exif, entry, 2) != orientation_tag) continue;
    const bool wide = exif_number(exif, entry + 2, 2) == 4;
    const auto value = exif_number(exif, entry + 8, wide ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

Result<Picture> decode_image(const fs::path& path, Decode how_much) {
  const auto file = TRY(open_file(path));
  const auto start = TRY(first_bytes(file));
  const auto* decoder = decoder_for(start);
  if (decoder == nullptr) {
    TRY(refuse_known_format(path, start));
    return fail(Cause::input, "{} is not a PNG or JPEG image. Move it out of the data.", say_file(path));
  }
  if (file.size > limits::image_file_bytes) {
    return fail(Cause::input, "{} has {}, and the limit for an image is {}. Scale it down or remove it.",
                say_file(path), say_bytes(file.size), say_bytes(limits::image_file_bytes));
  }
  const std::unique_ptr<std::FILE, CloseStream> stream(std::fopen(path.c_str(), "rbe"));
  if (!stream) return fail(Cause::input, "cannot read {}: {}", say_file(path), system_message(errno));
  return decoder->decode(file, stream.get(), how_much);
}

}  // namespace potluck
