// Parquet is read by a child process, so that potluck needs no Arrow, and outlives a file that crashes it.
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/process.h"
#include "base/text.h"
#include "base/text_decoder.h"
#include "base/wording.h"
#include "reader/byte_stream.h"
#include "reader/limits.h"
#include "reader/parquet_frames.h"
#include "reader/rows.h"
#include "reader/words.h"

namespace potluck {
namespace {

class ParquetRows final : public Rows {
 public:
  ParquetRows(const OpenFile& file, ChildProcess child, Descriptor socket)
      : file_bytes_(file.size), child_(std::move(child)), socket_(std::move(socket)), buffer_(256 * limits::KiB) {
    name = say_file(file.path);
  }

  Result<> read_headings() {
    std::string text;
    TRY(read_frame(text, limits::heading_bytes));
    rows_ = parse_count(text).value_or(0);
    while (TRY(read_frame(text, limits::row_bytes)) != FrameKind::end) {
      if (headings.size() == limits::columns || text.size() > limits::heading_bytes) {
        return fail(Cause::input, "{} is over the limit of {} columns, with names of {} bytes.", name,
                    say_count(limits::columns), say_count(limits::heading_bytes));
      }
      headings.push_back(tidied(well_formed(text)));
    }
    if (headings.empty()) return fail(Cause::input, "{} has no columns.", name);
    cells.resize(headings.size());
    wanted_.assign(headings.size(), 1);
    return {};
  }

  Result<> select(std::span<const std::size_t> columns) override {
    std::ranges::fill(wanted_, columns.empty() ? 1 : 0);
    for (const auto column : columns) wanted_.at(column) = 1;
    return {};
  }

  Result<bool> next() override {
    if (line++ == 0) TRY(ask_for_rows());
    auto room = limits::row_bytes;
    for (const auto column : columns_) {
      auto& cell = cells[column];
      const auto kind = TRY(read_frame(cell.text, room));
      if (kind == FrameKind::end) return false;
      room -= cell.text.size();
      cell.nested = kind == FrameKind::nested;
      if (!is_utf8(cell.text)) {
        return fail(Cause::input, "{}:{}: the cell in column {} is not UTF-8 text. Mend it, or use another column.",
                    name, line, say_cell(headings[column]));
      }
    }
    return true;
  }

  std::uint64_t bytes_read() const override {
    if (line >= rows_) return file_bytes_;
    const auto share = static_cast<double>(line) / static_cast<double>(rows_);
    return static_cast<std::uint64_t>(share * static_cast<double>(file_bytes_));
  }

 private:
  Result<> ask_for_rows() {
    for (std::size_t column = 0; column < wanted_.size(); ++column) {
      if (wanted_[column] != 0) columns_.push_back(column);
    }
    for (ByteView rest = wanted_; !rest.empty();) {
      const auto count = TEMP_FAILURE_RETRY(::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL));
      if (count < 0) return unreadable("its reader stopped");
      rest = rest.subspan(count);
    }
    return {};
  }

  Result<> read_bytes(std::string& into, std::size_t bytes) {
    into.clear();
    while (into.size() < bytes) {
      if (unread_.empty()) {
        const auto count = TEMP_FAILURE_RETRY(::recv(socket_.get(), buffer_.data(), buffer_.size(), 0));
        if (count < 0 && errno == EAGAIN) return unreadable("its reader makes no progress");
        if (count <= 0) return unreadable(format_text("its reader stopped with code {}", child_.wait()));
        unread_ = text_of(buffer_).substr(0, count);
      }
      const auto part = unread_.substr(0, bytes - into.size());
      into += part;
      unread_.remove_prefix(part.size());
    }
    return {};
  }

  Result<FrameKind> read_frame(std::string& into, std::uint64_t max_bytes) {
    TRY(read_bytes(into, sizeof(FrameHead)));
    const auto head = ByteReader(bytes_of(into)).read<FrameHead>();
    if (head.kind == FrameKind::fault) {
      TRY(read_bytes(into, std::min<std::size_t>(head.bytes, 300)));
      return unreadable(printable(into.substr(0, into.find('\n'))));
    }
    if (head.bytes > max_bytes) {
      return fail(Cause::input, "{}:{}: this row is over the limit of {}. Split it into several.", name, line,
                  say_bytes(limits::row_bytes));
    }
    TRY(read_bytes(into, head.bytes));
    return head.kind;
  }

  std::unexpected<Error> unreadable(std::string_view why) const {
    return fail(Cause::input, "{}{}: this cannot be read as Parquet ({}). Download or write the file again.", name,
                line == 0 ? "" : format_text(":{}", line), why);
  }

  std::uint64_t file_bytes_;
  std::uint64_t rows_ = 0;
  ChildProcess child_;
  Descriptor socket_;
  Bytes buffer_;
  std::string_view unread_;
  Bytes wanted_;
  std::vector<std::size_t> columns_;
};

Result<> check_marks(const OpenFile& file) {
  if (!is_parquet(file.path)) {
    TRY(ByteStream::open(file.path));  // which names what it can, such as a Git LFS pointer
    return fail(Cause::input, "{} is not a Parquet file. Download it again, or rename it.", say_file(file.path));
  }
  std::array<std::uint8_t, 4> end{};
  TRY(file.read_at(file.size - end.size(), end));
  if (text_of(end) == "PAR1") return {};
  return fail(Cause::input, "{}: this Parquet file is cut short. Download or copy it again.", say_file(file.path));
}

}  // namespace

Result<std::unique_ptr<Rows>> open_parquet(const fs::path& file) {
  const auto opened = open_file(file);
  if (!opened) return fail(Cause::input, "{}", opened.error().message);
  TRY(check_marks(*opened));
  const auto program = own_program().parent_path() / "parquet" / "potluck-parquet";
  if (!path_exists(program)) {
    return fail(Cause::input,
                "{} is Parquet, and its reader {} is missing. Install potluck-parquet or the full archive, or in a "
                "checkout run `./pixiw run build`.",
                say_file(file), program.string());
  }
  auto [ours, theirs] = TRY(make_socket_pair());
  const timeval patience{.tv_sec = limits::parquet_silence_seconds};
  ::setsockopt(ours.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  auto child = TRY(ChildProcess::start({.command = {program.string()},
                                        .descriptors = {{STDIN_FILENO, theirs.get()},
                                                        {STDOUT_FILENO, theirs.get()},
                                                        {parquet_file_descriptor, opened->descriptor.get()}}}));
  theirs = Descriptor();  // or the child's death would not end our reads
  auto rows = std::make_unique<ParquetRows>(*opened, std::move(child), std::move(ours));
  TRY(rows->read_headings());
  return rows;
}

}  // namespace potluck
