// The rules by which one ledger entry follows another. It keeps only the chain's head, so its size is constant.
#pragma once

#include "protocol/status.h"
#include "protocol/unit.h"

namespace potluck {

class Chain {
 public:
  explicit Chain(const Campaign& campaign);

  // Fails with Cause::damaged for an entry that is forged or out of place, and with Cause::failed for one that is truly
  // signed and yet breaks the rules. Either way the chain stays as it was.
  Result<> extend(const Entry& entry);

  // For entries that this process has checked or made already.
  void extend_unchecked(const Entry& entry);

  // The next entry, with nothing changed yet and no signature.
  Entry draft(EntryKind kind, std::string_view details) const;

  std::uint64_t length() const { return length_; }
  const Entry& head() const { return head_; }
  RoundIndex round() const { return head_.round; }
  bool ended() const { return ended_; }
  Scope scope() const { return {campaign_, head_.term}; }

  // The entry that made the present weights, and the latest at which they were stored whole.
  EntryIndex base() const { return base_; }
  const Entry& checkpoint() const { return checkpoint_; }

  // Whether the open round may merge a unit from this base. Work that a heal overtakes still counts.
  bool fits_base(const Unit& unit) const {
    if (unit.base < amended_) return false;
    return unit.stale_in(round()) ? unit.base < round_base_ : unit.base >= round_base_ && unit.base <= base_;
  }

  const OwnerKey& owner() const { return owner_; }

  // How many amendments there have been, and the entry of the last.
  std::uint64_t revision() const { return revision_; }
  EntryIndex amended() const { return amended_; }

  // Whether it amends the campaign beyond what this chain was made with, which must then be fetched again.
  bool is_outdated_by(const Entry& entry) const {
    return entry.kind == EntryKind::amendment && entry.number() > known_.number;
  }

  // The latest of each. Its number is 0 if there is none.
  const Release& release() const { return release_; }
  const Entry& swap() const { return swap_; }

  // The root of the tree of experts, if one stands on the present weights.
  std::optional<BlobHash> tree() const {
    return swap_.number() > 0 && swap_.weights == head_.weights ? std::optional(swap_.step.hash) : std::nullopt;
  }

 private:
  std::optional<std::string_view> broken_rule(const Entry& entry) const;
  std::optional<std::string_view> broken_count(const Entry& entry) const;

  CampaignId campaign_;
  OwnerKey owner_;
  Goal goal_;
  Revision known_;
  std::uint64_t revision_ = 0;
  EntryIndex amended_;
  Release release_;
  Entry swap_;
  Entry head_;
  EntryHash head_hash_;
  Entry checkpoint_;
  EntryIndex base_;
  EntryIndex round_base_;  // before any heal
  std::uint64_t length_ = 0;
  bool ended_ = false;
};

}  // namespace potluck
