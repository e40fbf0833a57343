#include "data/spool.h"

#include "base/hash.h"
#include "base/wording.h"
#include "data/limits.h"

namespace potluck {
namespace {

// A kill loses about this much. One item may be larger, up to a bound that no reader's documents reach.
constexpr std::size_t frame_bytes = 256 * limits::KiB;
constexpr std::uint64_t largest_frame_bytes = 400 * limits::MiB;

struct SpoolFrameHead {
  std::uint64_t bytes = 0;
  std::uint64_t items = 0;

  std::uint64_t whole_bytes() const { return sizeof(SpoolFrameHead) + bytes + sizeof(BlobHash); }
};

std::optional<SpoolFrameHead> check_frame(GrowingFile& file, std::uint64_t at) {
  const auto head = file.read_at<SpoolFrameHead>(at);
  if (!head || head->bytes > std::min(largest_frame_bytes, file.size() - at)) return std::nullopt;
  Bytes frame(sizeof(SpoolFrameHead) + head->bytes);
  if (!file.read_at(at, frame) || file.read_at<BlobHash>(at + frame.size()) != hash_of(frame)) return std::nullopt;
  return *head;
}

}  // namespace

Result<Spool> Spool::open(const fs::path& path, const std::function<Result<>(double share)>& report) {
  Spool spool(TRY(GrowingFile::open(path)));
  std::uint64_t at = 0;
  while (!spool.finished_) {
    const auto head = check_frame(spool.file_, at);
    if (!head) break;
    at += head->whole_bytes();
    spool.items_ = head->items;
    spool.bytes_ += head->bytes;
    spool.finished_ = head->bytes == 0;
    TRY(report(static_cast<double>(at) / static_cast<double>(spool.file_.size())));
  }
  TRY(spool.file_.cut_to(at));
  return spool;
}

Result<> Spool::add(ByteView item) {
  append(pending_, item);
  ++items_;
  bytes_ += item.size();
  if (bytes_ > limits::prepared_bytes) {
    return fail(Cause::input, "the data takes over the limit of {} once it is encoded. Use less of it.",
                say_bytes(limits::prepared_bytes));
  }
  return pending_.size() < frame_bytes ? Result<>() : write_frame();
}

Result<> Spool::finish() {
  if (!pending_.empty()) TRY(write_frame());
  finished_ = true;
  return write_frame();
}

Result<> Spool::write_frame() {
  Bytes frame;
  append_value(frame, SpoolFrameHead{.bytes = pending_.size(), .items = items_});
  append(frame, pending_);
  append_value(frame, hash_of(frame));
  pending_.clear();
  TRY(file_.append(frame));
  return file_.flush();
}

Result<ByteView> SpoolReader::peek(std::size_t count) {
  if (count > spool_.bytes() - taken_) return fail(Cause::damaged, "the cache of prepared data is cut short");
  if (buffer_.size() - at_ < count) {
    buffer_.erase(buffer_.begin(), buffer_.begin() + static_cast<std::ptrdiff_t>(std::exchange(at_, 0)));
  }
  while (buffer_.size() - at_ < count) {
    const auto head = TRY(spool_.file_.read_at<SpoolFrameHead>(next_frame_));
    buffer_.resize(buffer_.size() + head.bytes);
    TRY(spool_.file_.read_at(next_frame_ + sizeof(head), std::span(buffer_).last(head.bytes)));
    next_frame_ += head.whole_bytes();
  }
  return ByteView(buffer_).subspan(at_, count);
}

Result<ByteView> SpoolReader::take(std::size_t count) {
  const auto bytes = TRY(peek(count));
  at_ += count;
  taken_ += count;
  return bytes;
}

}  // namespace potluck
