#include "reader/byte_stream.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <array>

#include "base/wording.h"
#include "reader/limits.h"
#include "reader/words.h"

namespace potluck {
namespace {

using namespace std::string_view_literals;
using Buffer = std::span<std::uint8_t>;

constexpr std::size_t head_bytes = 512;
constexpr std::size_t packed_chunk_bytes = 128 * limits::KiB;

class PlainStream final : public ByteStream {
 public:
  explicit PlainStream(OpenFile file) : file_(std::move(file)) {}

  Result<std::size_t> read(Buffer into) override {
    into = into.first(std::min<std::uint64_t>(into.size(), file_.size - offset_));
    TRY(file_.read_at(offset_, into));
    offset_ += into.size();
    return into.size();
  }

  std::uint64_t bytes_read() const override { return offset_; }

 private:
  OpenFile file_;
  std::uint64_t offset_ = 0;
};

// Any number of members or frames, one after another.
class PackedStream : public ByteStream {
 public:
  PackedStream(OpenFile file, std::string_view format)
      : name_(say_file(file.path)), format_(format), file_(std::move(file)), chunk_(packed_chunk_bytes) {}
  PackedStream(const PackedStream&) = delete;
  PackedStream& operator=(const PackedStream&) = delete;

  Result<std::size_t> read(Buffer into) final {
    auto room = into;
    while (!room.empty()) {
      if (packed_.empty()) packed_ = ByteView(chunk_).first(TRY(file_.read(chunk_)));
      const bool drained = packed_.empty();
      if (drained && between_members_) break;
      // Tapes and some tools pad a file with zeros.
      if (between_members_ && packed_.front() == 0) {
        packed_ = packed_.subspan(1);
        continue;
      }
      const auto before = room.size();
      between_members_ = TRY(unpack(packed_, room));
      if (drained && !between_members_ && room.size() == before) {
        return fail(Cause::input, "{}: this {} file is cut short. Download or copy it again.", name_, format_);
      }
    }
    return into.size() - room.size();
  }

  std::uint64_t bytes_read() const final { return file_.bytes_read() - packed_.size(); }

 protected:
  // Advances both spans. Yields whether a member has ended.
  virtual Result<bool> unpack(ByteView& from, Buffer& to) = 0;

  const std::string& name() const { return name_; }

  std::unexpected<Error> damaged(std::string_view why) const {
    return fail(Cause::input, "{}: this {} file is damaged ({}). Download or copy it again.", name_, format_, why);
  }

 private:
  std::string name_;
  std::string_view format_;
  PlainStream file_;
  Bytes chunk_;
  ByteView packed_;
  bool between_members_ = false;
};

class GzipStream final : public PackedStream {
 public:
  explicit GzipStream(OpenFile file) : PackedStream(std::move(file), "gzip") {
    constexpr int gzip_wrapper = 16;
    const int code = inflateInit2(&state_, MAX_WBITS + gzip_wrapper);
    INVARIANT(code == Z_OK, "zlib cannot start: {}", code);
  }
  ~GzipStream() override { inflateEnd(&state_); }

 protected:
  Result<bool> unpack(ByteView& from, Buffer& to) override {
    state_.next_in = from.data();
    state_.avail_in = static_cast<uInt>(from.size());
    state_.next_out = to.data();
    state_.avail_out = static_cast<uInt>(std::min<std::uint64_t>(to.size(), limits::GiB));
    const int code = inflate(&state_, Z_NO_FLUSH);
    from = from.last(state_.avail_in);
    to = to.subspan(state_.next_out - to.data());
    if (code == Z_OK || code == Z_BUF_ERROR) return false;
    if (code != Z_STREAM_END) return damaged(state_.msg == nullptr ? zError(code) : state_.msg);
    inflateReset(&state_);
    return true;
  }

 private:
  z_stream state_{};
};

class ZstdStream final : public PackedStream {
 public:
  explicit ZstdStream(OpenFile file) : PackedStream(std::move(file), "zstd") {
    INVARIANT(state_ != nullptr, "zstd cannot start");
    ZSTD_DCtx_setParameter(state_.get(), ZSTD_d_windowLogMax, limits::zstd_window_log);
  }

 protected:
  Result<bool> unpack(ByteView& from, Buffer& to) override {
    ZSTD_inBuffer in{from.data(), from.size(), 0};
    ZSTD_outBuffer out{to.data(), to.size(), 0};
    const auto code = ZSTD_decompressStream(state_.get(), &out, &in);
    from = from.subspan(in.pos);
    to = to.subspan(out.pos);
    if (ZSTD_getErrorCode(code) == ZSTD_error_frameParameter_windowTooLarge) {
      return fail(Cause::input, "{}: its zstd window is over the limit of {}. Unpack it with `zstd -d --long=31`.",
                  name(), say_bytes(1ULL << limits::zstd_window_log));
    }
    if (ZSTD_isError(code) != 0) return damaged(ZSTD_getErrorName(code));
    return code == 0;
  }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> state_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

// Gives again the bytes that were read to learn what the file is.
class RewoundStream final : public ByteStream {
 public:
  RewoundStream(Bytes head, std::unique_ptr<ByteStream> rest) : head_(std::move(head)), rest_(std::move(rest)) {}

