// Does a hub's jobs: it is the one writer of a campaign's ledger and blobs, and holds its stepper.
// Blobs are written before the transaction that names them, so a crash leaves only files that nothing refers to.
#pragma once

#include "ledger/ledger_db.h"
#include "ledger/replay.h"
#include "store/blob_store.h"
#include "update/exact_sum.h"
#include "update/stepper.h"

namespace potluck {

// Writes the initial weights and the owner's entry into a new ledger. The public data is in `blobs` already.
Result<> start_ledger(const Campaign& campaign, std::span<const float> weights, const SecretKey& owner,
                      LedgerDb& ledger, BlobStore& blobs);

// The same for weights that are in `blobs` already, as these `pieces`, and terms that were signed elsewhere.
Result<> start_ledger(const Campaign& campaign, std::span<const BlobHash> pieces, std::span<const Entry> terms,
                      LedgerDb& ledger);

// The entry with which `chain` begins, or hands the campaign to `new_owner` before its first round. It is not signed.
Entry founding_entry(const Chain& chain, const BlobHash& weights, std::optional<OwnerKey> new_owner = {});

// A scattered contribution, as the round's merge weighs it.
struct Addend {
  const Submission* submission = nullptr;
  float scale = 1;
  std::vector<float> factors;
};

// Has aggregators add them up. Yields the slots of those that are lost, and if there are none, the sum is whole.
using SumByPeers = std::function<Result<std::vector<std::uint32_t>>(std::span<const Addend>, ExactSumWriter&)>;

class Keeper {
 public:
  // All but the stepper must outlive it. `deposits` has what a trusted volunteer has made of a round.
  Keeper(Stepper stepper, const SecretKey& key, LedgerDb& ledger, BlobStore& blobs, BlobStore* deposits = nullptr);

  // Call it once, before any job. It loads the last checkpoint that is whole, does the rounds since again, and mends
  // the steps and checkpoints that it passes.
  Result<Recovered> recover();

  // Before any SumJob.
  void sum_with(SumByPeers sum) { sum_by_peers_ = std::move(sum); }

  JobOutcome run(const Job& job);

  // Starts a term, with the owner's signature, in which the hub or the owner has another key. The open round's results
  // were leased in the old term, and are done again. This keeper is of no more use.
  Result<> start_term(const SecretKey& owner, const HubKey& hub, std::optional<OwnerKey> new_owner);

  // The weights of the ledger's head, unless a CloseJob has failed and is yet to be given again.
  Result<std::span<const float>> weights();

 private:
  using Written = Result<JobOutcome>;

  struct Unrecorded {
    Step step;
    RoundDetails details;
    std::optional<std::string> passed_over;
  };

  Written perform(const CheckpointJob& job);
  Written perform(const EvaluationJob& job);
  Written perform(const EndJob& job);
  Written perform(const TrustJob& job);
  Written perform(const ProbeJob& job);
  Written perform(const ReleaseJob& job);
  Written perform(const AmendJob& job);
  Written perform(const SwapJob& job);

  // Signs and appends the entry, in one transaction with `also`.
  Written record(Deed deed, std::string_view details, const std::function<Result<>()>& also = {});
  // Both as `save_array` yields them.
  struct Saved {
    std::vector<BlobHash> weights;
    std::vector<BlobHash> state;
  };
  Result<Saved> save_stepper();
  Result<> list_checkpoint(const Saved& saved);
  Result<> prune(RoundIndex oldest);
  Result<> drop_blobs(BlobKind kind);
  Result<> list_blobs(const std::vector<BlobHash>& hashes, BlobKind kind);
  Result<> remove_pending();
  RoundIndex oldest_to_keep(std::optional<RoundIndex> pinned) const;

  // keeper_rounds.cpp
  Written perform(const KeepJob& job);
  Written perform(const SumJob& job);
  Written perform(const BriefJob& job);
  Written perform(const CloseJob& job);
  Written perform(const EmptyJob& job);
  Result<Step> make_step(const RoundDetails& details);
  Result<Step> take_step(const MadeStep& made);
  Result<Unrecorded> step_for(const CloseJob& job);

  // keeper_heal.cpp
  Written perform(const DraftJob& job);
  Written perform(const HealJob& job);
  Result<> rebuild(const Remedy& remedy, RoundIndex rounds);

  // keeper_recovery.cpp
  Result<> recover_chain(Recovered& found);
  // Each gives the stepper that much of the ledger's head, unless it has it.
  Result<> restore_weights();
  Result<> restore_state();
  Result<> follow_steps(const Entry& checkpoint);
  Result<> replay_from(const Entry& checkpoint);
  Result<> recover_heal(const Entry& entry);
  Result<> recover_open_round(Recovered& found);

  const Campaign& campaign_;
  const SecretKey& key_;
  LedgerDb& ledger_;
  BlobStore& blobs_;
  BlobStore* deposits_;
  SumByPeers sum_by_peers_;
  Chain chain_;
  Stepper stepper_;
  // Of the ledger's head. Drafts are made in the stepper, as a second would double the disk that it takes.
  enum class Held { nothing, weights, all } held_ = Held::nothing;
  std::map<std::uint32_t, Submission> open_round_;
  MergedUnits merged_;
  std::optional<Unrecorded> unrecorded_;  // the stepper cannot step twice, so a step waits here for the disk
  std::deque<RoundIndex> checkpoints_;    // without heals, so that many of those do not shorten a heal's reach
  std::deque<Entry> stored_;              // every entry whose checkpoint is kept
};

}  // namespace potluck
