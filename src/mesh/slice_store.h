// The contributions of which a peer holds some slices or all. Each lies in a file that has holes for the rest.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "base/files.h"
#include "mesh/peer_messages.h"

namespace potluck {

// For any thread.
class HeldPayload {
 public:
  // The format must outlive it. The file's head has passed its check.
  HeldPayload(const PayloadFormat& format, const Parcel& parcel, fs::path path, Bulk bytes, bool whole);

  const Bulk& bytes() const { return bytes_; }  // of which only the head and the slices that it has mean anything
  ByteView head() const { return bytes_.bytes().first(format_.head_bytes()); }
  const PayloadParts& parts() const { return parts_; }

  bool has(std::size_t index);
  // Unless it has the slice or another thread gets it: fetches, checks and keeps it.
  using Fetch = std::function<Result<Bytes>(std::uint64_t bytes)>;
  Result<> obtain(std::size_t index, const Fetch& fetch, const std::stop_token& stop);

 private:
  enum class State : std::uint8_t { unknown, busy, absent, present };

  Result<> keep(std::size_t index, const Fetch& fetch);
  bool is_sound(std::size_t index) const;
  void settle(std::size_t index, bool present);

  const PayloadFormat& format_;
  RoundIndex round_;
  fs::path path_;
  std::uint64_t inode_;
  Bulk bytes_;
  PayloadParts parts_;
  std::mutex mutex_;
  std::condition_variable_any settled_;
  std::vector<State> states_;
};

// For any thread. It takes up what an earlier run left in the folder.
class SliceStore {
 public:
  using Held = std::shared_ptr<HeldPayload>;

  // The format must outlive it.
  SliceStore(const PayloadFormat& format, fs::path folder);

  // A whole one, which this machine has made.
  Result<> put(const Parcel& parcel, ByteView payload);
  // Makes room for its slices, unless there is some.
  Result<Held> begin(const Parcel& parcel, ByteView head);
  Result<Held> find(const Parcel& parcel);
  Holdings holdings(const Parcel& parcel);

  // Forgets what no heal can reach, and then the oldest, until the rest fits. The open `round` keeps what it may need.
  void prune(RoundIndex oldest, RoundIndex round, std::uint64_t room_bytes);

 private:
  fs::path path_of(const Parcel& parcel) const;
  Result<Held> open(const Parcel& parcel, bool whole);

  const PayloadFormat& format_;
  fs::path folder_;
  std::mutex mutex_;
  std::map<fs::path, Held> open_;
};

}  // namespace potluck
