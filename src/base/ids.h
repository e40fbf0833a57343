// Hashes, keys and indexes as distinct types, so that one cannot stand in for another.
#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <cstdint>

#include "base/bytes.h"

namespace potluck {

template <class Tag, std::size_t Size>
struct FixedBytes {
  std::array<std::uint8_t, Size> bytes{};

  static std::optional<FixedBytes> parse(std::string_view hex) {
    if (hex.size() != 2 * Size) return std::nullopt;
    return from_hex(hex).transform([](const Bytes& raw) { return ByteReader(raw).read<FixedBytes>(); });
  }

  std::string hex() const { return to_hex(bytes); }
  std::string brief() const { return hex().substr(0, 12); }
  auto operator<=>(const FixedBytes&) const = default;
};

template <class Tag>
struct Index {
  std::uint64_t value = 0;

  Index next() const { return {value + 1}; }
  auto operator<=>(const Index&) const = default;
};

using BlobHash = FixedBytes<struct BlobHashTag, 32>;
using CampaignId = FixedBytes<struct CampaignIdTag, 32>;
using EntryHash = FixedBytes<struct EntryHashTag, 32>;
using MerkleRoot = FixedBytes<struct MerkleRootTag, 32>;

using OwnerKey = FixedBytes<struct OwnerKeyTag, 32>;
using HubKey = FixedBytes<struct HubKeyTag, 32>;
using VolunteerKey = FixedBytes<struct VolunteerKeyTag, 32>;
using Signature = FixedBytes<struct SignatureTag, 64>;

// Round r starts from the weights that r steps have made.
using RoundIndex = Index<struct RoundIndexTag>;
using EntryIndex = Index<struct EntryIndexTag>;
using TermIndex = Index<struct TermIndexTag>;

}  // namespace potluck
