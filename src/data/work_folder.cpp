#include "data/work_folder.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/log.h"
#include "base/threads.h"
#include "data/limits.h"
#include "reader/paths.h"

namespace potluck {
namespace {

constexpr Duration retry_time{20};

struct Kept {
  fs::path path;
  fs::file_time_type used;
  std::uint64_t bytes = 0;
};

std::vector<Kept> newest_first(const fs::path& root) {
  std::vector<Kept> kept;
  std::error_code code;
  for (const auto& path : list_folder(root)) {
    if (!fs::is_directory(path, code)) continue;
    kept.push_back({.path = path, .used = fs::last_write_time(path, code)});
    for (const auto& file : list_folder(path)) kept.back().bytes += size_on_disk(file);
  }
  std::ranges::sort(kept, std::greater(), &Kept::used);
  return kept;
}

void clear_out(const fs::path& root, const fs::path& in_hand) {
  const auto oldest = fs::file_time_type::clock::now() - limits::kept_preparation_time;
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  for (const auto& each : newest_first(root)) {
    if (each.path == in_hand) continue;
    if (count < limits::kept_preparations && bytes + each.bytes <= limits::kept_preparation_bytes &&
        each.used > oldest) {
      ++count;
      bytes += each.bytes;
    } else if (const auto lock = try_lock_folder(each.path); lock && *lock) {
      remove_quietly(each.path);
    }
  }
}

}  // namespace

Result<WorkFolder> WorkFolder::take(const fs::path& cache, std::string_view name, const std::stop_token& stop) {
  const auto root = cache / "prepared";
  TRY(make_folder(root));
  // It holds held-out data. A file system without modes refuses this, and then there is nothing to be done.
  ::chmod(root.c_str(), 0700);
  const auto path = root / name;
  for (bool told = false; !stop.stop_requested(); sleep_for(retry_time, stop)) {
    // Under the root's lock, no folder is deleted between the opening of its own lock and the taking.
    const auto turn = TRY(try_lock_folder(root));
    if (!turn) continue;
    auto lock = TRY(try_lock_folder(path));
    if (lock) {
      std::error_code ignored;
      fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
      clear_out(root, path);
      return WorkFolder{.path = path, .lock = std::move(lock)};
    }
    if (!std::exchange(told, true)) log_info("waiting for another process, which is preparing the same data");
  }
  return fail(Cause::cancelled, "stopped");
}

}  // namespace potluck
