#include "client/remote_tree.h"

#include "base/headed.h"
#include "base/log.h"
#include "base/threads.h"
#include "protocol/routes.h"

namespace potluck {
namespace {

constexpr std::uint64_t room_for_experts = 2'000'000'000;
constexpr Duration ask_time{200};
constexpr Duration retry_time = std::chrono::seconds(2);
constexpr Duration absence_time = std::chrono::minutes(5);

}  // namespace

Result<std::unique_ptr<RemoteTree>> RemoteTree::open(const Link& link, const std::stop_token& stop) {
  Remote remote(link, stop);
  auto campaign = TRY(remote.campaign());
  TRY(allows_tree(campaign.manifest));
  auto cache =
      TRY(Cache::open(TRY(find_home()), campaign.id, sizeof(float) * campaign.graph.size() + room_for_experts));
  auto self = std::make_unique<RemoteTree>(std::move(remote), std::move(campaign), std::move(cache));
  TRY(self->refresh());
  return self;
}

Result<> RemoteTree::refresh() {
  return remote_.follow(chain_, [](const Chain&, const Entry&) { return Result<>(); });
}

Result<NicheTree> RemoteTree::tree() {
  if (const auto root = chain_.tree()) return NicheTree(*this, *root);
  return fail(Cause::input, "the campaign {}. Its owner can plant one with `potluck expert plant`.",
              chain_.swap().number() == 0 ? "has no tree of experts" : "has moved on from the base of its tree");
}

Result<Bytes> RemoteTree::read(const BlobHash& hash, std::uint64_t max_bytes) {
  cache_->keep_as_data(std::span(&hash, 1));
  return cache_->fetch_blob(remote_, hash, max_bytes);
}

Result<OfferNews> RemoteTree::send(TreeOffer offer, const SecretKey& key, const std::stop_token& stop) {
  offer.nonce = unpredictable<BlobHash>();
  offer.weights = chain_.head().weights;
  const auto bytes = offer.encode();
  auto link = remote_.link();
  link.sealed = true;
  link.keys = {key};
  Remote sealed(link, stop);
  OfferPart part{hash_of(bytes), bytes.size()};
  for (std::optional<Time> absent_since; !stop.stop_requested();) {
    auto body = head_of(part);
    append(body, ByteView(bytes).subspan(part.offset).first(std::min(part.size - part.offset, OfferPart::most_bytes)));
    const auto answer = sealed.post(routes::offer, body);
    if (!answer) {
      if (answer.error().cause != Cause::unreachable || clock_now() > absent_since.value_or(clock_now()) + absence_time)
        return std::unexpected(answer.error());
      if (!absent_since) log_warning(answer.error().message + ". Trying again.");
      absent_since = absent_since.value_or(clock_now());
      sleep_for(retry_time, stop);
      continue;
    }
    absent_since.reset();
    ByteReader reader(*answer);
    auto news = TRY(read_head<OfferNews>(reader, "the hub's answer"));
    if (news.taken) return news;
    if (std::exchange(part.offset, std::min(news.received, part.size)) == part.offset) sleep_for(ask_time, stop);
  }
  return fail(Cause::cancelled, "cancelled");
}

Result<std::unique_ptr<RoutedModel>> RoutedModel::open(const Link& link, const EngineOptions& options,
                                                       const std::stop_token& stop) {
  auto remote = TRY(RemoteTree::open(link, stop));
  TRY(remote->tree());
  auto model = TRY(TreeModel::load(remote->campaign(), remote->chain().head().weights, *remote, options));
  TRY(model.engine().start(stop));
  return std::make_unique<RoutedModel>(std::move(remote), std::move(model));
}

Result<std::vector<Niche>> RoutedModel::meet(std::string_view text) {
  // What is in the cache still serves.
  if (const auto fresh = remote_->refresh(); !fresh && fresh.error().cause != Cause::unreachable)
    return std::unexpected(fresh.error());
  if (remote_->chain().head().weights != weights_) return fail(Cause::failed, "the base has changed. Run this again.");
  auto line = TRY(TRY(remote_->tree()).route(runs_in(text.substr(text.size() - std::min(text.size(), routed_bytes)))));
  const auto expert = line.back().expert;
  if (expert != worn_) TRY(model_.wear(expert ? TRY(remote_->get(*expert, TreeExpert::most_bytes)) : Bytes()));
  worn_ = expert;
  return line;
}

}  // namespace potluck
