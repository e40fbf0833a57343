// What an entry's header commits to by hash.
#pragma once

#include "protocol/evaluation.h"
#include "protocol/gathering.h"
#include "protocol/trust_status.h"

namespace potluck {

struct MergedContribution {
  Signed contribution;
  double scale = 1;                  // its weight in the mean, so that a replay needs no judgement
  std::optional<double> clip;        // no tensor counts for more than this many times its usual norm
  std::optional<std::string> audit;  // why it is to be audited, if it is

  void fields(auto& field) {
    field("contribution", contribution);
    field("scale", scale, Range{0, 1});
    field("clip", clip, Range{0, 1e30});
    field("audit", audit, Range{0, 100});
  }
};

// What screening takes an honest contribution to be like.
struct Usual {
  double reach = 1;           // how far a unit of the usual size moves, in any measure
  std::vector<double> norms;  // as in a Profile; 0 for a tensor that nobody has moved

  void fields(auto& field) {
    field("reach", reach, Range{1e-30, 1e30});
    field("norms", norms);
  }
};

// What aggregators made of the contributions that went to them, and not to the hub.
struct PeerSum {
  BlobHash blob;  // an ExactSum of them, as their scales and clips have it
  std::vector<std::uint32_t> slots;

  void fields(auto& field) {
    field("blob", blob);
    field("slots", slots, Range{1, limits::units_per_round});
  }
};

struct RoundDetails {
  std::vector<MergedContribution> merged;  // by slot
  Usual usual;
  std::optional<std::vector<Mask>> unmasking;  // of a secure sum: what cancels the masks that remain in it
  std::optional<std::uint64_t> attempts;       // under differential privacy: the most that any member has released
  std::optional<PeerSum> by_peers;

  void fields(auto& field) {
    field("merged", merged, Range{1, limits::units_per_round});
    field("usual", usual);
    field("unmasking", unmasking, Range{1, PrivacyPolicy::most_members * PrivacyPolicy::most_members});
    field("attempts", attempts);
    field("by_peers", by_peers);
  }
};

// A contribution in the ledger, by the round that merged it, from 0.
struct MergedId {
  RoundIndex round;
  std::uint32_t slot = 0;

  auto operator<=>(const MergedId&) const = default;
};

// For a term too.
struct CheckpointDetails {
  std::optional<BlobHash> state;  // the stepper's; without it, zeros

  void fields(auto& field) { field("state", state); }
};

struct AmendmentDetails {
  BlobHash state;  // as in a checkpoint
  Signed order;
  std::string changes;  // for people

  void fields(auto& field) {
    field("state", state);
    field("order", order);
    field("changes", changes);
  }
};

struct EndDetails {
  std::string reason;

  void fields(auto& field) { field("reason", reason); }
};

enum class Verdict { passed, failed, lapsed };
constexpr auto names_of(Verdict) { return std::to_array<std::string_view>({"passed", "failed", "lapsed"}); }

struct AuditRecord {
  MergedId unit;
  VolunteerKey volunteer;
  std::uint64_t samples = 0;
  Verdict verdict = Verdict::lapsed;
  std::vector<VolunteerKey> auditors;  // the hub's key stands for its own engine
  std::uint32_t redone = 0;            // how many times
  std::optional<double> distance;
  std::optional<double> tolerance;  // 0 where the bits had to be equal
  std::optional<double> spread;     // of a trusted pair

  void fields(auto& field) {
    field("round", unit.round);
    field("slot", unit.slot);
    field("volunteer", volunteer);
    field("samples", samples);
    field("verdict", verdict);
    field("auditors", auditors);
    field("redone", redone);
    field("distance", distance);
    field("tolerance", tolerance);
    field("spread", spread);
  }
};

struct OrderRecord {
  Signed order;
  std::uint64_t date = 0;                  // in seconds since 1970, by the hub's clock
  std::optional<std::string> fingerprint;  // of the OpenPGP key whose signature a `bind` bears

  void fields(auto& field) {
    field("order", order);
    field("date", date);
    field("fingerprint", fingerprint);
  }
};

// An OpenPGP key as GnuPG judges it. Dates are as in an OrderRecord, with 0 for never.
struct PgpKey {
  struct Certification {
    std::string by;
    std::uint64_t expires = 0;

    void fields(auto& field) {
      field("by", by);
      field("expires", expires);
    }
    bool operator==(const Certification&) const = default;
  };

  std::string fingerprint;
  bool revoked = false;
  std::uint64_t expires = 0;
  std::vector<Certification> certifications;  // that hold, and are not revoked

  void fields(auto& field) {
    field("fingerprint", fingerprint);
    field("revoked", revoked);
    field("expires", expires);
    field("certifications", certifications);
  }
  bool operator==(const PgpKey&) const = default;
};

// Many share one entry, as every volunteer fetches every entry.
struct TrustDetails {
  std::vector<AuditRecord> audits;
  std::vector<OrderRecord> orders;  // a ban after a failed audit is the hub's own order
  std::vector<PgpKey> pgp_keys;     // those that have changed

  void fields(auto& field) {
    field("audits", audits);
    field("orders", orders);
    field("pgp_keys", pgp_keys);
  }
};

struct Removal {
  RoundIndex round;
  std::optional<std::uint32_t> slot;  // without one, the round makes no step at all
  double share = 1;

  void fields(auto& field) {
    field("round", round);
    field("slot", slot);
    field("share", share, Range{0, 1});
  }
};

// Weights that the rounds since a checkpoint give when some of their contributions are left out.
struct Remedy {
  EntryIndex from;
  std::vector<Removal> removals;  // of earlier heals too

  void fields(auto& field) {
    field("from", from);
    field("removals", removals);
  }
};

struct HealDetails {
  BlobHash state;  // as in a checkpoint
  Remedy remedy;
  HealReport report;
  std::vector<VolunteerKey> banned;  // whose work it sees to
  bool divergence = false;
  bool undoes = false;  // the latest heal that stands

  void fields(auto& field) {
    field("state", state);
    field("remedy", remedy);
    field("report", report);
    field("banned", banned);
    field("divergence", divergence);
    field("undoes", undoes);
  }
};

// A change to the tree of experts.
struct SwapDetails {
  std::string niche;  // its path; empty where the tree is planted
  VolunteerKey author;
  std::optional<BlobHash> expert;  // that sits there now
  std::optional<BlobHash> replaced;
  std::optional<BlobHash> held_out;  // the niche's
  std::optional<double> loss;        // on that, and the loss that it had to beat
  std::optional<double> beaten;
  std::optional<std::uint64_t> undoes;  // the number of a swap

  void fields(auto& field) {
    field("niche", niche);
    field("author", author);
    field("expert", expert);
    field("replaced", replaced);
    field("held_out", held_out);
    field("loss", loss);
    field("beaten", beaten);
    field("undoes", undoes);
  }
};

template <class Details>
std::string print_details(const Details& details);

// Both fail unless the text is what the entry commits to.
Result<> check_details(const Entry& entry, std::string_view text);
template <class Details>
Result<Details> parse_details(const Entry& entry, std::string_view text);

}  // namespace potluck
