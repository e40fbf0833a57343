#include "experts/host.h"

#include "base/log.h"
#include "base/threads.h"
#include "base/wording.h"
#include "experts/block_server.h"
#include "experts/served_weights.h"
#include "experts/split_campaign.h"

namespace potluck {
namespace {

constexpr Duration shortest_watch = std::chrono::seconds(1);
constexpr Duration watch_for_each_host{100};  // as each asks every other
constexpr Duration release_time = std::chrono::seconds(10);
constexpr Duration linkless_time = std::chrono::seconds(30);
// One missed card must not cost a host the blocks that it has.
constexpr int watches_before_move = 3;

class BlockHost {
 public:
  BlockHost(const ServeOptions& options, SplitCampaign& place, std::uint32_t capacity)
      : options_(options), place_(place), blocks_(place.split.all().end), capacity_(capacity) {}
  BlockHost(BlockHost&&) = delete;
  ~BlockHost() { place_.aside->close(); }

  Result<> run(const std::stop_token& stop) {
    TRY(place_.aside->check_hosting(stop));
    TRY(take_weights(TRY(find_served(place_.remote)), stop));
    place_.links().serve_blocks(std::bind_front(&BlockHost::handle, this));
    while (!stop.stop_requested()) {
      const auto others = static_cast<std::int64_t>(post_->hosts->cards().size());
      sleep_for(std::max(shortest_watch, watch_for_each_host * others), stop);
      const auto watched = watch(stop);
      if (watched || stop.stop_requested()) continue;
      if (watched.error().cause != Cause::unreachable) return watched;
      log_warning("trying again: " + watched.error().message);
      sleep_for(release_time, stop);
    }
    return {};
  }

 private:
  // It is replaced whole, so that a call sees one state.
  struct Post {
    Entry served;
    std::shared_ptr<KnownHosts> hosts;
    HostCard card;
    std::shared_ptr<BlockServer> server;
  };

  void publish(Post post) {
    post_ = std::make_shared<const Post>(std::move(post));
    published_ = post_;
  }

  Result<> take_weights(const Entry& served, const std::stop_token& stop) {
    const std::shared_ptr hosts = place_.hosts_of(served.weights);
    hosts->survey(place_.split.all(), stop);
    return take_blocks({served, hosts}, scarcest_span(hosts->cards(), blocks_, capacity_));
  }

  // They are fetched at the next look, by when a host that chose the same at the same time has been seen.
  Result<> take_blocks(Post post, BlockSpan span) {
    publish({post.served, std::move(post.hosts), {.span = span}});
    for (auto block = span.first; block < span.end; ++block) TRY(place_.links().node().announce(block_name(block)));
    return {};
  }

  Result<> fetch_blocks(const std::stop_token& stop) {
    auto post = *post_;
    const auto span = post.card.span;
    log_info(format_text("fetching {} of {}", span.name(), blocks_));
    auto engine = TRY(place_.load(post.served, place_.split.tensors(span), options_.engine, stop));
    post.server = std::make_shared<BlockServer>(place_.split, post.served.weights, span, std::move(engine),
                                                place_.links().node());
    last_server_ = post.server;
    post.card.ready = true;
    const auto which =
        post.served.kind == EntryKind::release ? format_text("release {}", post.served.number()) : "the first weights";
    publish(std::move(post));
    log_info(format_text("serving {} of {}, in at most {}", span.name(), which,
                         say_bytes(HostMemory::of(place_.split, capacity_).total())));
    return {};
  }

  // The status is not signed, but it only prompts a look at the ledger.
  bool may_have_new_release() {
    if (options_.link.release || clock_now() < next_release_check_) return false;
    next_release_check_ = clock_now() + release_time;
    const auto releases = place_.remote.status().value_or(Status()).releases;
    return !releases.empty() && std::ranges::max(releases, {}, &Release::number).weights != post_->served.weights;
  }

  Result<> watch(const std::stop_token& stop) {
    if (place_.links().node().status()) linked_at_ = clock_now();
    if (clock_now() > linked_at_ + linkless_time) return fail(Cause::failed, "its peer links have ended.");
    TRY(place_.aside->check_hosting(stop));
    if (may_have_new_release()) {
      const auto served = TRY(find_served(place_.remote));
      if (served.weights != post_->served.weights) return take_weights(served, stop);
    }
    const auto all_cards = [&] {
      auto cards = post_->hosts->cards();
      cards[place_.aside->key()] = post_->card;
      return cards;
    };
    // Newcomers make themselves known. Before it fetches, it also looks for one that came at the same moment.
    const auto gap = first_gap(all_cards(), blocks_);
    const auto sought = gap ? BlockSpan{*gap, *gap + 1} : BlockSpan();
    post_->hosts->survey(post_->server ? sought : place_.split.all(), stop);
    const auto move = next_move(all_cards(), blocks_);
    if (!move || move->host != place_.aside->key()) {
      wanted_elsewhere_ = 0;
      // A slow caller may still keep the last blocks in memory.
      return last_server_.expired() ? fetch_blocks(stop) : Result<>();
    }
    // Without the hub it could fetch no others.
    if (post_->server && (++wanted_elsewhere_ < watches_before_move || !place_.links().hub(stop))) return {};
    log_info(format_text("moving to {}, so that every block has a host", move->span.name()));
    return take_blocks(*post_, move->span);
  }

  Result<Bytes> handle(const VolunteerKey& from, ByteView request, const std::stop_token& stop) {
    const auto leave = TRY(place_.aside->admit(from, stop));
    const auto post = published_.load();
    if (route_of(request) == PeerRoute::block)
      return post->server ? post->server->handle(from, body_in(request), stop)
                          : fail(Cause::missing, "it is still fetching its blocks");
    if (route_of(request) != PeerRoute::card) return fail(Cause::failed, "it has no such route");
    if (TRY(decode_from_peer<Named>(body_in(request))).hash != post->served.weights)
      return fail(Cause::missing, "it has other weights");
    if (leave.hosts) post->hosts->note(from);
    return write_card(post->card);
  }

  const ServeOptions& options_;
  SplitCampaign& place_;
  std::uint32_t blocks_;
  std::uint32_t capacity_;
  Time next_release_check_ = clock_now() + release_time;
  Time linked_at_ = clock_now();
  int wanted_elsewhere_ = 0;
  std::weak_ptr<BlockServer> last_server_;
  std::shared_ptr<const Post> post_;
  std::atomic<std::shared_ptr<const Post>> published_;  // the same, for handlers
};

}  // namespace

Result<> run_host(const ServeOptions& options, const std::stop_token& stop) {
  const auto place = TRY(SplitCampaign::open(options.link, AsideLinks::Role::host, options.node, stop));
  const auto capacity = std::min(TRY(capacity_within(place->split, options.memory_bytes)), options.most_blocks);
  return BlockHost(options, *place, capacity).run(stop);
}

}  // namespace potluck
