// What peers and their hub ask of each other. A request is a route's byte and then JSON. docs/formats.md lists them.
#pragma once

#include "mesh/node.h"
#include "protocol/messages.h"

namespace potluck {

enum class PeerRoute : std::uint8_t {
  none = 0,
  // At the hub.
  hello = 1,
  hub = 2,
  pieces = 3,
  want = 4,
  scatter = 5,
  // At any peer.
  piece = 6,
  holdings = 7,
  head = 8,
  slice = 9,
  // At an aggregator.
  take = 10,
  digest = 11,
  order = 12,
  sum = 13,
  mean = 14,
  // For hosted blocks: at the hub, at a host, and at its caller.
  leave = 15,
  card = 16,
  block = 17,
  arrays = 18,
  // For hosted experts: two at the hub, and two at a host.
  charge = 19,
  keep = 20,
  roll = 21,
  experts = 22,
};

// The name in the DHT of whoever is the hub.
inline constexpr std::string_view hub_name = "hub";
inline constexpr std::uint64_t piece_bytes = limits::MiB;
inline constexpr Duration talk_time = std::chrono::seconds(20);  // for a call that carries little

// `GET /v1/mesh`. It is not signed, as libp2p proves the hub's key.
struct MeshOffer {
  std::uint32_t format = 1;
  std::vector<std::string> addresses;
  std::optional<std::uint16_t> port;  // at the link's own host
  std::optional<std::string> hub;     // from a backbone: the link to go on to

  void fields(auto& field) {
    field("format", format, Range{1, 1});
    field("addresses", addresses, Range{0, Peer::most_addresses});
    field("port", port);
    field("hub", hub, Range{1, limits::note_bytes});
  }
};

// Anyone who finds a peer's port learns its protocols, and must not learn an unlisted campaign's link by them.
inline BlobHash proof_of_link(const CampaignId& campaign, const VolunteerKey& caller) {
  return hash_of(bytes_of(format_text("potluck/1/peer {} {}", campaign.hex(), caller.hex())));
}

struct Hello {
  BlobHash proof;
  ProcessId process;
  std::vector<std::string> addresses;
  bool reachable = false;
  bool backbone = false;
  double up = 0;  // these three are 0 until measured
  double down = 0;
  double speed = 0;
  std::optional<bool> leaves;
  std::optional<bool> aside;  // it takes no part in rounds

  void fields(auto& field) {
    field("proof", proof);
    field("process", process);
    field("addresses", addresses, Range{0, Peer::most_addresses});
    field("reachable", reachable);
    field("backbone", backbone);
    field("up", up, Range{0, 1e12});
    field("down", down, Range{0, 1e12});
    field("speed", speed, Range{0, 1e12});
    field("leaves", leaves);
    field("aside", aside);
  }
};

struct Welcome {
  static constexpr std::size_t most_backbones = 8;

  bool taken = false;  // another machine has the peer links of this key
  std::vector<Peer> backbones;
  bool averages = false;
  bool computes = true;
  RoundIndex round;
  RoundIndex oldest_round;
  double seconds = 0;  // until the next hello

  void fields(auto& field) {
    field("taken", taken);
    field("backbones", backbones, Range{0, most_backbones});
    field("averages", averages);
    field("computes", computes);
    field("round", round);
    field("oldest_round", oldest_round);
    field("seconds", seconds, Range{0.1, 600});
  }
};

struct HubNotice {
  std::string link;
  std::vector<Entry> terms;

  void fields(auto& field) {
    field("link", link, Range{1, limits::note_bytes});
    field("terms", terms, Range{1, limits::entries_per_page});
  }
};

struct NamedKey {
  VolunteerKey key;

  void fields(auto& field) { field("key", key); }
};

// What the hub lets a key do.
struct Leave {
  bool calls = false;  // it is admitted to the campaign
  bool hosts = false;

  void fields(auto& field) {
    field("calls", calls);
    field("hosts", hosts);
  }
};

// A blob or a piece.
struct Named {
  BlobHash hash;

  void fields(auto& field) { field("hash", hash); }
};

struct PieceList {
  std::uint64_t bytes = 0;
  std::vector<BlobHash> pieces;

  void fields(auto& field) {
    field("bytes", bytes);
    field("pieces", pieces);
  }
};

struct Want {
  static constexpr std::size_t most_pieces = 32;
  static constexpr std::size_t most_shunned = 64;

