// What a backbone's ledger says of a campaign, and how much of that it holds. It does no I/O, and is cheap to copy.
#pragma once

#include <deque>

#include "ledger/replay.h"
#include "server/campaign_folder.h"
#include "trust/members.h"

namespace potluck {

struct Checkpoint {
  Entry entry;
  std::optional<BlobHash> state;
};

struct Annals {
  // It takes entries up to the amendment after the folder's.
  explicit Annals(std::shared_ptr<const CampaignFolder> opened);

  // Checks the entry and its details. After a failure it is as it was.
  Result<> add(const Entry& entry, std::string_view details);
  // For a round whose details were checked when they first came.
  Result<> add_round(const Entry& entry);

  const Campaign& campaign() const { return folder->campaign; }

  std::shared_ptr<const CampaignFolder> folder;
  Chain chain;
  Members members;
  std::vector<Entry> terms;
  std::vector<Release> releases;  // that a hub keeps
  std::optional<Evaluation> evaluation;
  TrustStatus audits;  // only their counts

  // All of the latest round that has any, since the last amendment. `verify` starts from the first of those.
  std::vector<Checkpoint> checkpoints;

  // The rest is the copy's to keep.
  std::deque<Checkpoint> whole;  // each with those before it in its round
  std::deque<Entry> lacking_steps;
  std::vector<Release> lacking_releases;
  bool has_data = false;
  bool has_held_out = false;

 private:
  Result<> take_details(const Entry& entry, std::string_view details);
  Result<> take_trust(const Entry& entry, const TrustDetails& details);
  void take_header(const Entry& entry);

  std::optional<RoundChecker> rounds_;
};

// The term that follows `last` with a checkpoint's weights and state. It is not signed.
Entry draft_term(const Campaign& campaign, const Entry& last, const Checkpoint& checkpoint, const HubKey& hub);
std::string term_details(const Checkpoint& checkpoint);

}  // namespace potluck
