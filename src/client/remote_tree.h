// A campaign's tree of experts at its hub: following its swaps, fetching what a text needs, and making offers.
#pragma once

#include "client/cache.h"
#include "tree/offer.h"

namespace potluck {

// For one thread at a time. What it fetches stays in the campaign's cache.
class RemoteTree final : public BlobSource {
 public:
  static Result<std::unique_ptr<RemoteTree>> open(const Link& link, const std::stop_token& stop);
  RemoteTree(Remote remote, Campaign campaign, std::unique_ptr<Cache> cache)
      : remote_(std::move(remote)), campaign_(std::move(campaign)), chain_(campaign_), cache_(std::move(cache)) {}

  // Follows the ledger to its end.
  Result<> refresh();
  const Campaign& campaign() const { return campaign_; }
  const Chain& chain() const { return chain_; }
  // As it stood then. Fails if the present weights have none.
  Result<NicheTree> tree();

  // Returns once the hub has judged it. A refusal is news too.
  Result<OfferNews> send(TreeOffer offer, const SecretKey& key, const std::stop_token& stop);

 protected:
  Result<Bytes> read(const BlobHash& hash, std::uint64_t max_bytes) override;
  void handle_damaged(const BlobHash& hash) override { cache_->forget_blob(hash); }

 private:
  Remote remote_;
  Campaign campaign_;
  Chain chain_;
  std::unique_ptr<Cache> cache_;
};

// The base, with the expert that each text is routed to.
class RoutedModel {
 public:
  static Result<std::unique_ptr<RoutedModel>> open(const Link& link, const EngineOptions& options,
                                                   const std::stop_token& stop);
  RoutedModel(std::unique_ptr<RemoteTree> remote, TreeModel model)
      : remote_(std::move(remote)), weights_(remote_->chain().head().weights), model_(std::move(model)) {}

  // Routes the text through the newest tree, wears that niche's expert, and yields the route.
  Result<std::vector<Niche>> meet(std::string_view text);
  TreeModel& model() { return model_; }
  const Campaign& campaign() const { return remote_->campaign(); }

 private:
  std::unique_ptr<RemoteTree> remote_;
  BlobHash weights_;
  TreeModel model_;
  std::optional<BlobHash> worn_;
};

}  // namespace potluck
