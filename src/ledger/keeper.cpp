#include "ledger/keeper.h"

#include "protocol/order.h"
#include "spec/amendment.h"

#include <algorithm>
#include <ranges>

namespace potluck {

Entry founding_entry(const Chain& chain, const BlobHash& weights, std::optional<OwnerKey> new_owner) {
  auto entry = chain.draft(EntryKind::term, print_details(CheckpointDetails{}));
  entry.weights = weights;
  entry.step.hash = {new_owner.value_or(OwnerKey()).bytes};
  return entry;
}

Result<> start_ledger(const Campaign& campaign, std::span<const float> weights, const SecretKey& owner,
                      LedgerDb& ledger, BlobStore& blobs) {
  const auto pieces = TRY(save_array(blobs, slices_of(campaign.graph), weights));
  auto entry = founding_entry(Chain(campaign), pieces.back());
  entry.sign(owner, campaign.id);
  return start_ledger(campaign, pieces, std::span(&entry, 1), ledger);
}

Result<> start_ledger(const Campaign& campaign, std::span<const BlobHash> pieces, std::span<const Entry> terms,
                      LedgerDb& ledger) {
  return ledger.transaction([&]() -> Result<> {
    for (const auto& hash : campaign.manifest.data.public_blobs()) TRY(ledger.list_blob(hash, {}));
    for (const auto& hash : pieces) TRY(ledger.list_blob(hash, {BlobKind::checkpoint, RoundIndex()}));
    for (const auto& entry : terms) TRY(ledger.append(entry, print_details(CheckpointDetails{})));
    return {};
  });
}

Keeper::Keeper(Stepper stepper, const SecretKey& key, LedgerDb& ledger, BlobStore& blobs, BlobStore* deposits)
    : campaign_(stepper.campaign()),
      key_(key),
      ledger_(ledger),
      blobs_(blobs),
      deposits_(deposits),
      chain_(campaign_),
      stepper_(std::move(stepper)) {}

Result<std::span<const float>> Keeper::weights() {
  TRY(restore_weights());
  return std::as_const(stepper_).weights();
}

JobOutcome Keeper::run(const Job& job) {
  auto written = std::visit([this](const auto& each) { return perform(each); }, job);
  auto outcome = written ? *std::move(written) : JobOutcome{.result = std::unexpected(written.error())};
  outcome.oldest_round = checkpoints_.front();
  return outcome;
}

Result<> Keeper::list_blobs(const std::vector<BlobHash>& hashes, BlobKind kind) {
  for (const auto& hash : hashes) TRY(ledger_.list_blob(hash, {kind, chain_.round()}));
  return {};
}

Result<Keeper::Saved> Keeper::save_stepper() {
  auto weights = TRY(save_array(blobs_, stepper_.slices(), std::as_const(stepper_).weights()));
  auto state = TRY(save_array(blobs_, stepper_.state_slices(), stepper_.state()));
  return Saved{std::move(weights), std::move(state)};
}

Result<> Keeper::list_checkpoint(const Saved& saved) {
  TRY(list_blobs(saved.weights, BlobKind::checkpoint));
  return list_blobs(saved.state, BlobKind::checkpoint);
}

Result<> Keeper::drop_blobs(BlobKind kind) {
  const auto dropped = TRY(ledger_.drop_blobs(kind));
  for (const auto& hash : dropped) blobs_.remove(hash);
  return {};
}

Result<> Keeper::remove_pending() {
  for (const auto slot : std::views::keys(open_round_)) TRY(ledger_.remove_pending(slot));
  return {};
}

Result<> Keeper::start_term(const SecretKey& owner, const HubKey& hub, std::optional<OwnerKey> new_owner) {
  TRY(restore_state());
  const auto saved = TRY(save_stepper());
  const auto details = print_details(CheckpointDetails{.state = saved.state.back()});
  auto entry = chain_.draft(EntryKind::term, details);
  entry.hub = hub;
  entry.step.hash = {new_owner.value_or(OwnerKey()).bytes};
  entry.sign(owner, campaign_.id);
  TRY(chain_.extend(entry));
  return ledger_.transaction([&]() -> Result<> {
    TRY(list_checkpoint(saved));
    TRY(remove_pending());
    return ledger_.append(entry, details);
  });
}

Keeper::Written Keeper::record(Deed deed, std::string_view details, const std::function<Result<>()>& also) {
  auto& entry = deed.entry;
  entry.sign(key_, campaign_.id);
  TRY(ledger_.transaction([&]() -> Result<> {
    TRY(ledger_.append(entry, details));
    return also ? also() : Result<>();
  }));
  chain_.extend_unchecked(entry);
  if (entry.kind == EntryKind::amendment) stored_.clear();
  if (entry.has_checkpoint()) stored_.push_back(entry);
  return JobOutcome{.deed = std::move(deed)};
}

RoundIndex Keeper::oldest_to_keep(std::optional<RoundIndex> pinned) const {
  const std::size_t keep = campaign_.manifest.policy.keep_checkpoints;
  // One more is about to join these. A download may hold as many again, and no more, so the disk stays bounded.
  const auto last = [&](std::size_t count) { return checkpoints_.size() - std::min(checkpoints_.size(), count - 1); };
  auto first = last(keep);
  while (pinned && first > last(2 * keep) && checkpoints_[first] > *pinned) --first;
  return checkpoints_[first];
}

Result<> Keeper::prune(RoundIndex oldest) {
  std::vector<BlobHash> dropped;
  TRY(ledger_.transaction([&]() -> Result<> {
    dropped = TRY(ledger_.prune(oldest));
    return {};
  }));
  while (checkpoints_.front() < oldest) checkpoints_.pop_front();
  while (stored_.front().round < oldest) stored_.pop_front();
  for (const auto& hash : dropped) blobs_.remove(hash);
  return {};
}

// It prunes first, so that the disk need never hold one checkpoint more than is kept.
Keeper::Written Keeper::perform(const CheckpointJob& job) {
  INVARIANT(!unrecorded_, "a checkpoint of round {} after the weights moved on", chain_.round().value);
  TRY(restore_state());
  TRY(prune(oldest_to_keep(job.pinned)));
  const auto saved = TRY(save_stepper());
  const auto details = print_details(CheckpointDetails{.state = saved.state.back()});
  auto written =
      TRY(record({chain_.draft(EntryKind::checkpoint, details)}, details, [&] { return list_checkpoint(saved); }));
  checkpoints_.push_back(chain_.round());
  return written;
}

Keeper::Written Keeper::perform(const EvaluationJob& job) {
  const auto details = print_details(job.evaluation);
  return record({chain_.draft(EntryKind::evaluation, details)}, details);
}

Keeper::Written Keeper::perform(const EndJob& job) {
  const auto details = print_details(EndDetails{.reason = job.reason});
  return record({chain_.draft(EntryKind::end, details)}, details);
}

Keeper::Written Keeper::perform(const TrustJob& job) {
  const auto details = print_details(job.details);
  bool erased = false;
  auto written = TRY(record({chain_.draft(EntryKind::trust, details), job.details}, details, [&]() -> Result<> {
    for (const auto& hash : job.blobs) TRY(ledger_.list_blob(hash, {}));
    for (const auto& each : job.details.orders) {
      const auto order = TRY(parse_message<Order>(each.order.text));
      if (order.action != Action::withdraw) continue;
      TRY(ledger_.erase_name(author_of(each.order, order.grant)));
      erased = true;
    }
    return {};
  }));
  if (erased) ledger_.empty_log();
  return written;
}

Keeper::Written Keeper::perform(const ReleaseJob& /*job*/) {
  INVARIANT(!unrecorded_, "a release of round {} after the weights moved on", chain_.round().value);
  const auto pieces = TRY(save_array(blobs_, stepper_.slices(), TRY(weights())));
  constexpr std::string_view details = "{}";
  auto entry = chain_.draft(EntryKind::release, details);
  entry.step.bytes = chain_.release().number + 1;
  return record({entry}, details, [&]() -> Result<> {
    TRY(list_blobs(pieces, BlobKind::checkpoint));
    return ledger_.add_release(entry.number(), pieces, campaign_.manifest.releases.keep);
  });
}

Keeper::Written Keeper::perform(const AmendJob& job) {
  INVARIANT(!unrecorded_, "an amendment in round {} after the weights moved on", chain_.round().value);
  TRY(restore_state());
  const auto saved = TRY(save_stepper());
  const auto order = TRY(parse_message<Order>(job.order.text));
  const auto text = TRY(blobs_.get(order.manifest.value_or(BlobHash()), limits::manifest_bytes));
  const auto amended = TRY(amend(campaign_, std::string(text_of(text)), {}));
  const auto details = print_details(AmendmentDetails{
      .state = saved.state.back(), .order = job.order, .changes = say_changes(campaign_.manifest, amended.manifest)});
  auto entry = chain_.draft(EntryKind::amendment, details);
  entry.step = {.hash = hash_of(job.order.encode()), .bytes = chain_.revision() + 1};
  // The next recovery deletes the files.
  auto written = TRY(record({entry}, details, [&]() -> Result<> {
    TRY(list_checkpoint(saved));
    TRY(remove_pending());  // left over from a campaign that had ended
    return ledger_.prune(chain_.round()).transform([](const auto&) {});
  }));
  checkpoints_ = {chain_.round()};
  return written;
}

Keeper::Written Keeper::perform(const SwapJob& job) {
  if (job.weights != chain_.head().weights) return JobOutcome{};
  std::vector<BlobHash> hashes;
  hashes.reserve(job.blobs.size());
  for (const auto& blob : job.blobs) hashes.push_back(TRY(blobs_.put(blob.bytes())));
  const auto details = print_details(job.details);
  auto entry = chain_.draft(EntryKind::swap, details);
  entry.step = {.hash = job.root, .bytes = chain_.swap().number() + 1};
  return record({entry}, details, [&]() -> Result<> {
    for (const auto& hash : hashes) TRY(ledger_.list_blob(hash, {}));
    return {};
  });
}

Keeper::Written Keeper::perform(const ProbeJob& /*job*/) {
  // As large as a contribution, so that volunteers are not called back to a disk that cannot take one.
  const auto filler = TRY(Bulk::zeros(stepper_.uploads().max_bytes(), stepper_.scratch()));
  std::ranges::copy(std::string_view("probe"), filler.bytes().begin());
  const auto hash = TRY(blobs_.put(filler.bytes()));
  const auto committed = ledger_.probe();
  blobs_.remove(hash);
  TRY(committed);
  return JobOutcome{};
}

}  // namespace potluck
