#include "mesh/aggregator.h"

#include "mesh/aggregator_work.h"
#include "mesh/digest.h"

namespace potluck {
namespace {

// A dead peer is noticed much sooner. These bound one that stalls.
constexpr Duration slice_time = std::chrono::minutes(2);
constexpr Duration work_time = std::chrono::minutes(30);

Bytes write_part(const ProfilePart& part) {
  auto bytes = copy_of(bytes_of(part.sums));
  append(bytes, bytes_of(part.squares));
  return bytes;
}

Result<Bytes> digest_of(HeldPayload& held, const Stretch& stretch) {
  auto digest = TRY(Digest::parse(stretch.state.value_or("")));
  if (stretch.first == 0) digest.add(held.head());
  for (auto slice = stretch.first; slice < stretch.end; ++slice) {
    if (!held.has(slice)) return fail(Cause::missing, "it lacks slice {}", slice);
    digest.add(held.parts().at(slice));
    let_go(held.parts().at(slice));
  }
  return copy_of(bytes_of(digest.hex()));
}

}  // namespace

Aggregator::Aggregator(const Graph& graph, const PayloadFormat& format, SliceStore& store, PeerCalls& calls,
                       VolunteerKey self)
    : graph_(graph), format_(format), store_(store), calls_(calls), self_(self) {}

Aggregator::~Aggregator() = default;

ProfilePart Aggregator::read_part(ByteView bytes) {
  ByteReader reader(bytes);
  ProfilePart part{.sums = std::vector<float>(Profile::sketch_values)};
  for (auto& sum : part.sums) sum = reader.read<float>();
  while (reader.ok() && !reader.finished()) part.squares.push_back(reader.read<double>());
  return reader.ok() ? part : ProfilePart();
}

// NOLINTBEGIN(misc-no-recursion): `take` calls only for heads and slices, whose routes call nobody
Result<Bytes> Aggregator::call(const Peer& peer, ByteView request, std::uint64_t max_bytes,
                               const std::stop_token& stop) {
  if (peer.key == self_) return handle(self_, true, request, stop);
  const auto route = route_of(request);
  auto patience =
      route == PeerRoute::take || route == PeerRoute::sum || route == PeerRoute::mean ? work_time : slice_time;
  if (route == PeerRoute::holdings || route == PeerRoute::order) patience = talk_time;
  return calls_.call(peer, request, max_bytes, patience, stop);
}

Result<SliceStore::Held> Aggregator::hold(const Parcel& parcel, const Peer& holder, const std::stop_token& stop) {
  if (auto held = store_.find(parcel)) return held;
  const auto head = TRY(call(holder, request_for(PeerRoute::head, Stretch{parcel}), format_.head_bytes(), stop));
  return store_.begin(parcel, head);
}

Result<> Aggregator::pull(HeldPayload& held, const Parcel& parcel, const Peer& holder, std::size_t slice,
                          const std::stop_token& stop) {
  const auto index = static_cast<std::uint32_t>(slice);
  const auto fetch = [&](std::uint64_t bytes) {
    return call(holder, request_for(PeerRoute::slice, Stretch{parcel, index, index + 1}), bytes, stop);
  };
  return held.obtain(slice, fetch, stop);
}

// Whatever the holder is to blame for fails with Cause::missing, so that the hub can tell.
Result<Bytes> Aggregator::take(const Stretch& stretch, const std::stop_token& stop) {
  const auto holder = stretch.holder.value_or(Peer());
  const auto blame = [](const Error& error) {
    return error.cause == Cause::disk || error.cause == Cause::cancelled ? error : Error{Cause::missing, error.message};
  };
  const auto held = TRY(hold(stretch.parcel, holder, stop).transform_error(blame));
  const auto source = [&](std::size_t slice) { return slice < stretch.first ? std::nullopt : std::optional(0U); };
  // Before the hub's patience ends, or it would blame this aggregator.
  const auto deadline = clock_now() + work_time - 3 * slice_time;
  const auto visit = [&](std::uint32_t, std::size_t slice) -> Result<> {
    if (clock_now() > deadline) return fail(Cause::missing, "its holder is too slow");
    return pull(*held, stretch.parcel, holder, slice, stop);
  };
  TRY(each_slice_by_peer(stretch.end, source, visit).transform_error(blame));
  Profiler profiler(graph_);
  std::vector<float> values;
  for (std::size_t index = 0; index < stretch.end; ++index) {
    const auto& slice = format_.slices()[index];
    if (index < stretch.first) {
      profiler.skip(slice);
      continue;
    }
    values.resize(slice.count);
    format_.decode(stretch.parcel.round, held->parts(), index, values);
    profiler.add(slice, values);
  }
  return write_part(profiler.part());
}

Result<Bytes> Aggregator::handle_stretch(PeerRoute route, const Stretch& stretch, const std::stop_token& stop) {
  if (stretch.first > stretch.end || stretch.end > format_.slices().size())
    return fail(Cause::damaged, "there are no such slices");
  if (route == PeerRoute::take) return take(stretch, stop);
  const auto held = TRY(store_.find(stretch.parcel));
  if (route == PeerRoute::head) return copy_of(held->head());
  if (route == PeerRoute::digest) return digest_of(*held, stretch);
  if (stretch.end != stretch.first + 1 || !held->has(stretch.first)) return fail(Cause::missing, "it lacks that slice");
  const auto slice = held->parts().at(stretch.first);
  auto bytes = copy_of(slice);
  let_go(slice);
  return bytes;
}

Result<Bytes> Aggregator::handle(const VolunteerKey& from, bool from_hub, ByteView request,
                                 const std::stop_token& stop) {
  const auto route = route_of(request);
  const auto body = body_in(request);
  if (route == PeerRoute::head || route == PeerRoute::slice ||
      (from_hub && (route == PeerRoute::take || route == PeerRoute::digest))) {
    return handle_stretch(route, TRY(decode_from_peer<Stretch>(body)), stop);
  }
  if (route == PeerRoute::sum || route == PeerRoute::mean) {
    const auto wanted = TRY(decode_from_peer<SumCall>(body));
    const auto work = TRY(work_for(wanted.order));
    if (!from_hub && !work->involves(from)) return fail(Cause::failed, "that key has no part in this sum");
    return route == PeerRoute::sum ? work->packed_sum(wanted, stop) : work->mean(wanted, stop);
  }
  if (from_hub && route == PeerRoute::holdings)
    return encode_for_peer(store_.holdings(TRY(decode_from_peer<Stretch>(body)).parcel));
  if (from_hub && route == PeerRoute::order)
    return take_order(TRY(decode_from_peer<SumOrder>(body))).transform([] { return Bytes(); });
  return fail(Cause::failed, "it has no such route for that key");
}
// NOLINTEND(misc-no-recursion)

Result<> Aggregator::take_order(SumOrder order) {
  TRY(check_order(order, format_.slices().size(), ProfiledTensors(graph_).size()));
  auto work = std::make_shared<Work>(*this, std::move(order));
  {
    const std::scoped_lock lock(mutex_);
    std::swap(work, work_);
  }
  if (work) work->cancel();
  return {};
}

Result<std::shared_ptr<Aggregator::Work>> Aggregator::work_for(std::optional<std::uint64_t> number) {
  const std::scoped_lock lock(mutex_);
  if (work_ && (!number || work_->order().number == number)) return work_;
  return fail(Cause::missing, "it has no such order");
}

Result<> Aggregator::fetch_mean(std::size_t group, std::span<float> values, const std::stop_token& stop) {
  const auto work = TRY(work_for(std::nullopt));
  const auto& order = work->order();
  const auto source = [&](std::size_t slice) { return std::optional(aggregator_of(order.groups.at(group), slice)); };
  const auto visit = [&](std::uint32_t peer, std::size_t slice) -> Result<> {
    const auto into = format_.slices()[slice].of(values);
    const auto request = request_for(PeerRoute::mean, SumCall{order.number, static_cast<std::uint32_t>(slice)});
    const auto mean = TRY(call(order.peers[peer], request, into.size_bytes(), stop));
    if (mean.size() != into.size_bytes()) return fail(Cause::damaged, "the mean of slice {} has the wrong size", slice);
    std::memcpy(into.data(), mean.data(), mean.size());
    return {};
  };
  return each_slice_by_peer(format_.slices().size(), source, visit, averaging_lanes);
}

}  // namespace potluck
