#include "base/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/bulk.h"
#include "base/keys.h"
#include "base/process.h"
#include "base/wording.h"

namespace potluck {
namespace {

std::unexpected<Error> write_failure(const fs::path& path, int code) {
  return fail(Cause::disk, "cannot write {}: {}", path.string(), system_message(code));
}

Result<> sync_parent(const fs::path& path) {
  const auto parent = path.has_parent_path() ? path.parent_path() : fs::path(".");
  const Descriptor folder(::open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // Some network and shared file systems cannot sync a folder, and say so with EINVAL.
  if (!folder || (::fsync(folder.get()) != 0 && errno != EINVAL)) return write_failure(parent, errno);
  return {};
}

bool put_in_place(const fs::path& scratch, const fs::path& path, bool replace) {
  if (!replace) {
    if (::link(scratch.c_str(), path.c_str()) == 0 || errno == EEXIST) return true;
    if (path_exists(path)) return true;  // a file system without hard links
  }
  return ::rename(scratch.c_str(), path.c_str()) == 0;
}

}  // namespace

Descriptor::~Descriptor() {
  if (fd_ >= 0) ::close(fd_);
}

Result<> OpenFile::read_at(std::uint64_t offset, std::span<std::uint8_t> into) const {
  while (!into.empty()) {
    const auto count = ::pread(descriptor.get(), into.data(), into.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return fail(Cause::failed, "cannot read {}: {}", path.string(), system_message(errno));
    if (count == 0) return fail(Cause::damaged, "{} is cut short", path.string());
    into = into.subspan(static_cast<std::size_t>(count));
    offset += static_cast<std::uint64_t>(count);
  }
  return {};
}

Result<OpenFile> open_file(const fs::path& path) {
  // Without O_NONBLOCK, opening a named pipe would hang.
  Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!descriptor && errno == ENOENT) return fail(Cause::missing, "{} does not exist. Check the path.", path.string());
  struct stat facts{};
  if (!descriptor || ::fstat(descriptor.get(), &facts) != 0) {
    return fail(Cause::input, "cannot read {}: {}", path.string(), system_message(errno));
  }
  if (!S_ISREG(facts.st_mode)) {
    return fail(Cause::input, "{} is a {}. Name a file.", path.string(),
                S_ISDIR(facts.st_mode) ? "folder" : "pipe or device");
  }
  return OpenFile{.descriptor = std::move(descriptor), .size = static_cast<std::uint64_t>(facts.st_size), .path = path};
}

Result<Bytes> read_file(const fs::path& path, std::uint64_t max_bytes) {
  const auto file = TRY(open_file(path));
  if (file.size > max_bytes) {
    return fail(Cause::input, "{} is {}, over the limit of {}.", path.string(), say_bytes(file.size),
                say_bytes(max_bytes));
  }
  Bytes bytes(file.size);
  TRY(file.read_at(0, bytes));
  return bytes;
}

bool write_all(int fd, ByteView bytes) {
  constexpr std::size_t stretch_bytes = 1 << 20;
  const bool large = bytes.size() >= stretch_bytes;
  while (!bytes.empty()) {
    const auto count = ::write(fd, bytes.data(), std::min(bytes.size(), stretch_bytes));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return false;
    if (large) let_go(bytes.first(static_cast<std::size_t>(count)));
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
  return true;
}

Result<> write_file(const fs::path& path, ByteView bytes, WriteOptions options) {
  return write_file_parts(path, std::span(&bytes, 1), options);
}

Result<> write_file_parts(const fs::path& path, std::span<const ByteView> parts, WriteOptions options) {
  const fs::path scratch = format_text("{}.{}.tmp", path.string(), unpredictable<BlobHash>().brief());
  const Descriptor file(::open(scratch.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, options.secret ? 0600 : 0666));
  const bool written = file && std::ranges::all_of(parts, [&](ByteView part) { return write_all(file.get(), part); }) &&
                       (!options.durable || ::fsync(file.get()) == 0) && put_in_place(scratch, path, options.replace);
  const int code = errno;
  ::unlink(scratch.c_str());
  if (!written) return write_failure(path, code);
  return options.durable ? sync_parent(path) : Result<>();
}

Result<> sync_disk(const fs::path& folder) {
  const Descriptor opened(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!opened || ::syncfs(opened.get()) != 0) return write_failure(folder, errno);
  return {};
}

Result<> make_folder(const fs::path& path) {
  std::error_code code;
  if (fs::is_directory(path, code)) return {};
  for (fs::path folder; const auto& part : path) {
    folder /= part;
    if (fs::is_directory(folder, code)) continue;
    if (::mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) return write_failure(folder, errno);
    if (!fs::is_directory(folder, code)) return fail(Cause::input, "{} is a file. Name a folder.", folder.string());
    TRY(sync_parent(folder));
  }
  return {};
}

Result<> rename_durably(const fs::path& from, const fs::path& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) return write_failure(to, errno);
  return sync_parent(to);
}

bool path_exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

void remove_quietly(const fs::path& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

std::vector<fs::path> list_folder(const fs::path& path) {
  std::vector<fs::path> paths;
  std::error_code code;
  for (fs::directory_iterator at(path, code); !code && at != fs::directory_iterator(); at.increment(code)) {
    paths.push_back(at->path());
  }
  std::ranges::sort(paths);
  return paths;
}

Result<Descriptor> try_lock_folder(const fs::path& path) {
  TRY(make_folder(path));
  const auto file = path / "lock";
  Descriptor lock(::open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!lock) return write_failure(file, errno);
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  if (errno == EWOULDBLOCK) return Descriptor();
  return fail(Cause::failed, "cannot lock {}: {}", file.string(), system_message(errno));
}

Result<Home> find_home() {
  if (const auto home = environment("POTLUCK_HOME")) return Home{.data = *home, .cache = fs::path(*home) / "cache"};
  const auto folder = [](const char* variable, const char* fallback) -> Result<fs::path> {
    if (const auto set = environment(variable)) return fs::path(*set) / "potluck";
    if (const auto user = environment("HOME")) return fs::path(*user) / fallback / "potluck";
    return fail(Cause::input, "HOME is not set. Set POTLUCK_HOME to a folder for keys and caches.");
  };
  auto data = TRY(folder("XDG_DATA_HOME", ".local/share"));
  auto cache = TRY(folder("XDG_CACHE_HOME", ".cache"));
  return Home{.data = std::move(data), .cache = std::move(cache)};
}

}  // namespace potluck
