// A volunteer's or a backbone's part in a campaign's peer links. While it lives, every Remote with a copy of its link
// fetches blobs from peers, and follows the campaign to a hub that the owner has promoted.
#pragma once

#include "base/files.h"
#include "client/link.h"
#include "mesh/node.h"
#include "spec/manifest.h"

namespace potluck {

struct PeerChoices {
  NodeOptions node;                           // but for its campaign and `private_addresses`
  bool backbone = false;                      // else it computes
  bool aside = false;                         // it takes no part in rounds, but hosts blocks or calls them
  fs::path folder;                            // its own, for pieces, slices and the peers that it knows; safe to delete
  std::uint64_t room_bytes = 10'000'000'000;  // for the slices of earlier rounds
  std::string label;                          // before each of its lines in the log
  std::stop_token stop;                       // for `start` alone
};

class PeerLinks {
 public:
  // Whether the hub offers peer links, and this machine could make them: it fails with the reason why not, and with
  // Cause::missing where the hub offers none.
  static Result<> check(const Link& link, const std::stop_token& stop);

  // The campaign must outlive it. It goes on trying while the hub is out of reach.
  static Result<std::shared_ptr<PeerLinks>> start(const Campaign& campaign, const Link& link, const SecretKey& key,
                                                  const PeerChoices& choices);
  virtual ~PeerLinks() = default;

  // Has peers bring these blobs at once, of `max_bytes` each, so that a Remote then finds them here.
  virtual void prefetch(std::span<const BlobHash> blobs, std::uint64_t max_bytes, const std::stop_token& stop) = 0;
  // Fails with Cause::missing where the hub is the better source.
  virtual Result<> fetch(const BlobHash& blob, std::uint64_t max_bytes,
                         const std::function<Result<>(std::uint64_t offset, ByteView)>& sink,
                         const std::stop_token& stop) = 0;

  // Whether results should go to aggregators at present.
  virtual bool averages() const = 0;
  // Returns once aggregators have the payload that follows the contribution's envelope.
  virtual Result<> scatter(ByteView contribution, const std::stop_token& stop) = 0;
  // For a while, results go to the hub.
  virtual void avoid_aggregators() = 0;

  // What the hub plans by, and whether its plan has this machine compute.
  virtual void note_speed(double samples_per_second) = 0;
  virtual bool computes() const = 0;

  // For protocols of others: the node, the hub while it welcomes this peer, and who answers the routes that `mesh/`
  // does not know. The handler is kept until the links end.
  virtual Node& node() = 0;
  virtual std::optional<Peer> hub(const std::stop_token& stop) = 0;
  virtual void serve_blocks(Node::Handler handler) = 0;

  // Those through whom a node with this key could enter the DHT again.
  virtual std::vector<Peer> known_peers() const = 0;
};

}  // namespace potluck
