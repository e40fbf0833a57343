// Who may take part and who may give orders, as the ledger's orders have left it.
#pragma once

#include "protocol/order.h"
#include "trust/web.h"

namespace potluck {

class Members {
 public:
  // The campaign must outlive it.
  explicit Members(const Campaign& campaign) : campaign_(campaign), owner_{campaign.manifest.owner.bytes} {}

  // In seconds since 1970. Only expiry goes by it.
  void set_date(std::uint64_t date) { date_ = date; }
  std::uint64_t date() const { return date_; }
  void set_owner(const OwnerKey& owner);

  // Fails with the reason if the signer may not give this order now.
  Result<> check(const Order& order, const VolunteerKey& signer) const;

  // Yields the keys that lose their standing by it.
  std::set<VolunteerKey> apply(const Order& order, const OrderRecord& record, RoundIndex round);

  // Whether that changed anything.
  bool update(const PgpKey& key);

  // Why the key may not take part, if it may not.
  std::optional<Refusal> refusal_of(const VolunteerKey& key) const;

  bool is_banned(const VolunteerKey& key) const { return bans_.contains(key); }
  bool is_trusted(const VolunteerKey& key) const { return trusted_.contains(key); }
  bool is_invited(const VolunteerKey& key) const;
  bool moderates(const VolunteerKey& key) const { return key == owner_ || moderators_.contains(key); }
  const std::map<VolunteerKey, Ban>& bans() const { return bans_; }
  const Web& web() const { return web_; }

  bool has_withdrawn(const VolunteerKey& key) const { return withdrawn_.contains(key); }

  // What the owner wants of the campaign. An amendment takes up one that they had ended.
  bool wants_pause() const { return paused_; }
  bool wants_end() const { return ending_; }

  // Their order for this revision, if they gave it in this term.
  const Signed* amendment(std::uint64_t revision, TermIndex term) const {
    return amendment_ && revision_ == revision && amendment_->term == term ? &*amendment_ : nullptr;
  }

  // Its lists of moderators, trusted keys and invitations.
  void list_in(TrustStatus& status) const;

 private:
  struct Invitation {
    std::uint64_t uses_left = 0;
    std::uint64_t expires = 0;
    bool revoked = false;

    bool has_expired(std::uint64_t date) const { return expires != 0 && expires <= date; }
  };

  Result<> check_moderation(const Order& order, const VolunteerKey& key) const;
  Result<> check_acceptance(const Order& order, const VolunteerKey& token, const VolunteerKey& signer) const;
  Result<> check_command(const Order& order, const VolunteerKey& signer) const;
  void apply_command(const Order& order, const OrderRecord& record);
  const Web::Depths& reach() const;

  const Campaign& campaign_;
  VolunteerKey owner_;
  std::uint64_t date_ = 0;
  std::set<VolunteerKey> moderators_;
  std::set<VolunteerKey> trusted_;
  std::map<VolunteerKey, Ban> bans_;
  std::map<VolunteerKey, Invitation> invitations_;
  std::map<VolunteerKey, VolunteerKey> guests_;  // each with its invitation
  std::set<VolunteerKey> withdrawn_;
  bool paused_ = false;
  bool ending_ = false;
  std::optional<Signed> amendment_;
  std::uint64_t revision_ = 0;
  Web web_;
  mutable std::optional<Web::Reach> reach_;  // until an order or an expiry
};

}  // namespace potluck
