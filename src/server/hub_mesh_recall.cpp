// How a hub finds a scattered contribution in its ledger, and gets it from peers.
#include <ranges>

#include "server/hub_mesh.h"

namespace potluck {
namespace {

// After a start, peers take a while to greet the hub again. An audit that failed meanwhile would lapse for good.
constexpr Duration returning_time = std::chrono::seconds(45);
constexpr Duration recall_retry_time = std::chrono::seconds(1);

// The contributions of a round, or of the open one.
Result<std::vector<Signed>> contributions_in(LedgerDb& ledger, RoundIndex round) {
  // Entries are in the order of their rounds, and the first with a new count is the round's own.
  std::uint64_t low = 0;
  for (std::uint64_t span = 1ULL << 40; span > 0; span /= 2) {
    const auto probed = TRY(ledger.entries({low + span}, 1));
    if (!probed.empty() && probed.front().round <= round) low += span;
  }
  const auto found = TRY(ledger.entries({low + 1}, 1));
  if (found.empty()) return ledger.pending();
  const auto details = TRY(parse_details<RoundDetails>(found.front(), TRY(ledger.details(found.front().index))));
  return std::vector(std::from_range, std::views::transform(details.merged, &MergedContribution::contribution));
}

}  // namespace

Result<Bulk> HubMesh::recall(const BlobHash& hash) {
  std::optional<std::pair<Parcel, VolunteerKey>> signed_for;
  TRY(read_ledger([&](LedgerDb& ledger) -> Result<> {
    const auto listing = TRY(ledger.find_blob(hash)).value_or(BlobListing());
    if (listing.kind != BlobKind::scattered) return {};
    for (const auto all = TRY(contributions_in(ledger, listing.needed_until)); const auto& message : all) {
      const auto contribution = TRY(parse_message<Contribution>(message.text));
      if (contribution.payload.hash == hash)
        signed_for = {{contribution.payload, contribution.lease.unit.round}, {message.signer.bytes}};
    }
    return {};
  }));
  if (!signed_for || !is_serving()) return fail(Cause::missing, "there is no blob {}", hash.brief());
  for (;; sleep_for(recall_retry_time, closing())) {
    auto payload = collector_.recall(signed_for->first, signed_for->second, folder_->scratch_path(), closing());
    if (closing_.stop_requested()) return fail(Cause::cancelled, "cancelled");
    if (payload || clock_now() - serving_since_.load() > returning_time) return payload;
  }
}

void HubMesh::bring(const BlobHash& hash, std::function<void(Result<fs::path>)> done) {
  if (recalling_) recalling_->post([this, hash, done = std::move(done)] { done(folder_->blobs().bring(hash)); });
}

// At once, as the audit may wait long for its turn, and aggregators come and go.
void HubMesh::secure_audits(const RoundDetails& details) {
  const auto ignore = [](const Result<fs::path>&) {};
  for (const auto& merged : details.merged) {
    if (!merged.audit) continue;
    const auto contribution = parse_message<Contribution>(merged.contribution.text);
    if (!contribution) continue;
    bring(contribution->payload.hash, ignore);
    if (const auto after = contribution->lease.unit.after()) bring(*after, ignore);
  }
}

}  // namespace potluck
