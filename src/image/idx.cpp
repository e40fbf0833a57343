// Two zero bytes, a type, the number of dimensions, each dimension in 32 big-endian bits, and then the values.
#include <algorithm>

#include "base/wording.h"
#include "image/decode.h"
#include "image/limits.h"
#include "image/packs.h"
#include "reader/byte_stream.h"
#include "reader/words.h"

namespace potluck {
namespace {

constexpr std::uint8_t unsigned_bytes = 0x08;
constexpr std::uint8_t last_type = 0x0E;

bool is_idx(ByteView start) {
  return start.size() >= 4 && start[0] == 0 && start[1] == 0 && start[2] >= unsigned_bytes && start[2] <= last_type &&
         start[3] >= 1 && start[3] <= 4;
}

class IdxFile {
 public:
  static Result<IdxFile> open(const fs::path& path) {
    IdxFile file;
    file.path_ = path;
    file.stream_ = TRY(ByteStream::open(path));
    std::array<std::uint8_t, 4> word{};
    TRY(file.read(word));
    if (!is_idx(word) || word[2] != unsigned_bytes || word[3] == 2) {
      return fail(Cause::input,
                  "{} is not IDX that Potluck reads. It takes unsigned bytes: labels in one dimension, and images as "
                  "(count, height, width) or (count, height, width, 3).",
                  say_file(path));
    }
    file.rank_ = word[3];
    for (std::size_t i = 0; i < file.rank_; ++i) {
      TRY(file.read(word));
      file.sizes_.at(i) = std::byteswap(std::bit_cast<std::uint32_t>(word));
    }
    TRY(file.check_sizes());
    return file;
  }

  static Result<IdxFile> open_labels(const ImageSource& images) {
    auto file = TRY(open(images.labels));
    if (file.holds_labels() && file.count() == images.count) return file;
    return fail(Cause::input, "{} has {}, but {} has {}. Use the two files that belong together.",
                say_file(images.path), say_count(images.count, "image"), say_file(images.labels),
                say_count(file.holds_labels() ? file.count() : 0, "label"));
  }

  bool holds_labels() const { return rank_ == 1; }
  std::uint64_t count() const { return sizes_[0]; }
  ImageShape shape() const { return {sizes_[2], sizes_[1], sizes_[3]}; }
  std::uint64_t promised_bytes() const { return 4 + 4 * rank_ + count() * shape().bytes(); }

  Result<> read(std::span<std::uint8_t> into) {
    if (TRY(stream_->read(into)) == into.size()) return {};
    return fail(Cause::input, "{} is cut short: it holds less than its header says. Download it again.",
                say_file(path_));
  }

  // This also has a packed file's checksum checked.
  Result<> finish() {
    std::array<std::uint8_t, 1> more{};
    if (TRY(stream_->read(more)) == 0) return {};
    return fail(Cause::input, "{} holds more than its header says. Download it again.", say_file(path_));
  }

 private:
  Result<> check_sizes() const {
    const auto [width, height, channels] = shape();
    const bool sides_fit = std::min(width, height) >= 1 && std::max(width, height) <= limits::idx_side;
    if (count() >= 1 && count() <= limits::idx_images && sides_fit && (channels == 1 || channels == 3)) return {};
    return fail(
        Cause::input,
        "the header of {} claims {} of {} by {} by {}. The limits for IDX are 1 to {} images, 1 to {} pixels on "
        "a side, and 1 or 3 channels. Download it again, or write it within them.",
        say_file(path_), say_count(count(), "item"), height, width, channels, say_count(limits::idx_images),
        say_count(limits::idx_side));
  }

  fs::path path_;
  std::unique_ptr<ByteStream> stream_;
  std::size_t rank_ = 0;
  std::array<std::uint32_t, 4> sizes_{1, 1, 1, 1};
};

void replace_last(std::string& text, std::string_view from, std::string_view to) {
  if (const auto at = text.rfind(from); at != std::string::npos) text.replace(at, from.size(), to);
}

}  // namespace

fs::path unpacked_name(const fs::path& path) {
  return path.extension() == ".gz" || path.extension() == ".zst" ? fs::path(path).replace_extension() : path;
}

Result<std::optional<ImageSource>> probe_idx(const OpenFile& file, std::string_view start) {
  const bool plain = is_idx(bytes_of(start));
  if (!plain) {
    Bytes unpacked(512);
    unpacked.resize(TRY(TRY(ByteStream::open(file.path))->read(unpacked)));
    TRY(refuse_known_format(file.path, text_of(unpacked)));
    if (!is_idx(unpacked)) return std::nullopt;
  }
  const auto idx = TRY(IdxFile::open(file.path));
  if (plain && idx.promised_bytes() != file.size) {
    return fail(Cause::input, "the header of {} claims {}, but the file has {}. Download it again.",
                say_file(file.path), say_count(idx.promised_bytes(), "byte"), say_count(file.size));
  }
  return ImageSource{file.path, ImageForm::idx, idx.holds_labels() ? ImageShape{} : idx.shape(), idx.count()};
}

std::optional<fs::path> find_idx_labels(const fs::path& images) {
  const auto own = unpacked_name(images).filename().string();
  auto name = own;
  replace_last(name, "image", "label");
  replace_last(name, "idx3", "idx1");
  replace_last(name, "idx4", "idx1");
  if (name == own) return std::nullopt;
  for (const auto* ending : {"", ".gz", ".zst"}) {
    if (auto path = images.parent_path() / (name + ending); path_exists(path)) return path;
  }
  return std::nullopt;
}

Result<> each_in_idx(const ImageSource& source, const VisitPacked& visit) {
  auto images = TRY(IdxFile::open(source.path));
  std::optional<IdxFile> labels;
  if (!source.labels.empty()) labels = TRY(IdxFile::open_labels(source));
  Picture picture{source.shape, Bytes(source.shape.bytes())};
  std::array<std::uint8_t, 1> number{};
  for (std::uint64_t i = 0; i < source.count; ++i) {
    TRY(images.read(picture.pixels));
    if (labels) TRY(labels->read(number));
    TRY(visit(i, number[0], picture));
  }
  if (labels) TRY(labels->finish());
  return images.finish();
}

Result<LabelCounts> count_idx_labels(const ImageSource& source, const std::stop_token& stop) {
  auto labels = TRY(IdxFile::open_labels(source));
  LabelCounts counts{};
  Bytes numbers;
  for (std::uint64_t done = 0; done < source.count; done += numbers.size()) {
    TRY(Watch{stop}.reached(done, source.count));
    numbers.resize(std::min(source.count - done, limits::MiB));
    TRY(labels.read(numbers));
    for (const auto number : numbers) ++counts[number];
  }
  return counts;
}

}  // namespace potluck
