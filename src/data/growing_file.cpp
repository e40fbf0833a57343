#include "data/growing_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/limits.h"

namespace potluck {
namespace {

constexpr std::size_t buffer_bytes = 1 * limits::MiB;

std::unexpected<Error> write_failure(const fs::path& path) {
  return fail(Cause::disk, "cannot write {}: {}. Make room for the prepared data, or set POTLUCK_HOME to another disk.",
              path.string(), system_message(errno));
}

}  // namespace

Result<GrowingFile> GrowingFile::open(const fs::path& path) {
  Descriptor descriptor(::open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  struct stat facts{};
  if (!descriptor || ::fstat(descriptor.get(), &facts) != 0) return write_failure(path);
  return GrowingFile(
      OpenFile{.descriptor = std::move(descriptor), .size = static_cast<std::uint64_t>(facts.st_size), .path = path});
}

Result<GrowingFile> GrowingFile::scratch(const fs::path& folder) {
  const auto path = folder / "scratch";
  remove_quietly(path);
  auto file = open(path);
  remove_quietly(path);
  return file;
}

Result<> GrowingFile::append(ByteView bytes) {
  potluck::append(buffer_, bytes);
  return buffer_.size() < buffer_bytes ? Result<>() : flush();
}

Result<> GrowingFile::flush() {
  if (!write_all(file_.descriptor.get(), buffer_)) return write_failure(file_.path);
  file_.size += buffer_.size();
  buffer_.clear();
  return {};
}

Result<> GrowingFile::sync() {
  TRY(flush());
  if (::fsync(file_.descriptor.get()) != 0) return write_failure(file_.path);
  return {};
}

Result<> GrowingFile::cut_to(std::uint64_t size) {
  TRY(flush());
  if (::ftruncate(file_.descriptor.get(), static_cast<off_t>(size)) != 0) return write_failure(file_.path);
  file_.size = size;
  return {};
}

Result<> GrowingFile::read_at(std::uint64_t offset, std::span<std::uint8_t> into) {
  TRY(flush());
  return file_.read_at(offset, into);
}

}  // namespace potluck
