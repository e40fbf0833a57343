// A campaign at its hub, over HTTP. Nothing that comes back is trusted until it is checked.
#pragma once

#include "client/link.h"
#include "ledger/chain.h"
#include "net/http_client.h"
#include "protocol/sealed.h"
#include "protocol/status.h"

namespace potluck {

// For one thread at a time. What is worth another try fails with Cause::unreachable.
class Remote : public BlobSource {
 public:
  Remote(Link link, std::stop_token stop) : link_(std::move(link)), client_(link_.proxy), stop_(std::move(stop)) {}

  // Checked against the link: as it began, as its owner has amended it, and as it was at any revision.
  Result<Campaign> founding();
  Result<Campaign> campaign();
  Result<Campaign> revised(const Campaign& founding, std::uint64_t number);

  // Checked once `campaign` has been called.
  Result<Holders> holders();

  const Link& link() const { return link_; }
  const CampaignId& campaign_id() const { return link_.campaign; }
  Result<Status> status();
  Result<CreditTable> credit(std::optional<VolunteerKey> key = {});  // without a key, everyone's
  Result<Bytes> ledger_page(EntryIndex from);
  Result<std::string> details(EntryIndex index);

  // Extends the chain to the ledger's end. `visit` sees each entry once it is checked, with the chain before it.
  Result<> follow(Chain& chain, const std::function<Result<>(const Chain& before, const Entry&)>& visit);

  // Yields the reply's envelope, which may hold a refusal.
  Result<Bytes> post(std::string_view route, ByteView body, Duration deadline = {});

  // The same for a whole contribution, whose payload goes to the hub's bucket.
  Result<Bytes> post_by_bucket(ByteView body);
  // Or to aggregators.
  Result<Bytes> post_by_peers(PeerLinks& peers, ByteView body);
  // For a trusted volunteer's step. The link is sealed.
  Result<BlobHash> deposit(ByteView bytes);

  // As for a Bulk: where `open` puts a blob that may be large.
  void use_scratch(std::filesystem::path scratch) { scratch_ = std::move(scratch); }

  // A part of a blob that anyone may have, unchecked, from the hub itself. A `size` of 0 is for all of a blob of up to
  // `max_bytes`, which may come from a mirror too.
  Result<Bytes> read_piece(const BlobHash& hash, std::uint64_t offset, std::uint64_t size, std::uint64_t max_bytes);
  // Whatever the hub answers, never sealed.
  Result<HttpReply> get_plain(std::string_view route, std::uint64_t max_bytes) {
    return send_plain(route, {.max_bytes = max_bytes});
  }

  // Completes a blob of which `bytes` is the start. `watch` sees bytes as they come, with their place in the whole.
  Result<Bytes> resume(const BlobHash& hash, Bytes bytes, std::uint64_t max_bytes,
                       const std::function<void(std::uint64_t, ByteView)>& watch);

 protected:
  // Resumes a download that is cut off, for as long as each try gets further.
  Result<Bytes> read(const BlobHash& hash, std::uint64_t max_bytes) override;

  Result<Bulk> map(const BlobHash& hash, std::uint64_t max_bytes) override;

 private:
  // remote_blobs.cpp
  static constexpr long goes_on = 100;  // in place of a status
  struct Download {
    const BlobHash& hash;
    std::uint64_t max_bytes;
    GrowingBulk& bytes;
    std::function<void(std::uint64_t, ByteView)> watch;
  };
  HttpCall call_for(const Download& download);
  Result<> complete(const Download& download);
  Result<> take_from_peers(const Download& download);
  Result<> take_from_servers(const Download& download);
  Result<> persist(const Download& download);
  Result<> take_from_hub(const Download& download);
  Result<> take_detour(const Download& download, const std::string& name);
  std::vector<std::string> detours();

  Result<HttpReply> send(std::string_view route, const HttpCall& call);
  Result<HttpReply> send_plain(std::string_view route, HttpCall call);
  Result<HttpReply> send_sealed(std::string_view route, const HttpCall& call, const SecretKey& key);
  Result<std::vector<Entry>> terms();
  Result<Bytes> body_of(HttpReply reply, std::string_view what) const;
  Result<Bytes> fetch(std::string_view route, std::uint64_t max_bytes, std::string_view what);

  Link link_;
  HttpClient client_;
  std::stop_token stop_;
  std::filesystem::path scratch_;
  std::optional<Holders> holders_;
  std::vector<Signed> amendments_;  // as `campaign` last found them
  std::uint64_t downloaded_bytes_ = 0;
  Duration unreported_{0};  // time spent on downloads since the last word of them
};

}  // namespace potluck
