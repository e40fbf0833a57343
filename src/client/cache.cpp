#include "client/cache.h"

#include <fcntl.h>
#include <unistd.h>

#include <fstream>

#include "base/log.h"

namespace potluck {
namespace {

constexpr int max_processes = 1024;

}  // namespace

Result<std::unique_ptr<Cache>> Cache::open(const Home& home, const CampaignId& campaign,
                                           std::uint64_t data_limit_bytes) {
  for (int slot = 0; slot < max_processes; ++slot) {
    const auto folder = home.cache / "v1" / campaign.hex() / std::to_string(slot);
    auto lock = TRY(try_lock_folder(folder));
    if (!lock) continue;
    TRY(make_folder(folder / "blobs"));
    TRY(make_folder(folder / "data"));
    for (const auto& path : list_folder(folder)) {
      if (path.extension() == ".tmp") remove_quietly(path);
    }
    return std::make_unique<Cache>(folder, std::move(lock), data_limit_bytes);
  }
  return fail(Cause::failed, "{} volunteers already use {}. Set POTLUCK_HOME to another folder.", max_processes,
              home.cache.string());
}

ProcessId Cache::process() const {
  // Machines made from one disk image share their files, but not their boot's id or their name.
  auto origin = folder_.string();
  for (const char* file : {"/proc/sys/kernel/random/boot_id", "/proc/sys/kernel/hostname"}) {
    std::string word;
    std::ifstream(file) >> word;
    origin += word;
  }
  const auto hash = sha256(bytes_of(origin));
  return ByteReader(hash).read<ProcessId>();
}

void Cache::report(std::string_view problem) {
  if (!reported_.test_and_set())
    log_warning(format_text("{}. Work goes on, but a restart will download more.", problem));
}

// The file ends after the bytes. A gap before them reads as zeros, which fail their check.
void Cache::write_at(const fs::path& path, std::uint64_t offset, ByteView bytes) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (file && ::ftruncate(file.get(), static_cast<off_t>(offset)) == 0 && write_all(file.get(), bytes)) return;
  report(format_text("cannot write {}: {}", path.string(), system_message(errno)));
}

std::vector<Entry> Cache::read_ledger(EntryIndex from) const {
  const auto file = open_file(folder_ / "ledger");
  const auto offset = from.value * sizeof(Entry);
  if (!file || file->size <= offset) return {};
  Bytes page(std::min(file->size - offset, limits::entries_per_page * sizeof(Entry)));
  return file->read_at(offset, page) ? read_entries(page) : std::vector<Entry>();
}

void Cache::save_entries(std::span<const Entry> entries) {
  write_at(folder_ / "ledger", entries.front().index.value * sizeof(Entry), bytes_of(entries));
}

bool Cache::forget_ledger() const {
  remove_quietly(folder_ / "ledger");
  return !path_exists(folder_ / "ledger");
}

std::optional<BlobHash> Cache::load_weights(const Slices& slices, std::span<float> weights) const {
  const auto file = open_file(folder_ / "weights");
  const std::span bytes(reinterpret_cast<std::uint8_t*>(weights.data()), weights.size_bytes());
  if (!file || !file->read_at(0, bytes)) return std::nullopt;
  return hash_array(slices, weights);
}

void Cache::save_weights(std::span<const float> weights) {
  const auto written = write_file(folder_ / "weights", bytes_of(weights), {.durable = false});
  if (!written) report(written.error().message);
}

Result<Bytes> Cache::fetch_blob(Remote& remote, const BlobHash& hash, std::uint64_t max_bytes) {
  if (data_.contains(hash) && !shelf_.make_room(hash, max_bytes)) {
    return remote.resume(hash, {}, max_bytes, [](std::uint64_t, ByteView) {});
  }
  const auto path = blob_path(hash);
  auto start = read_file(path, max_bytes).value_or(Bytes());
  if (!start.empty() && hash_of(start) == hash) return start;
  return remote.resume(hash, std::move(start), max_bytes,
                       [&](std::uint64_t offset, ByteView bytes) { write_at(path, offset, bytes); });
}

void Cache::clear_blobs() const {
  for (const auto& path : list_folder(folder_ / "blobs")) remove_quietly(path);
}

}  // namespace potluck
