#include "base/process.h"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>

#include "base/priority.h"
#include "base/wording.h"

namespace potluck {
namespace {

constexpr const char* own_program_link = "/proc/self/exe";

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (auto& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_of(const Launch& launch) {
  const auto& settings = launch.settings;
  std::vector<std::string> lines;
  for (char* const* line = environ; *line != nullptr; ++line) {
    const std::string text = *line;
    const auto begins = [&](const std::string& start) { return text.starts_with(start); };
    if (!launch.inherited.empty() && std::ranges::none_of(launch.inherited, begins)) continue;
    if (!settings.contains(text.substr(0, text.find('=')))) lines.push_back(text);
  }
  for (const auto& [name, value] : settings) lines.push_back(format_text("{}={}", name, value));
  return lines;
}

}  // namespace

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

Result<std::pair<Descriptor, Descriptor>> make_socket_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return fail(Cause::failed, "cannot make a socket for a child process: {}", system_message(errno));
  }
  return std::pair(Descriptor(ends[0]), Descriptor(ends[1]));
}

fs::path own_program() {
  std::error_code ignored;
  return fs::read_symlink(own_program_link, ignored);
}

unsigned usable_cores() {
  cpu_set_t set;
  auto cores = sched_getaffinity(0, sizeof set, &set) == 0 ? static_cast<unsigned>(CPU_COUNT(&set)) : 1U;
  std::uint64_t quota = 0;
  std::uint64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    cores = std::min(cores, static_cast<unsigned>(quota / period));
  }
  return std::max(cores, 1U);
}

std::uint64_t usable_memory_bytes() {
  const auto machine = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  std::uint64_t group = 0;
  return std::ifstream("/sys/fs/cgroup/memory.max") >> group ? std::min(machine, group) : machine;
}

Result<> check_memory(std::uint64_t needed) {
  if (needed <= usable_memory_bytes()) return {};
  return fail(Cause::failed, "this model needs about {} of memory here, and this machine has {}. Use a larger one.",
              say_bytes(needed), say_bytes(usable_memory_bytes()));
}

Result<ChildProcess> ChildProcess::start(const Launch& launch) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  // Copies above every target, so that placing one descriptor cannot overwrite another's source.
  std::vector<Descriptor> copies;
  for (const auto& [theirs, ours] : launch.descriptors) {
    copies.emplace_back(::fcntl(ours, F_DUPFD_CLOEXEC, launch.descriptors.rbegin()->first + 1));
    posix_spawn_file_actions_adddup2(&actions, copies.back().get(), theirs);
  }
  // Sockets that libraries opened without close-on-exec must not outlive this process in a child.
  const int last = launch.descriptors.empty() ? 0 : launch.descriptors.rbegin()->first;
  posix_spawn_file_actions_addclosefrom_np(&actions, std::max(last, STDERR_FILENO) + 1);
  auto command = launch.command;
  auto settings = environment_of(launch);
  // Once an upgrade has replaced this program's file, only the kernel's link still leads to it.
  const bool replaced = command.front() == own_program() && !path_exists(command.front());
  pid_t id = 0;
  const int code = posix_spawn(&id, replaced ? own_program_link : command.front().c_str(), &actions, nullptr,
                               pointers_to(command).data(), pointers_to(settings).data());
  posix_spawn_file_actions_destroy(&actions);
  if (code != 0) return fail(Cause::failed, "cannot start {}: {}", command.front(), system_message(code));
  // When memory runs out, the kernel should take a child, which can be started again, before its parent or the programs
  // of the machine's owner.
  std::ofstream(format_text("/proc/{}/oom_score_adj", id)) << 1000;
  return ChildProcess(id);
}

ChildProcess::~ChildProcess() {
  if (id_ == 0) return;
  signal(SIGKILL);
  if (!status_) release_memory_of(id_);
  wait();
}

void ChildProcess::signal(int number) const {
  if (id_ != 0 && !status_) ::kill(id_, number);
}

std::optional<int> ChildProcess::reap(int flags) {
  int raw = 0;
  if (!status_ && TEMP_FAILURE_RETRY(::waitpid(id_, &raw, flags)) != 0) {
    status_ = WIFSIGNALED(raw) ? 128 + WTERMSIG(raw) : WEXITSTATUS(raw);
  }
  return status_;
}

int ChildProcess::wait() { return reap(0).value_or(1); }

std::optional<int> ChildProcess::poll() { return reap(WNOHANG); }

Result<SharedMemory> SharedMemory::create(std::size_t bytes) {
  Descriptor descriptor(::memfd_create("potluck", MFD_CLOEXEC));
  if (!descriptor || ::ftruncate(descriptor.get(), static_cast<off_t>(bytes)) != 0) {
    return fail(Cause::failed, "cannot reserve {} bytes of shared memory: {}", bytes, system_message(errno));
  }
  return map(std::move(descriptor));
}

Result<SharedMemory> SharedMemory::map(Descriptor descriptor) {
  const auto size = static_cast<std::size_t>(::lseek(descriptor.get(), 0, SEEK_END));
  void* start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor.get(), 0);
  if (start == MAP_FAILED) return fail(Cause::failed, "cannot map shared memory: {}", system_message(errno));
  return SharedMemory(std::move(descriptor), {static_cast<std::uint8_t*>(start), size});
}

SharedMemory::~SharedMemory() {
  if (!bytes_.empty()) ::munmap(bytes_.data(), bytes_.size());
}

}  // namespace potluck
