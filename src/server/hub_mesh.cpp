#include "server/hub_mesh.h"

#include <future>

#include "base/text.h"
#include "net/address.h"
#include "protocol/routes.h"

namespace potluck {
namespace {

constexpr Duration stop_glance_time{50};
constexpr std::size_t most_lists = 256;

// The first campaign to ask has it, also after an amendment.
bool claim_port(const CampaignId& campaign) {
  static std::mutex mutex;
  static std::optional<CampaignId> holder;
  const std::scoped_lock lock(mutex);
  holder = holder.value_or(campaign);
  return holder == campaign;
}

std::optional<std::uint16_t> tcp_port_in(std::span<const std::string> addresses) {
  constexpr std::string_view tcp = "/tcp/";
  for (const auto& address : addresses) {
    const auto at = address.rfind(tcp);
    const auto port = at == std::string::npos ? std::nullopt : parse_count(address.substr(at + tcp.size()));
    if (port) return static_cast<std::uint16_t>(*port);
  }
  return std::nullopt;
}

}  // namespace

Result<> allows_peer_links(const Manifest& manifest) {
  if (manifest.trust.is_private() || manifest.releases.is_restricted())
    return fail(Cause::input, "its weights are not for everyone, and peers cannot tell who may have them");
  if (manifest.data.is_local()) return fail(Cause::input, "its members' updates must reach only the hub");
  return {};
}

bool is_over(const Manifest& manifest, const Hub& hub) {
  const auto& chain = hub.chain();
  return chain.ended() || hub.members().wants_end() || manifest.goal.reached(chain.round(), chain.head().tokens);
}

Result<std::shared_ptr<HubMesh>> HubMesh::start(std::shared_ptr<const CampaignFolder> folder,
                                                const MeshOptions& options) {
  auto wanted = options.node;
  wanted.campaign = folder->campaign.id;
  wanted.private_addresses = wanted.private_addresses || !is_public_host(wanted.outward_host);
  if (wanted.relaying == Relaying::none) wanted.relaying = Relaying::introductions;
  if (!claim_port(wanted.campaign)) wanted.port = 0;
  auto node = TRY(Node::start(folder->key, wanted));
  TRY(node->meet(options.known));
  TRY(node->announce(hub_name));
  MeshOffer offer{.addresses = TRY(node->status()).addresses};
  offer.port = tcp_port_in(offer.addresses);
  auto link = format_text("{}{}{}", options.base_url, routes::campaigns, wanted.campaign.hex());
  return std::make_shared<HubMesh>(std::move(folder), std::move(node), std::move(offer), std::move(link));
}

HubMesh::HubMesh(std::shared_ptr<const CampaignFolder> folder, std::unique_ptr<Node> node, MeshOffer offer,
                 std::string link)
    : folder_(std::move(folder)),
      node_(std::move(node)),
      offer_(std::move(offer)),
      link_(std::move(link)),
      format_(PayloadFormat::upload(folder_->campaign.graph, folder_->campaign.manifest.training)),
      slices_(format_, folder_->scratch_path() / "slices"),
      aggregator_(folder_->campaign.graph, format_, slices_, *node_, folder_->key.public_key<VolunteerKey>()),
      directory_(folder_->campaign),
      collector_(folder_->campaign.graph, format_, directory_, aggregator_, folder_->key.public_key<VolunteerKey>()) {}

void HubMesh::serve(Post post, std::shared_ptr<HubExperts> experts) {
  experts_ = std::move(experts);
  post_ = std::move(post);
  serving_since_ = clock_now();
  node_->serve(std::bind_front(&HubMesh::handle, this));
}

void HubMesh::close() {
  closing_.request_stop();
  node_->close();
  recalling_.reset();
}

template <class Task>
auto HubMesh::ask_hub(Task task, const std::stop_token& stop) -> Result<decltype(task(std::declval<Hub&>()))> {
  const auto promise = std::make_shared<std::promise<decltype(task(std::declval<Hub&>()))>>();
  auto answer = promise->get_future();
  post_([promise, task = std::move(task)](Hub& hub) { promise->set_value(task(hub)); });
  while (answer.wait_for(stop_glance_time) != std::future_status::ready) {
    if (stop.stop_requested()) return fail(Cause::unreachable, "the hub is stopping");
  }
  return answer.get();
}

Result<Bytes> HubMesh::handle(const VolunteerKey& from, ByteView request, const std::stop_token& stop) {
  const auto route = route_of(request);
  const auto body = body_in(request);
  if (route == PeerRoute::charge || route == PeerRoute::keep) return handle_host(from, request, stop);
  if (body.size() > limits::message_bytes) return fail(Cause::failed, "it is too long");
  const auto proof = proof_of_link(folder_->campaign.id, from);
  if (route == PeerRoute::hub && TRY(decode_from_peer<Named>(body)).hash == proof)
    return encode_for_peer(HubNotice{link_, folder_->terms});
  if (route == PeerRoute::hello) {
    if (const auto hello = TRY(decode_from_peer<Hello>(body)); hello.proof == proof)
      return handle_hello(from, hello, stop);
  }
  const bool greeted = directory_.find(from, clock_now()).has_value();
  if (route == PeerRoute::leave) {
    // A host whose hellos are refused must be able to learn why.
    if (const auto key = TRY(decode_from_peer<NamedKey>(body)).key; greeted || key == from)
      return handle_leave(key, stop);
  }
  if (!greeted) return fail(Cause::unreachable, "the hub has had no hello from that key");
  if (route == PeerRoute::pieces) return handle_pieces(TRY(decode_from_peer<Named>(body)).hash);
  if (route == PeerRoute::scatter) return handle_scatter(from, body, stop);
  if (route != PeerRoute::want) return aggregator_.handle(from, false, request, stop);
  const auto want = TRY(decode_from_peer<Want>(body));
  const auto locate = [this, now = clock_now()](const VolunteerKey& key) { return directory_.find(key, now); };
  const std::scoped_lock lock(tracker_mutex_);
  return encode_for_peer(tracker_.lead(from, want, locate, clock_now()));
}

Result<Bytes> HubMesh::handle_hello(const VolunteerKey& from, const Hello& hello, const std::stop_token& stop) {
  const bool by_invitation = folder_->campaign.manifest.trust.admission == Admission::invite;
  const auto [refusal, trusted, invited, round, oldest_round] = TRY(ask_hub(
      [=](Hub& hub) {
        const auto& members = hub.members();
        return std::tuple(members.refusal_of(from), members.is_trusted(from), members.is_invited(from),
                          hub.chain().round(), hub.oldest_round());
      },
      stop));
  if (refusal) return fail(Cause::failed, "{}", refusal->message);
  if (pruned_for_.exchange(round) != round) {
    collector_.forget_before({round.value - std::min<std::uint64_t>(round.value, 1)});
    slices_.prune(oldest_round, round, UINT64_MAX);
  }
  auto welcome = directory_.greet(from, hello, !hello.aside && (trusted || (by_invitation && invited)), clock_now());
  welcome.computes = welcome.computes || trusted;  // errands come only to those who ask for work
  welcome.round = round;
  welcome.oldest_round = oldest_round;
  return encode_for_peer(welcome);
}

// Nobody audits a host, so somebody must answer for it.
Result<Bytes> HubMesh::handle_leave(const VolunteerKey& key, const std::stop_token& stop) {
  const bool open = folder_->campaign.manifest.trust.admission == Admission::open;
  const auto decide = [=](Hub& hub) {
    const auto& members = hub.members();
    const bool admitted = !members.refusal_of(key);
    return Leave{admitted, admitted && (!open || members.is_trusted(key) || members.is_invited(key))};
  };
  return encode_for_peer(TRY(ask_hub(decide, stop)));
}

Result<Bytes> HubMesh::handle_host(const VolunteerKey& from, ByteView request, const std::stop_token& stop) {
  if (!experts_) return fail(Cause::failed, "the campaign has no hosted experts");
  // Such a campaign admits nobody for whom somebody does not answer.
  const auto [refusal, head, over] = TRY(ask_hub(
      [from, folder = folder_](Hub& hub) {
        return std::tuple(hub.members().refusal_of(from), hub.chain().head(), is_over(folder->campaign.manifest, hub));
      },
      stop));
  if (refusal) return fail(Cause::failed, "{}", refusal->message);
  if (route_of(request) == PeerRoute::keep) return experts_->handle_keep(from, body_in(request));
  return experts_->handle_charge(from, body_in(request), head, over);
}

Result<> HubMesh::read_ledger(const std::function<Result<>(LedgerDb&)>& read) {
  const std::scoped_lock lock(ledger_mutex_);
  return read(ledger_ ? *ledger_ : ledger_.emplace(TRY(LedgerDb::open(folder_->ledger_path(), Database::Mode::read))));
}

Result<Bytes> HubMesh::handle_pieces(const BlobHash& blob) {
  TRY(read_ledger([&](LedgerDb& ledger) -> Result<> {
    const auto kind = TRY(ledger.find_blob(blob)).value_or(BlobListing{BlobKind::draft}).kind;
    if (kind == BlobKind::data || kind == BlobKind::checkpoint || kind == BlobKind::step) return {};
    return fail(Cause::missing, "peers do not carry that");
  }));
  const std::scoped_lock lock(lists_mutex_);
  if (lists_.contains(blob)) return lists_.at(blob);
  const auto bulk = Bulk::of_file(folder_->blobs().path_of(blob));
  if (!bulk) return fail(Cause::missing, "it is not on the hub's disk");
  PieceList list{.bytes = bulk->size()};
  static_assert(piece_bytes == limits::MiB);
  each_stretch(ByteView(bulk->bytes()), [&](ByteView piece, std::size_t) { list.pieces.push_back(hash_of(piece)); });
  if (lists_.size() == most_lists) lists_.clear();
  return lists_[blob] = encode_for_peer(list);
}

Result<Bytes> HubMesh::handle_scatter(const VolunteerKey& from, ByteView envelope, const std::stop_token& stop) {
  const auto submission = TRY(ask_hub([body = copy_of(envelope)](Hub& hub) { return hub.would_take(body); }, stop));
  if (!submission || submission->volunteer() != from) return fail(Cause::failed, "the hub would not take it now");
  TRY(collector_.scatter(*submission, stop));
  return Bytes();
}

}  // namespace potluck
