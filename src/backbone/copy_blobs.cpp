// How a copy gets its blobs, and lets go of them.
#include "backbone/copy.h"

#include "weights/array_index.h"

namespace potluck {
namespace {

constexpr std::uint64_t slice_bytes = slice_values * sizeof(float);
constexpr std::uint64_t data_bytes = std::max(limits::shard_bytes, limits::tokenizer_bytes);
// So that peers bring many at once, and yet little lies on the disk twice.
constexpr std::size_t prefetched_blobs = 64;

// A blob that the disk has spoilt counts as lacking.
Result<> fetch_blobs(std::span<const BlobHash> hashes, std::uint64_t max_bytes, FolderBlobs& to, const Supply& supply) {
  for (std::size_t first = 0; first < hashes.size(); first += prefetched_blobs) {
    std::vector<BlobHash> lacking;
    for (const auto& hash : hashes.subspan(first, std::min(prefetched_blobs, hashes.size() - first))) {
      if (supply.stop.stop_requested()) return fail(Cause::cancelled, "cancelled");
      if (to.open(hash, max_bytes)) continue;
      if (supply.blobs == nullptr) return fail(Cause::missing, "the copy lacks blob {}", hash.brief());
      lacking.push_back(hash);
    }
    if (supply.prefetch && lacking.size() > 1) supply.prefetch(lacking, max_bytes);
    for (const auto& hash : lacking) TRY(to.put(TRY(supply.blobs->open(hash, max_bytes)).bytes()));
  }
  return {};
}

// Yields the hashes of its pieces and its index.
Result<std::vector<BlobHash>> fetch_array(const BlobHash& index, const Slices& slices, FolderBlobs& to,
                                          const Supply& supply) {
  TRY(fetch_blobs(std::span(&index, 1), (slices.size() + 1) * sizeof(BlobHash), to, supply));
  auto hashes = TRY(pieces_of_array(to, index, slices));
  TRY(fetch_blobs(hashes, slice_bytes, to, supply));
  hashes.push_back(index);
  return hashes;
}

}  // namespace

Result<> Copy::stock(Annals& annals, const Supply& supply) {
  // Data goes first, so a checkpoint that is whole is one that a hub could train from.
  auto outcome = stock_data(annals, supply).and_then([&] { return stock_checkpoints(annals, supply); }).and_then([&] {
    return stock_steps(annals, supply);
  });
  if (!outcome && outcome.error().cause != Cause::missing) return outcome;
  const auto succeeds = [&](Result<> part) {
    const bool done = part.has_value();
    if (outcome) outcome = std::move(part);
    return done;
  };
  succeeds(stock_held_out(annals, supply));
  std::erase_if(annals.lacking_releases,
                [&](const Release& release) { return succeeds(stock_release(annals, release, supply)); });
  return outcome;
}

Result<> Copy::list_blobs(std::span<const BlobHash> hashes, const BlobListing& listing) {
  return ledger_.transaction([&]() -> Result<> {
    for (const auto& hash : hashes) TRY(ledger_.list_blob(hash, listing));
    return {};
  });
}

Result<> Copy::stock_data(Annals& annals, const Supply& supply) {
  if (annals.has_data) return {};
  const auto hashes = annals.campaign().manifest.data.public_blobs();
  TRY(list_blobs(hashes, {}));
  TRY(fetch_blobs(hashes, data_bytes, blobs_, supply));
  annals.has_data = true;
  return {};
}

Result<> Copy::stock_held_out(Annals& annals, const Supply& supply) const {
  if (annals.has_held_out || (supply.blobs != nullptr && supply.held_out == nullptr)) return {};
  FolderBlobs restricted(path_ / "restricted");
  for (const auto& shard : annals.campaign().manifest.data.holdout)
    TRY(fetch_blobs(std::span(&shard.hash, 1), shard.bytes, restricted,
                    {.blobs = supply.held_out, .stop = supply.stop}));
  annals.has_held_out = true;
  return {};
}

Result<> Copy::stock_checkpoints(Annals& annals, const Supply& supply) {
  if (annals.checkpoints.empty()) return {};
  const auto newest = annals.checkpoints.back();
  if (!annals.whole.empty() && annals.whole.back().entry == newest.entry) return {};
  if (supply.blobs != nullptr) {
    // Or a backbone that is too slow ever to finish one would fill its disk with their starts.
    if (unfinished_ && unfinished_ != newest.entry) sweep();
    unfinished_ = newest.entry;
  }
  const auto& campaign = annals.campaign();
  std::vector<BlobHash> hashes;
  for (const auto& [entry, state] : annals.checkpoints) {
    if (state)
      hashes.append_range(TRY(fetch_array(*state, slices_of(Stepper::state_values(campaign)), blobs_, supply)));
    hashes.append_range(TRY(fetch_array(entry.weights, slices_of(campaign.graph), blobs_, supply)));
  }
  TRY(list_blobs(hashes, {BlobKind::checkpoint, newest.entry.round}));
  annals.whole.push_back(newest);
  if (annals.whole.size() > kept_checkpoints) annals.whole.pop_front();
  if (supply.blobs == nullptr) return {};
  unfinished_.reset();
  if (!swept_) sweep();
  return {};
}

Result<> Copy::stock_steps(Annals& annals, const Supply& supply) {
  const auto& campaign = annals.campaign();
  const auto max_bytes = PayloadFormat::download(campaign.graph, campaign.manifest.training, 1).max_bytes();
  for (auto& steps = annals.lacking_steps; !steps.empty(); steps.pop_front()) {
    const auto& entry = steps.front();
    TRY(fetch_blobs(std::span(&entry.step.hash, 1), max_bytes, blobs_, supply));
    TRY(ledger_.list_blob(entry.step.hash, {BlobKind::step, {entry.round.value - 1}}));
  }
  return {};
}

Result<> Copy::stock_release(const Annals& annals, const Release& release, const Supply& supply) {
  const auto& campaign = annals.campaign();
  const auto pieces = TRY(fetch_array(release.weights, slices_of(campaign.graph), blobs_, supply));
  TRY(list_blobs(pieces, {BlobKind::checkpoint, release.round}));
  return ledger_.transaction(
      [&] { return ledger_.add_release(release.number, pieces, campaign.manifest.releases.keep); });
}

Result<> Copy::prune(RoundIndex oldest) {
  if (TRY(ledger_.oldest_round()) == oldest) return {};
  return ledger_.transaction([&]() -> Result<> {
    // The files go first: `open` copes with a blob that is listed and gone.
    for (const auto dropped = TRY(ledger_.prune(oldest)); const auto& hash : dropped) blobs_.remove(hash);
    return {};
  });
}

void Copy::sweep() {
  blobs_.keep_only(
      [this](const BlobHash& hash) { return ledger_.find_blob(hash).value_or(BlobListing()).has_value(); });
  swept_ = true;
}

}  // namespace potluck
