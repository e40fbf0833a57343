#include "client/peer_links.h"

#include "base/alarm.h"
#include "client/greeter.h"
#include "mesh/aggregator.h"
#include "mesh/allowance.h"
#include "mesh/swarm.h"
#include "net/proxy.h"

namespace potluck {
namespace {

// For pieces, beside a checkpoint and a step.
constexpr std::uint64_t spare_room_bytes = 128 * limits::MiB;
constexpr std::uint64_t pieces_read_at_once = 16;
constexpr Duration scatter_time = std::chrono::hours(1);
constexpr Duration first_avoidance = std::chrono::seconds(10);
constexpr Duration longest_avoidance = std::chrono::hours(1);

std::uint64_t room_for_pieces(const Campaign& campaign) {
  return sizeof(float) * campaign.graph.size() + spare_room_bytes +
         PayloadFormat::download(campaign.graph, campaign.manifest.training).max_bytes();
}

class RunningLinks final : public PeerLinks {
 public:
  RunningLinks(const Campaign& campaign, const Link& link, const VolunteerKey& key, PeerChoices choices,
               std::unique_ptr<Node> node)
      : link_(link),
        choices_(std::move(choices)),
        node_(std::move(node)),
        format_(PayloadFormat::upload(campaign.graph, campaign.manifest.training)),
        pieces_(choices_.folder / "pieces", room_for_pieces(campaign)),
        slices_(format_, choices_.folder / "slices"),
        swarm_(*node_, pieces_, std::bind_front(&RunningLinks::make_origin, this), choices_.label),
        aggregator_(campaign.graph, format_, slices_, *node_, key),
        greeter_(*node_, link, key, choices_, std::bind_front(&RunningLinks::prune, this)) {
    node_->serve(std::bind_front(&RunningLinks::handle, this));
    greeter_.start();
  }
  RunningLinks(RunningLinks&&) = delete;

  ~RunningLinks() override {
    greeter_.stop();
    node_->close();
  }

  void prefetch(std::span<const BlobHash> blobs, std::uint64_t max_bytes, const std::stop_token& stop) override {
    const auto hub = greeter_.hub(stop);
    if (hub && max_bytes <= piece_bytes) std::ignore = swarm_.prefetch(*hub, blobs, stop);
  }

  Result<> fetch(const BlobHash& blob, std::uint64_t max_bytes, const Swarm::Sink& sink,
                 const std::stop_token& stop) override {
    const auto hub = greeter_.hub(stop);
    if (!hub) return fail(Cause::missing, "there are no peer links at present");
    return swarm_.fetch(*hub, blob, max_bytes, sink, stop);
  }

  bool averages() const override {
    return greeter_.welcome().value_or(Welcome()).averages && clock_now() >= avoid_until_.load();
  }

  Result<> scatter(ByteView contribution, const std::stop_token& stop) override {
    const auto hub = greeter_.hub(stop);
    if (!hub) return fail(Cause::unreachable, "there are no peer links at present");
    ByteReader reader(contribution);
    const auto envelope = TRY(Signed::read(reader, limits::contribution_text_bytes));
    const auto made = TRY(parse_message<Contribution>(envelope.text));
    TRY(slices_.put({made.payload, made.lease.unit.round}, reader.rest()));
    TRY(node_->call(*hub, request_of(PeerRoute::scatter, envelope.encode()), 0, scatter_time, stop));
    avoidance_ = first_avoidance;
    return {};
  }

  void avoid_aggregators() override {
    avoid_until_ = clock_now() + avoidance_.exchange(std::min(2 * avoidance_.load(), longest_avoidance));
  }

  void note_speed(double samples_per_second) override { greeter_.note_speed(samples_per_second); }
  bool computes() const override { return greeter_.welcome().value_or(Welcome()).computes; }
  std::vector<Peer> known_peers() const override { return greeter_.known_peers(); }
  Node& node() override { return *node_; }
  std::optional<Peer> hub(const std::stop_token& stop) override { return greeter_.hub(stop); }
  void serve_blocks(Node::Handler handler) override { blocks_ = std::make_shared<Node::Handler>(std::move(handler)); }

