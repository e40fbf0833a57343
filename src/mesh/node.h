// This process's end of a campaign's peer links. `potluck-mesh`, its child, does libp2p and the DHT, and knows nothing
// of what it carries. docs/formats.md describes the socket between the two.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>

#include "base/clock.h"
#include "base/fields.h"
#include "base/keys.h"

namespace potluck {

struct Peer {
  static constexpr std::size_t most_addresses = 16;

  VolunteerKey key;                    // a hub's is its own
  std::vector<std::string> addresses;  // libp2p's multiaddresses; without any, the DHT is asked

  void fields(auto& field) {
    field("key", key);
    field("addresses", addresses, Range{0, most_addresses});
  }
  bool operator==(const Peer&) const = default;
};

// Whom it relays for. A hub only introduces those behind routers to each other, as its own link is scarce.
enum class Relaying { none, introductions, all };
constexpr auto names_of(Relaying) { return std::to_array<std::string_view>({"none", "introductions", "all"}); }

struct NodeOptions {
  CampaignId campaign;
  std::string host = "0.0.0.0";  // to listen on
  std::uint16_t port = 0;        // for TCP and QUIC; 0 takes any
  std::string outward_host;      // if others are known to reach it there
  Relaying relaying = Relaying::none;
  bool private_addresses = false;          // it may dial those, as where the hub has one
  bool map_ports = false;                  // by UPnP or NAT-PMP
  bool local_discovery = false;            // by mDNS
  std::uint64_t request_bytes = 8 << 20;   // the most that it takes in one call
  std::uint64_t intake_bytes = 0;          // of all calls that it is answering, if not 0; one caller may have half
  std::uint64_t answer_bytes = 512 << 20;  // that callers have yet to read; one caller may have half
};

struct NodeStatus {
  std::vector<std::string> addresses;
  bool reachable = false;  // without a relay
  double up = 0;           // in bytes a second while it was busy; 0 until that is measured
  double down = 0;
  std::uint64_t sent = 0;  // all bytes, with the DHT's and what it relayed
  std::uint64_t received = 0;
  std::vector<Peer> peers;  // some that it is connected to, and that others could dial

  void fields(auto& field) {
    field("addresses", addresses);
    field("reachable", reachable);
    field("up", up);
    field("down", down);
    field("sent", sent);
    field("received", received);
    field("peers", peers);
  }
};

// What protocols need of peer links. For any thread.
class PeerCalls {
 public:
  virtual ~PeerCalls() = default;

  // Fails with Cause::unreachable if no answer comes in `patience`, and else as the peer's handler did.
  virtual Result<Bytes> call(const Peer& peer, ByteView request, std::uint64_t max_bytes, Duration patience,
                             const std::stop_token& stop) = 0;
  // Closes its connections, and neither calls nor answers it again.
  virtual void drop(const VolunteerKey& key) = 0;
};

class Node : public PeerCalls {
 public:
  // Each call has a thread of its own, and may make calls in turn. libp2p has proved the caller's key.
  using Handler = std::function<Result<Bytes>(const VolunteerKey& from, ByteView request, const std::stop_token&)>;

  static bool is_installed();
  // It refuses every call until `serve`.
  static Result<std::unique_ptr<Node>> start(const SecretKey& key, const NodeOptions& options);

  // `serve` is called once. `close` cuts every link, and returns when the handler's calls have ended.
  virtual void serve(Handler handler) = 0;
  virtual void close() = 0;

  // It stays connected to these, enters the DHT through them, and asks them to relay. They replace the earlier ones.
  virtual Result<> meet(std::span<const Peer> peers) = 0;
  // It keeps announcing the name in the DHT from now on.
  virtual Result<> announce(std::string_view name) = 0;
  virtual Result<std::vector<Peer>> find(std::string_view name, const std::stop_token& stop) = 0;
  virtual Result<NodeStatus> status() = 0;
};

}  // namespace potluck
