#include "mesh/swarm.h"

#include "expect.h"

namespace potluck {
namespace {

// A tracker that knows of no holder.
class LoneHub final : public PeerCalls {
 public:
  Result<Bytes> call(const Peer& /*peer*/, ByteView request, std::uint64_t /*max_bytes*/, Duration /*patience*/,
                     const std::stop_token& /*stop*/) override {
    const auto want = must(decode_from_peer<Want>(body_in(request)));
    return encode_for_peer(want.pieces.empty() ? Lead() : Lead{want.pieces.front()});
  }
  void drop(const VolunteerKey& /*key*/) override {}
};

TEST(Swarming, AnOriginServesLaterCallsUntilOneIsStoppedInIt) {
  const Scratch scratch;
  LoneHub hub;
  PieceStore store(scratch.path(), 8 * piece_bytes);
  Bytes blob;
  std::stop_source caller;
  int origins = 0;
  const auto make_origin = [&](const std::stop_token& stop) -> Swarm::Origin {
    ++origins;
    return [&, stop](const Swarm::Wanted&) -> Result<Bytes> {
      if (blob.empty()) caller.request_stop();
      if (stop.stop_requested()) return fail(Cause::cancelled, "cancelled");
      return blob;
    };
  };
  Swarm swarm(hub, store, make_origin, "");
  const auto fetch = [&](Bytes bytes) {
    blob = std::move(bytes);
    caller.request_stop();
    caller = std::stop_source();
    return swarm.prefetch({}, std::array{hash_of(blob)}, caller.get_token());
  };

  must(fetch({1}));
  must(fetch({2}));
  EXPECT_EQ(origins, 1);
  EXPECT_EQ(error_of(fetch({})), "cancelled");
  must(fetch({3}));
  EXPECT_EQ(origins, 2);
}

}  // namespace
}  // namespace potluck