 private:
  Swarm::Origin make_origin(const std::stop_token& stop) const {
    return [remote = std::make_shared<Remote>(link_, stop)](const Swarm::Wanted& wanted) {
      return remote->read_piece(wanted.blob, wanted.offset, wanted.bytes, piece_bytes);
    };
  }

  Result<Bytes> handle(const VolunteerKey& from, ByteView request, const std::stop_token& stop) {
    if (const auto blocks = blocks_.load(); blocks && route_of(request) >= PeerRoute::card)
      return (*blocks)(from, request, stop);
    const bool from_hub = greeter_.is_hub(from);
    if (!from_hub && request.size() > limits::message_bytes) return fail(Cause::failed, "it is too long");
    if (route_of(request) != PeerRoute::piece) return aggregator_.handle(from, from_hub, request, stop);
    const auto piece = TRY(decode_from_peer<Named>(body_in(request))).hash;
    const auto room = reading_.take(from, piece_bytes, talk_time, stop);
    return room ? pieces_.get(piece) : fail(Cause::unreachable, "it is too busy");
  }

  void prune(const Welcome& welcome) {
    if (std::exchange(pruned_for_, welcome.round) != welcome.round)
      slices_.prune(welcome.oldest_round, welcome.round, choices_.room_bytes);
  }

  Link link_;
  PeerChoices choices_;
  std::unique_ptr<Node> node_;
  PayloadFormat format_;
  PieceStore pieces_;
  Allowance reading_{pieces_read_at_once * piece_bytes};
  SliceStore slices_;
  Swarm swarm_;
  Aggregator aggregator_;
  std::atomic<Time> avoid_until_ = Time::min();
  std::atomic<Duration> avoidance_ = first_avoidance;
  RoundIndex pruned_for_;
  std::atomic<std::shared_ptr<Node::Handler>> blocks_;
  Greeter greeter_;
};

Result<> check_route(const Link& link) {
  const auto route = TRY(route_to(Url::parse(link.url).value_or(Url()), link.proxy));
  if (!route.proxy && route.exempted_by.empty()) return {};
  return fail(Cause::failed, "this machine uses a proxy, and they would go around it");
}

}  // namespace

Result<> PeerLinks::check(const Link& link, const std::stop_token& stop) {
  Remote remote(link, stop);
  TRY(fetch_offer(remote));
  TRY(check_route(link));
  if (!Node::is_installed()) return fail(Cause::failed, "potluck-mesh is not installed beside potluck");
  return {};
}

Result<std::shared_ptr<PeerLinks>> PeerLinks::start(const Campaign& campaign, const Link& link, const SecretKey& key,
                                                    const PeerChoices& choices) {
  TRY(check_route(link));
  TRY(make_folder(choices.folder));
  const Alarm alarm(talk_time, choices.stop);
  Remote remote(link, alarm.token());
  const auto host = fetch_offer(remote).value_or(FoundOffer{.host = link.host}).host;
  auto chosen = choices;
  chosen.node.campaign = campaign.id;
  chosen.node.private_addresses = !is_public_host(host) || choices.node.local_discovery;
  // A crowd on one machine opens no port to any other.
  if (Address{.host = host}.is_loopback() && Address{.host = chosen.node.host}.is_wildcard() && !choices.backbone)
    chosen.node.host = host == "localhost" ? "127.0.0.1" : host;
  auto pinned = link;
  pinned.owner = link.owner.value_or(campaign.manifest.owner);
  auto node = TRY(Node::start(key, chosen.node));
  auto links = std::make_shared<RunningLinks>(campaign, pinned, key.public_key<VolunteerKey>(), std::move(chosen),
                                              std::move(node));
  link.detours->use_peers(links);
  return links;
}

}  // namespace potluck
