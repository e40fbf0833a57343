// A peer's part in averaging. Everything is pulled, slice by slice: a sum asks for the sums below it, and those for the
// contributions. So all links work at once, and whoever is asked in a dead peer's place can do the same.
#pragma once

#include "mesh/hops.h"
#include "mesh/slice_store.h"
#include "update/profile.h"

namespace potluck {

// For any thread.
class Aggregator {
 public:
  // All must outlive it, and no call may be under way when it goes.
  Aggregator(const Graph& graph, const PayloadFormat& format, SliceStore& store, PeerCalls& calls, VolunteerKey self);
  Aggregator(Aggregator&&) = delete;
  ~Aggregator();

  // Only the hub may have it fetch or compute anything, but through an order of the hub's.
  Result<Bytes> handle(const VolunteerKey& from, bool from_hub, ByteView request, const std::stop_token& stop);
  // To a peer, or to itself as if from the hub.
  Result<Bytes> call(const Peer& peer, ByteView request, std::uint64_t max_bytes, const std::stop_token& stop);

  // It starts to fetch its slices at once.
  Result<> take_order(SumOrder order);
  // Where every peer needs the mean: fills `values` from the aggregators of this one's `group` in the latest order.
  Result<> fetch_mean(std::size_t group, std::span<float> values, const std::stop_token& stop);

  // What `take` answers with.
  static ProfilePart read_part(ByteView bytes);

 private:
  class Work;

  Result<SliceStore::Held> hold(const Parcel& parcel, const Peer& holder, const std::stop_token& stop);
  Result<> pull(HeldPayload& held, const Parcel& parcel, const Peer& holder, std::size_t slice,
                const std::stop_token& stop);
  Result<Bytes> handle_stretch(PeerRoute route, const Stretch& stretch, const std::stop_token& stop);
  Result<Bytes> take(const Stretch& stretch, const std::stop_token& stop);
  Result<std::shared_ptr<Work>> work_for(std::optional<std::uint64_t> number);

  const Graph& graph_;
  const PayloadFormat& format_;
  SliceStore& store_;
  PeerCalls& calls_;
  VolunteerKey self_;
  std::mutex mutex_;
  std::shared_ptr<Work> work_;  // of the latest order
};

}  // namespace potluck
