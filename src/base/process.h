// Child processes, shared memory, and this process's surroundings.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>

#include "base/files.h"

namespace potluck {

// Nothing if the variable is unset or empty.
std::optional<std::string> environment(const char* name);
// `ChildProcess` can start it even after its file has been replaced.
fs::path own_program();

// To talk with a child. Neither end is inherited unless it is handed over.
Result<std::pair<Descriptor, Descriptor>> make_socket_pair();

// Within this process's affinity mask and control group.
unsigned usable_cores();
std::uint64_t usable_memory_bytes();

// Fails if that is less than `needed`, which is kinder than to be killed for it.
Result<> check_memory(std::uint64_t needed);

struct Launch {
  std::vector<std::string> command;
  std::map<int, int> descriptors;               // the child's number, to ours
  std::map<std::string, std::string> settings;  // added to the environment
  std::vector<std::string> inherited;           // if any, only variables that begin with one of these are passed on
};

// Killed and reaped when destroyed.
class ChildProcess {
 public:
  static Result<ChildProcess> start(const Launch& launch);
  ChildProcess(ChildProcess&& other) noexcept : id_(std::exchange(other.id_, 0)), status_(other.status_) {}
  ChildProcess& operator=(ChildProcess&&) = delete;
  ~ChildProcess();

  pid_t id() const { return id_; }
  void signal(int number) const;

  // The exit code, or 128 plus the signal that ended it.
  int wait();
  std::optional<int> poll();

 private:
  explicit ChildProcess(pid_t id) : id_(id) {}
  std::optional<int> reap(int flags);

  pid_t id_;
  std::optional<int> status_;
};

// Zeroed pages that a child can map through the descriptor. They take memory only once touched.
class SharedMemory {
 public:
  static Result<SharedMemory> create(std::size_t bytes);
  static Result<SharedMemory> map(Descriptor descriptor);
  SharedMemory(SharedMemory&& other) noexcept
      : descriptor_(std::move(other.descriptor_)), bytes_(std::exchange(other.bytes_, {})) {}
  SharedMemory& operator=(SharedMemory&&) = delete;
  ~SharedMemory();

  std::span<std::uint8_t> bytes() const { return bytes_; }
  int descriptor() const { return descriptor_.get(); }

 private:
  SharedMemory(Descriptor descriptor, std::span<std::uint8_t> bytes)
      : descriptor_(std::move(descriptor)), bytes_(bytes) {}

  Descriptor descriptor_;
  std::span<std::uint8_t> bytes_;
};

}  // namespace potluck