  Result<std::size_t> read(Buffer into) override {
    const auto count = std::min(into.size(), head_.size() - given_);
    std::ranges::copy(ByteView(head_).subspan(given_, count), into.begin());
    given_ += count;
    return count + TRY(rest_->read(into.subspan(count)));
  }

  std::uint64_t bytes_read() const override { return rest_->bytes_read(); }

 private:
  Bytes head_;
  std::size_t given_ = 0;
  std::unique_ptr<ByteStream> rest_;
};

struct Foreign {
  std::size_t offset;
  std::string_view mark;
  std::string_view what;
  std::string_view remedy;
};

constexpr std::string_view gzip_mark = "\x1F\x8B\x08";
constexpr std::string_view zstd_mark = "\x28\xB5\x2F\xFD";
constexpr std::string_view unpack_it = "Unpack it, and name the files within";
constexpr std::string_view repack_it = "Unpack it, or pack it with gzip or zstd";
constexpr std::string_view export_it = "Save it as CSV or plain text";

constexpr auto foreign_files = std::to_array<Foreign>({
    {0, "version https://git-lfs.github.com/spec/", "a Git LFS pointer", "Run `git lfs pull` to fetch the data"},
    {30, "[Content_Types].xml", "an Office file", export_it},
    {30, "mimetypeapplication/vnd.oasis", "an Office file", export_it},
    {0, "\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1", "an Office file", export_it},
    {0, "{\\rtf1", "an RTF file", "Save it as plain text"},
    {0, "%PDF-", "a PDF", "Extract its text, as with `pdftotext`"},
    {0, "PK\x03\x04", "a zip archive", unpack_it},
    {0, "PK\x05\x06", "a zip archive", unpack_it},
    {0, "7z\xBC\xAF\x27\x1C", "a 7z archive", unpack_it},
    {0, "Rar!\x1A\x07", "a RAR archive", unpack_it},
    {257, "ustar\0"sv, "a tar archive", unpack_it},
    {257, "ustar  \0"sv, "a tar archive", unpack_it},
    {0, "\xFD\x37zXZ\0"sv, "packed with xz", repack_it},
    {4, "1AY&SY", "packed with bzip2", repack_it},
    {0, "\x04\x22\x4D\x18", "packed with lz4", repack_it},
    {0, gzip_mark, "packed twice", "Unpack it once"},
    {0, zstd_mark, "packed twice", "Unpack it once"},
    {0, "PAR1\x15", "Parquet within gzip or zstd", "Unpack it"},
    {0, "ARROW1\0\0"sv, "an Arrow file", "Save it as Parquet"},
    {0, "SQLite format 3\0"sv, "an SQLite database", export_it},
});

Result<> refuse_foreign(const fs::path& path, std::string_view head) {
  const auto refusal = [&](std::string_view what, std::string_view remedy) {
    return fail(Cause::input, "{} is {}, which Potluck does not read. {}.", say_file(path), what, remedy);
  };
  // These two have no mark that tells them from other files.
  constexpr auto office = std::to_array<std::string_view>({".xlsx", ".docx", ".pptx", ".ods", ".odt"});
  const auto kind = kind_of_file(path);
  if (head.starts_with("PK") && std::ranges::contains(office, kind)) return refusal("an Office file", export_it);
  if (head.starts_with("\xFF\xFF\xFF\xFF") && kind == ".arrow") return refusal("an Arrow file", "Save it as Parquet");
  for (const auto& foreign : foreign_files) {
    if (head.size() > foreign.offset && head.substr(foreign.offset).starts_with(foreign.mark)) {
      return refusal(foreign.what, foreign.remedy);
    }
  }
  return {};
}

Result<std::unique_ptr<ByteStream>> open_unpacked(OpenFile file) {
  Bytes start(std::min<std::uint64_t>(file.size, 4));
  TRY(file.read_at(0, start));
  const auto mark = text_of(start);
  // pzstd starts with a frame that readers skip.
  const bool skippable = mark.size() == 4 && (start[0] & 0xF0) == 0x50 && mark.ends_with("\x2A\x4D\x18");
  if (mark.starts_with(gzip_mark)) return std::make_unique<GzipStream>(std::move(file));
  if (mark == zstd_mark || skippable) return std::make_unique<ZstdStream>(std::move(file));
  return std::make_unique<PlainStream>(std::move(file));
}

}  // namespace

Result<std::unique_ptr<ByteStream>> ByteStream::open(const fs::path& path) {
  auto file = open_file(path);
  if (!file) return fail(Cause::input, "{}", file.error().message);
  auto stream = TRY(open_unpacked(*std::move(file)));
  Bytes head(head_bytes);
  head.resize(TRY(stream->read(head)));
  TRY(refuse_foreign(path, text_of(head)));
  return std::make_unique<RewoundStream>(std::move(head), std::move(stream));
}

}  // namespace potluck