  std::vector<BlobHash> pieces;  // any of which it would take next
  std::vector<BlobHash> got;
  std::optional<BlobHash> missed;  // its last lead, which came to nothing
  std::vector<VolunteerKey> shunned;

  void fields(auto& field) {
    field("pieces", pieces, Range{0, most_pieces});
    field("got", got, Range{0, most_pieces});
    field("missed", missed);
    field("shunned", shunned, Range{0, most_shunned});
  }
};

// Without a piece, it should ask again soon.
struct Lead {
  std::optional<BlobHash> piece;
  std::optional<Peer> from;  // else the hub

  void fields(auto& field) {
    field("piece", piece);
    field("from", from);
  }
};

// A contribution's payload, as those who hold some of it know it.
struct Parcel {
  PayloadRef ref;
  RoundIndex round;  // its unit's

  void fields(auto& field) {
    field("payload", ref);
    field("round", round);
  }
  bool operator==(const Parcel&) const = default;
};

// Consecutive slices of one. For `head` and `holdings` they are none, and for `slice` one.
struct Stretch {
  Parcel parcel;
  std::uint32_t first = 0;
  std::uint32_t end = 0;
  std::optional<Peer> holder;        // for `take`
  std::optional<std::string> state;  // for `digest`: of SHA-256 after the bytes before them

  void fields(auto& field) {
    field("parcel", parcel);
    field("first", first);
    field("end", end);
    field("holder", holder);
    field("state", state, Range{0, 400});
  }
};

struct Holdings {
  static constexpr std::size_t most_stretches = 256;

  std::vector<Stretch> stretches;

  void fields(auto& field) { field("stretches", stretches, Range{0, most_stretches}); }
};

// One averaging: whose values are added up, and by whom. Peers are named by their place in `peers`.
struct SumOrder {
  struct Term {
    Parcel parcel;
    std::uint32_t holder = 0;
    double scale = 1;
    std::vector<double> factors;

    void fields(auto& field) {
      field("parcel", parcel);
      field("holder", holder);
      field("scale", scale, Range{0, 1});
      field("factors", factors);
    }
  };

  // It begins where the one before it ends.
  struct Share {
    std::uint32_t peer = 0;
    std::uint32_t end = 0;

    void fields(auto& field) {
      field("peer", peer);
      field("end", end);
    }
    auto operator<=>(const Share&) const = default;
  };

  struct Group {
    std::vector<Term> terms;
    std::vector<Share> shares;

    void fields(auto& field) {
      field("terms", terms, Range{1, limits::units_per_round});
      field("shares", shares);
    }
  };

  std::uint64_t number = 0;
  std::vector<Peer> peers;
  std::vector<Group> groups;
  std::uint32_t fan_in = 32;

  void fields(auto& field) {
    field("number", number);
    field("peers", peers);
    field("groups", groups, Range{1, limits::units_per_round});
    field("fan_in", fan_in, Range{2, limits::units_per_round});
  }
};

struct SumCall {
  std::uint64_t order = 0;
  std::uint32_t slice = 0;
  std::uint32_t hop = 0;

  void fields(auto& field) {
    field("order", order);
    field("slice", slice);
    field("hop", hop);
  }
};

template <class Message>
Bytes encode_for_peer(const Message& message);
template <class Message>
Result<Message> decode_from_peer(ByteView bytes);

inline Bytes request_of(PeerRoute route, ByteView body) {
  Bytes request{std::to_underlying(route)};
  append(request, body);
  return request;
}

template <class Message>
Bytes request_for(PeerRoute route, const Message& message) {
  return request_of(route, encode_for_peer(message));
}

inline PeerRoute route_of(ByteView request) { return ByteReader(request).read<PeerRoute>(); }
inline ByteView body_in(ByteView request) { return request.subspan(request.empty() ? 0 : 1); }

// A call whose answer is JSON too.
template <class Answer, class Message>
Result<Answer> ask_peer(PeerCalls& calls, const Peer& peer, PeerRoute route, const Message& message,
                        const std::stop_token& stop) {
  return calls.call(peer, request_for(route, message), limits::reply_bytes, talk_time, stop)
      .and_then(decode_from_peer<Answer>);
}

}  // namespace potluck
