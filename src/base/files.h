// Files that are whole or absent after a crash, and locks on folders.
#pragma once

#include <filesystem>
#include <functional>

#include "base/bytes.h"
#include "base/error.h"

namespace potluck {

namespace fs = std::filesystem;

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

// An open regular file. It stays readable if it is deleted meanwhile.
struct OpenFile {
  Descriptor descriptor;
  std::uint64_t size = 0;
  fs::path path;

  // Fills all of `into`, or fails.
  Result<> read_at(std::uint64_t offset, std::span<std::uint8_t> into) const;
};

Result<OpenFile> open_file(const fs::path& path);
Result<Bytes> read_file(const fs::path& path, std::uint64_t max_bytes);

struct WriteOptions {
  bool durable = true;  // on the disk before the call returns
  bool secret = false;  // for its owner's eyes only
  bool replace = true;  // if false, a file that is already there wins
};

// Writes beside the target and renames, so a failure leaves the old file as it was.
Result<> write_file(const fs::path& path, ByteView bytes, WriteOptions options = {});
Result<> write_file_parts(const fs::path& path, std::span<const ByteView> parts, WriteOptions options = {});

// False, with errno set, if not all of it could be written.
bool write_all(int fd, ByteView bytes);

// Makes durable all that has been written to the folder's file system.
Result<> sync_disk(const fs::path& folder);

Result<> make_folder(const fs::path& path);
Result<> rename_durably(const fs::path& from, const fs::path& to);
bool path_exists(const fs::path& path);
void remove_quietly(const fs::path& path);

// Sorted; empty if there is no such folder.
std::vector<fs::path> list_folder(const fs::path& path);

// Held until the descriptor closes or the process dies. The descriptor is empty if another process has the lock.
Result<Descriptor> try_lock_folder(const fs::path& path);

// Where keys and caches live: POTLUCK_HOME, or the XDG folders.
struct Home {
  fs::path data;
  fs::path cache;

  fs::path owner_key() const { return data / "owner.key"; }
};

Result<Home> find_home();

}  // namespace potluck
