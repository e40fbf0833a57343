// Signatures, each bound to a purpose, a campaign and a term, so that none is good anywhere else.
#pragma once

#include "base/fields.h"
#include "base/keys.h"

namespace potluck {

enum class Purpose {
  entry,
  lease,
  request,
  contribution,
  reply,
  order,
  invitation,
  grant,
  endorsement,
  advert,
  expert
};
constexpr auto names_of(Purpose) {
  return std::to_array<std::string_view>({"entry", "lease", "request", "contribution", "reply", "order", "invitation",
                                          "grant", "endorsement", "advert", "expert"});
}

struct Scope {
  CampaignId campaign;
  TermIndex term;
};

// The bytes that a key signs.
Bytes signing_input(Purpose purpose, const Scope& scope, ByteView content);

using SignerKey = FixedBytes<struct SignerKeyTag, 32>;

// A message's JSON, kept as the very text that was signed.
struct Signed {
  SignerKey signer;
  TermIndex term;
  Signature signature;
  std::string text;

  void fields(auto& field) {
    field("signer", signer);
    field("term", term);
    field("signature", signature);
    field("text", text);
  }

  static Signed make(const SecretKey& key, Purpose purpose, const Scope& scope, std::string text);
  bool holds(Purpose purpose, const CampaignId& campaign) const;

  // An envelope, as it goes in an HTTP body. `read` leaves what follows it in the reader.
  Bytes encode() const;
  static Result<Signed> read(ByteReader& reader, std::uint64_t max_text_bytes);
};

}  // namespace potluck
