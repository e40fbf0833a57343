// What the hub's logic asks of its keeper, and what it hears back. Jobs run one at a time, in the order given.
#pragma once

#include <deque>
#include <map>
#include <variant>

#include "ledger/chain.h"
#include "ledger/details.h"
#include "protocol/status.h"
#include "update/profile.h"

namespace potluck {

// A contribution whose signature and lease hold.
struct Submission {
  Signed message;
  Contribution contribution;
  Profile profile;            // once the keeper has seen its payload
  std::uint64_t arrival = 0;  // among those that the hub has kept since it started
  bool scattered = false;     // aggregators have its payload, and gave its profile

  VolunteerKey volunteer() const { return {message.signer.bytes}; }
  const Unit& unit() const { return contribution.lease.unit; }
};

// Check its payload, and make it durable.
struct KeepJob {
  Submission submission;
  std::string name;
  std::string team;
  Bulk payload;
};

// The round has enough: have aggregators add up what is scattered, and forget what they have lost.
struct SumJob {
  RoundDetails details;
};

// The round has enough: store what a trusted volunteer needs to make its step.
struct BriefJob {
  RoundDetails details;
};

// The round has enough: step, and record the round.
struct CloseJob {
  RoundDetails details;          // all that the round has kept, as screening weighed it
  std::optional<MadeStep> made;  // unless that is sound, the keeper makes its own
};

// Store the weights and the stepper's state, then prune, sparing if possible what a download still needs.
struct CheckpointJob {
  std::optional<RoundIndex> pinned;
};

struct EvaluationJob {
  Evaluation evaluation;
};

struct EndJob {
  std::string reason;
};

struct TrustJob {
  TrustDetails details;
  std::vector<BlobHash> blobs;  // that an amendment among its orders needs; they are in the store
};

// Keep the weights until later releases displace them.
struct ReleaseJob {};

// Between two rounds. It prunes all that was made under the old recipe, and this keeper is then of no more use.
struct AmendJob {
  Signed order;
};

// Store the weights that a remedy would have given after `rounds`, for trusted machines to score.
struct DraftJob {
  Remedy remedy;
  RoundIndex rounds;
  bool first = false;  // earlier drafts can go
};

struct HealJob {
  HealDetails details;  // but for its state
  bool empties_round = false;
};

// Forget what the open round has kept, as it begins again.
struct EmptyJob {};

// Store these blobs, and record the tree's new root, unless the weights that it stands on have changed.
struct SwapJob {
  SwapDetails details;
  BlobHash weights;
  BlobHash root;
  std::vector<Bulk> blobs;
};

// See whether the disk takes writes again.
struct ProbeJob {};

using Job = std::variant<KeepJob, CloseJob, CheckpointJob, EvaluationJob, EndJob, TrustJob, DraftJob, HealJob, ProbeJob,
                         ReleaseJob, AmendJob, BriefJob, EmptyJob, SumJob, SwapJob>;

// An entry, with the details that audits, standing and heals go by.
struct Deed {
  Entry entry;
  std::variant<std::monostate, RoundDetails, TrustDetails, HealDetails> details;
};

// A job that failed has changed nothing but perhaps `oldest_round`, and may be given again.
struct JobOutcome {
  Result<> result;
  std::optional<Deed> deed;
  Profile profile;                         // from a KeepJob
  BlobHash draft;                          // from a DraftJob
  Brief brief;                             // from a BriefJob
  std::optional<std::string> passed_over;  // why a CloseJob did not take the step that was made for it
  std::optional<PeerSum> by_peers;         // from a SumJob; or else
  std::vector<std::uint32_t> lost;         // the slots that it has emptied
  RoundIndex oldest_round;
};

// What a hub's logic starts from.
struct Recovered {
  Chain chain;
  std::vector<Submission> open_round;
  std::vector<Submission> last_round;
  std::map<VolunteerKey, Contributor> contributors;
  std::optional<Evaluation> evaluation;  // the latest
  RoundIndex oldest_round;
  std::vector<Release> releases;  // that are kept
  std::vector<Deed> deeds;        // without the rounds and checkpoints that are pruned
};

}  // namespace potluck
