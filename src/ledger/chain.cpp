#include "ledger/chain.h"

namespace potluck {

Chain::Chain(const Campaign& campaign)
    : campaign_(campaign.id),
      owner_(campaign.manifest.owner),
      goal_(campaign.manifest.goal),
      known_(campaign.revision),
      head_{.hub = campaign.manifest.hub},
      head_hash_{campaign.id.bytes} {}

Entry Chain::draft(EntryKind kind, std::string_view details) const {
  return {.kind = kind,
          .term = kind == EntryKind::term && length_ > 0 ? head_.term.next() : head_.term,
          .index = {length_},
          .round = kind == EntryKind::round ? head_.round.next() : head_.round,
          .tokens = head_.tokens,
          .previous = head_hash_,
          .hub = head_.hub,
          .weights = head_.weights,
          .details = hash_of(bytes_of(details))};
}

std::optional<std::string_view> Chain::broken_rule(const Entry& entry) const {
  const auto expected = draft(entry.kind, {});
  if (entry.previous != expected.previous) return "it rewrites history: it does not follow the entry before it";
  if (entry.term != expected.term) return "it is in the wrong term";
  if (entry.round.value > goal_.most_rounds() ||
      (entry.kind == EntryKind::round && goal_.reached(round(), head_.tokens))) {
    return "it is past the campaign's goal";
  }
  if (entry.kind == EntryKind::term) return std::nullopt;
  if (length_ == 0) return "a ledger starts with the owner's entry";
  if (entry.hub != expected.hub) return "only the owner may replace the hub's key";
  if (entry.round != expected.round) return "it has the wrong round";
  if (entry.kind == EntryKind::round) {
    if (ended_) return "it is a round after the end";
    if (entry.tokens < expected.tokens) return "it takes tokens away";
  } else if ((entry.weights != expected.weights && entry.kind != EntryKind::heal) || entry.tokens != expected.tokens) {
    return "it changes the weights without a step";
  }
  return broken_count(entry);
}

std::optional<std::string_view> Chain::broken_count(const Entry& entry) const {
  if (entry.kind == EntryKind::release && entry.number() != release_.number + 1) return "it miscounts the releases";
  if (entry.kind == EntryKind::swap && entry.number() != swap_.number() + 1) return "it miscounts the swaps";
  if (entry.kind != EntryKind::amendment) return std::nullopt;
  if (entry.number() != revision_ + 1) return "it miscounts the amendments";
  if (is_outdated_by(entry)) return "the owner has just amended the campaign. Run this again";
  if (entry.number() == known_.number && (entry.step.hash != known_.order || entry.term != known_.term)) {
    return "it is not the amendment that the owner signed";
  }
  return std::nullopt;
}

Result<> Chain::extend(const Entry& entry) {
  const auto& signer = entry.kind == EntryKind::term ? owner_.bytes : head_.hub.bytes;
  const auto input = signing_input(Purpose::entry, {campaign_, entry.term}, entry.signed_part());
  if (!signature_holds(signer, input, entry.signature)) {
    return fail(Cause::damaged, "ledger entry {} is not signed by this campaign's {}", length_,
                entry.kind == EntryKind::term ? "owner" : "hub");
  }
  if (entry.format != Entry::current_format) {
    return fail(Cause::failed, "ledger entry {} is in format {}. Install a newer Potluck.", length_, entry.format);
  }
  if (entry.index.value != length_) {
    return fail(Cause::damaged, "ledger entry {} came in place of entry {}", entry.index.value, length_);
  }
  if (const auto rule = broken_rule(entry))
    return fail(Cause::failed, "ledger entry {} is refused: {}", length_, *rule);
  extend_unchecked(entry);
  return {};
}

void Chain::extend_unchecked(const Entry& entry) {
  head_ = entry;
  head_hash_ = entry.hash();
  ++length_;
  if (entry.has_checkpoint()) checkpoint_ = entry;
  if (entry.kind == EntryKind::term || entry.kind == EntryKind::round) round_base_ = entry.index;
  if (entry.sets_weights() || entry.kind == EntryKind::round) base_ = entry.index;
  if (entry.kind == EntryKind::release) release_ = Release::of(entry);
  if (entry.kind == EntryKind::swap) swap_ = entry;
  if (entry.kind == EntryKind::amendment) {
    revision_ = entry.number();
    amended_ = round_base_ = entry.index;
    ended_ = false;
  }
  owner_ = entry.new_owner().value_or(owner_);
  if (entry.kind == EntryKind::term || entry.kind == EntryKind::end) ended_ = entry.kind == EntryKind::end;
}

}  // namespace potluck
