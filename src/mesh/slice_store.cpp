#include "mesh/slice_store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ranges>

#include "base/text.h"

namespace potluck {
namespace {

// A unit may be merged in the round after its own, and a peer's news of rounds is a little old.
constexpr std::uint64_t open_rounds = 2;

std::unexpected<Error> cannot_write(const fs::path& path) {
  return fail(Cause::disk, "cannot write {}: {}", path.string(), system_message(errno));
}

// A file's name has all of its parcel, as a stranger may claim another's hash.
std::optional<Parcel> parcel_of(const fs::path& path) {
  const auto words = std::views::split(path.filename().string(), '-') | std::ranges::to<std::vector<std::string>>();
  if (words.size() != 4) return std::nullopt;
  const auto round = parse_count(words[0]);
  const auto hash = BlobHash::parse(words[1]);
  const auto root = MerkleRoot::parse(words[2]);
  const auto bytes = parse_count(words[3]);
  if (!round || !hash || !root || !bytes) return std::nullopt;
  return Parcel{{*hash, *root, *bytes}, {*round}};
}

struct stat status_of(const fs::path& path) {
  struct stat status{};
  ::stat(path.c_str(), &status);
  return status;
}

}  // namespace

HeldPayload::HeldPayload(const PayloadFormat& format, const Parcel& parcel, fs::path path, Bulk bytes, bool whole)
    : format_(format),
      round_(parcel.round),
      path_(std::move(path)),
      inode_(status_of(path_).st_ino),
      bytes_(std::move(bytes)),
      parts_(format.parts_of(bytes_.bytes())),
      states_(format.slices().size(), whole ? State::present : State::unknown) {}

bool HeldPayload::is_sound(std::size_t index) const {
  thread_local std::vector<float> values(slice_values);
  return format_.check_slice(round_, parts_, index, std::span(values).first(format_.slices()[index].count)).has_value();
}

void HeldPayload::settle(std::size_t index, bool present) {
  const std::scoped_lock lock(mutex_);
  states_[index] = present ? State::present : State::absent;
  settled_.notify_all();
}

bool HeldPayload::has(std::size_t index) {
  const std::scoped_lock lock(mutex_);
  if (states_[index] == State::unknown) states_[index] = is_sound(index) ? State::present : State::absent;
  return states_[index] == State::present;
}

Result<> HeldPayload::keep(std::size_t index, const Fetch& fetch) {
  const auto place = parts_.at(index);
  const auto bytes = TRY(fetch(place.size()));
  if (bytes.size() != place.size()) return fail(Cause::damaged, "slice {} has the wrong size", index);
  const Descriptor file(::open(path_.c_str(), O_WRONLY | O_CLOEXEC));
  // `put` may have replaced it with one that is whole, and is read unchecked.
  if (struct stat status{}; file && (::fstat(file.get(), &status) != 0 || status.st_ino != inode_))
    return fail(Cause::missing, "this peer has made that payload itself");
  if (!file || ::lseek(file.get(), place.data() - bytes_.bytes().data(), SEEK_SET) < 0 || !write_all(file.get(), bytes))
    return cannot_write(path_);
  if (is_sound(index)) return {};
  return fail(Cause::damaged, "slice {} does not match its hash, or is not valid", index);
}

Result<> HeldPayload::obtain(std::size_t index, const Fetch& fetch, const std::stop_token& stop) {
  if (has(index)) return {};
  {
    std::unique_lock lock(mutex_);
    if (!settled_.wait(lock, stop, [&] { return states_[index] != State::busy; }))
      return fail(Cause::cancelled, "cancelled");
    if (states_[index] == State::present) return {};
    states_[index] = State::busy;
  }
  auto kept = keep(index, fetch);
  settle(index, kept.has_value());
  return kept;
}

SliceStore::SliceStore(const PayloadFormat& format, fs::path folder) : format_(format), folder_(std::move(folder)) {
  for (const auto& path : list_folder(folder_)) {
    if (!parcel_of(path)) remove_quietly(path);
  }
}

fs::path SliceStore::path_of(const Parcel& parcel) const {
  const auto& [hash, root, bytes] = parcel.ref;
  return folder_ / format_text("{}-{}-{}-{}", parcel.round.value, hash.hex(), root.hex(), bytes);
}

Result<SliceStore::Held> SliceStore::open(const Parcel& parcel, bool whole) {
  const auto path = path_of(parcel);
  if (const auto found = open_.find(path); found != open_.end() && !whole) return found->second;
  auto bytes = Bulk::of_file(path).value_or(Bulk());
  if (bytes.size() != parcel.ref.bytes || bytes.size() < format_.head_bytes() ||
      !format_.check_head(parcel.ref, bytes.bytes().first(format_.head_bytes()))) {
    return fail(Cause::missing, "it has nothing of contribution {}", parcel.ref.hash.brief());
  }
  return open_[path] = std::make_shared<HeldPayload>(format_, parcel, path, std::move(bytes), whole);
}

Result<> SliceStore::put(const Parcel& parcel, ByteView payload) {
  TRY(make_folder(folder_));
  const std::scoped_lock lock(mutex_);
  TRY(write_file(path_of(parcel), payload, {.durable = false}));
  return open(parcel, true).transform([](const Held&) {});
}

Result<SliceStore::Held> SliceStore::begin(const Parcel& parcel, ByteView head) {
  TRY(format_.check_head(parcel.ref, head));
  const std::scoped_lock lock(mutex_);
  if (auto held = open(parcel, false)) return held;
  const auto path = path_of(parcel);
  TRY(make_folder(folder_));
  TRY(write_file(path, head, {.durable = false}));
  if (::truncate(path.c_str(), static_cast<off_t>(parcel.ref.bytes)) != 0) return cannot_write(path);
  return open(parcel, false);
}

Result<SliceStore::Held> SliceStore::find(const Parcel& parcel) {
  const std::scoped_lock lock(mutex_);
  return open(parcel, false);
}

Holdings SliceStore::holdings(const Parcel& parcel) {
  std::vector<Stretch> stretches;
  const auto held = find(parcel).value_or(nullptr);
  for (std::uint32_t i = 0; held && i < format_.slices().size(); ++i) {
    if (!held->has(i)) continue;
    if (!stretches.empty() && stretches.back().end == i) {
      ++stretches.back().end;
    } else if (stretches.size() < Holdings::most_stretches) {
      stretches.push_back({.parcel = parcel, .first = i, .end = i + 1});
    }
  }
  return {std::move(stretches)};
}

void SliceStore::prune(RoundIndex oldest, RoundIndex round, std::uint64_t room_bytes) {
  std::multimap<std::uint64_t, fs::path, std::greater<>> newest_first;
  for (const auto& path : list_folder(folder_)) {
    if (const auto parcel = parcel_of(path)) newest_first.emplace(parcel->round.value, path);
  }
  std::uint64_t bytes = 0;
  for (const auto& [made, path] : newest_first) {
    bytes += 512 * static_cast<std::uint64_t>(status_of(path).st_blocks);
    if (made + open_rounds >= round.value) continue;
    const std::scoped_lock lock(mutex_);
    open_.erase(path);
    if (made + open_rounds < oldest.value || bytes > room_bytes) remove_quietly(path);
  }
}

}  // namespace potluck
