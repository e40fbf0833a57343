// A ledger entry's header. It has one size, and lies in memory as it does on the wire.
#pragma once

#include "codec/payload.h"
#include "protocol/signed.h"

namespace potluck {

// A reader follows the chain through kinds that it does not know, provided that they leave the weights alone.
enum class EntryKind : std::uint32_t {
  term = 1,
  round = 2,
  checkpoint = 3,
  evaluation = 4,
  end = 5,
  trust = 6,
  heal = 7,
  amendment = 8,
  release = 9,
  swap = 10
};

// Each field tells how things stand after the entry.
struct Entry {
  static constexpr std::uint32_t current_format = 1;

  std::uint32_t format = current_format;
  EntryKind kind = EntryKind::term;
  TermIndex term;
  EntryIndex index;
  RoundIndex round;
  std::uint64_t tokens = 0;
  EntryHash previous;  // in the first entry, the campaign's id
  HubKey hub;
  BlobHash weights;
  PayloadRef step;  // of a round; other kinds have zeros, or what the functions below read
  BlobHash details;
  Signature signature;  // the owner's on a term, else the hub's

  bool operator==(const Entry&) const = default;

  ByteView bytes() const { return bytes_of(std::span(this, 1)); }
  ByteView signed_part() const { return bytes().first(sizeof(Entry) - sizeof(Signature)); }
  EntryHash hash() const { return hash_of<EntryHash>(signed_part()); }

  // Whether the hub stores the weights whole at this entry.
  bool has_checkpoint() const { return sets_weights() || kind == EntryKind::checkpoint; }

  // Whether the steps before it are no way to its weights. After an amendment they may have another codec.
  bool sets_weights() const {
    return kind == EntryKind::term || kind == EntryKind::heal || kind == EntryKind::amendment;
  }

  // Of an amendment, a release or a swap, from 1. In place of the step's hash, an amendment has its order's, and a swap
  // that of the tree's root.
  std::uint64_t number() const { return step.bytes; }

  // A term has no step, so a new owner's key takes the place of its hash.
  std::optional<OwnerKey> new_owner() const {
    return kind == EntryKind::term && step.hash != BlobHash() ? std::optional(OwnerKey{step.hash.bytes}) : std::nullopt;
  }

  void sign(const SecretKey& key, const CampaignId& campaign) {
    signature = key.sign(signing_input(Purpose::entry, {campaign, term}, signed_part()));
  }

  // In JSON, an entry is its bytes in hexadecimal.
  std::string hex() const { return to_hex(bytes()); }
  static std::optional<Entry> parse(std::string_view hex) {
    const auto raw = hex.size() == 2 * sizeof(Entry) ? from_hex(hex) : std::nullopt;
    return raw.transform([](const Bytes& all) { return ByteReader(all).read<Entry>(); });
  }
};

static_assert(sizeof(Entry) == 304 && std::has_unique_object_representations_v<Entry>);

// Leaves out a last entry that is cut short.
inline std::vector<Entry> read_entries(ByteView bytes) {
  std::vector<Entry> entries(bytes.size() / sizeof(Entry));
  ByteReader reader(bytes);
  for (auto& entry : entries) entry = reader.read<Entry>();
  return entries;
}

}  // namespace potluck
