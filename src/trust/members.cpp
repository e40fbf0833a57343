#include "trust/members.h"

#include <ranges>

namespace potluck {
namespace {

constexpr std::ptrdiff_t listed_keys = 100;

bool concerns_key(Action action) {
  return action != Action::bind && action != Action::certify && action != Action::heal && action != Action::undo;
}

// One about the campaign itself, or the signer's own name.
bool is_command(Action action) { return action >= Action::pause; }

Result<> check_word(const Members& members, Action action, const VolunteerKey& signer, const VolunteerKey& key) {
  if (action == Action::unvouch && !members.web().has_vouched(signer, key)) {
    return fail(Cause::failed, "this key has not vouched for key {}", key.brief());
  }
  if (action != Action::vouch) return {};
  if (key == signer || members.is_banned(key)) {
    return fail(Cause::failed, "nobody can vouch for their own key, or for one that is banned");
  }
  if (members.web().count_vouches(signer) >= Web::most_vouches) {
    return fail(Cause::failed, "this key has given the limit of {} vouches", Web::most_vouches);
  }
  return {};
}

}  // namespace

void Members::set_owner(const OwnerKey& owner) {
  owner_ = {owner.bytes};
  reach_.reset();
}

bool Members::is_invited(const VolunteerKey& key) const {
  const auto guest = guests_.find(key);
  return guest != guests_.end() && !invitations_.at(guest->second).revoked;
}

void Members::list_in(TrustStatus& status) const {
  status.moderators.assign_range(std::views::take(moderators_, listed_keys));
  status.trusted.assign_range(std::views::take(trusted_, listed_keys));
  for (const auto& [id, invitation] : invitations_) {
    if (!invitation.revoked && !invitation.has_expired(date_) && invitation.uses_left > 0)
      status.invitations.push_back(id);
    if (std::ssize(status.invitations) == listed_keys) break;
  }
}

const Web::Depths& Members::reach() const {
  if (reach_ && date_ < reach_->until) return reach_->depths;
  Web::Depths start;
  for (const auto& guest : std::views::keys(guests_)) {
    if (is_invited(guest)) start[guest] = 1;
  }
  for (const auto* keys : {&moderators_, &trusted_}) {
    for (const auto& key : *keys) start[key] = 0;
  }
  start[owner_] = 0;
  return reach_.emplace(web_.reach(start, campaign_.manifest.trust.vouch_depth, date_)).depths;
}

std::optional<Refusal> Members::refusal_of(const VolunteerKey& key) const {
  if (const auto ban = bans_.find(key); ban != bans_.end()) {
    return Refusal::of(RefusalCode::banned,
                       format_text("key {} is banned: {}. The campaign's owner can lift that with `potluck unban`",
                                   key.brief(), ban->second.reason));
  }
  const auto& policy = campaign_.manifest.trust;
  if (policy.admission == Admission::open || moderates(key) || is_trusted(key) || is_invited(key)) return std::nullopt;
  if (policy.admission == Admission::vouched && reach().contains(key)) return std::nullopt;
  if (guests_.contains(key)) return Refusal::of(RefusalCode::not_admitted, "this key's invitation has been revoked");
  if (policy.admission == Admission::invite) {
    return Refusal::of(RefusalCode::not_admitted,
                       "this campaign is by invitation. Ask its owner for one, and join with --invite");
  }
  return Refusal::of(RefusalCode::not_admitted,
                     format_text("no vouch or OpenPGP certification that still holds leads from the owner to this key "
                                 "within a depth of {}. Ask a member to run `potluck vouch LINK {}`",
                                 policy.vouch_depth, key.hex()));
}

Result<> Members::check_moderation(const Order& order, const VolunteerKey& key) const {
  const auto refuse = [&](std::string_view why) { return fail(Cause::failed, "key {} {}", key.brief(), why); };
  const auto action = order.action;
  if (action == Action::ban && moderates(key)) return refuse("is the owner's or a moderator's");
  if (action == Action::unban && !is_banned(key)) return refuse("is not banned");
  if ((action == Action::ban || action == Action::trust || action == Action::appoint) && is_banned(key)) {
    return refuse("is banned already");
  }
  if (action == Action::distrust && !is_trusted(key)) return refuse("is not trusted");
  if (action == Action::dismiss && !moderators_.contains(key)) return refuse("is no moderator's");
  if (action == Action::invite && invitations_.contains(key)) return refuse("is an invitation already");
  if (action == Action::revoke && !invitations_.contains(key)) return refuse("is no invitation to this campaign");
  if (action == Action::heal && !order.heal) return fail(Cause::failed, "the order does not say what to heal");
  return {};
}

Result<> Members::check_acceptance(const Order& order, const VolunteerKey& token, const VolunteerKey& signer) const {
  const auto found = invitations_.find(token);
  if (found == invitations_.end() || !order.proof ||
      !signature_holds(token.bytes, invitation_input(campaign_.id, signer), *order.proof)) {
    return fail(Cause::failed, "that is no invitation to this campaign");
  }
  const auto& invitation = found->second;
  if (invitation.revoked) return fail(Cause::failed, "that invitation has been revoked");
  if (is_invited(signer)) return {};
  if (invitation.has_expired(date_)) return fail(Cause::failed, "that invitation has expired");
  if (invitation.uses_left == 0) return fail(Cause::failed, "that invitation is used up");
  return {};
}

Result<> Members::check_command(const Order& order, const VolunteerKey& signer) const {
  const auto action = order.action;
  if (action == Action::withdraw || action == Action::reveal) {
    if (has_withdrawn(signer) == (action == Action::reveal)) return {};
    return fail(Cause::failed, "this key's name is {}",
                action == Action::reveal ? "not withdrawn" : "withdrawn already");
  }
  if (signer != owner_)
    return fail(Cause::failed, "only the campaign's owner may do that, and key {} is not theirs", signer.brief());
  if (action == Action::pause && paused_) return fail(Cause::failed, "the campaign is paused already");
  if (action == Action::resume && !paused_) return fail(Cause::failed, "its owner has not paused the campaign");
  if (action == Action::amend && (!order.manifest || !order.revision))
    return fail(Cause::failed, "the order names no manifest");
  return {};
}

void Members::apply_command(const Order& order, const OrderRecord& record) {
  const auto action = order.action;
  if (action == Action::withdraw) withdrawn_.insert(author_of(record.order, order.grant));
  if (action == Action::reveal) withdrawn_.erase(author_of(record.order, order.grant));
  if (action == Action::pause || action == Action::resume || action == Action::end) paused_ = action == Action::pause;
  if (action == Action::end || action == Action::amend) ending_ = action == Action::end;
  if (action != Action::amend) return;
  amendment_ = record.order;
  revision_ = order.revision.value_or(0);
}

Result<> Members::check(const Order& order, const VolunteerKey& signer) const {
  const auto action = order.action;
  if (is_command(action)) return check_command(order, signer);
  if (concerns_key(action) && !order.key) return fail(Cause::failed, "the order names no key");
  const auto key = order.key.value_or(VolunteerKey());
  const bool speaks = action == Action::vouch || action == Action::unvouch;
  if (const auto refusal = refusal_of(signer); refusal && (speaks || is_banned(signer))) {
    return fail(Cause::failed, "{}", refusal->message);
  }
  if (action == Action::accept) return check_acceptance(order, key, signer);
  if (speaks || action == Action::bind || action == Action::certify) {
    if (campaign_.manifest.trust.admission != Admission::vouched) {
      return fail(Cause::failed, "this campaign's `admission` is not \"vouched\"");
    }
    return check_word(*this, action, signer, key);
  }
  const bool owners = action == Action::appoint || action == Action::dismiss;
  if (owners ? signer != owner_ : !moderates(signer)) {
    return fail(Cause::failed, "only the campaign's owner{} may do that, and key {} is not theirs",
                owners ? "" : " or a moderator", signer.brief());
  }
  return check_moderation(order, key);
}

std::set<VolunteerKey> Members::apply(const Order& order, const OrderRecord& record, RoundIndex round) {
  if (is_command(order.action)) {
    apply_command(order, record);
    return {};
  }
  reach_.reset();
  const auto signer = author_of(record.order, order.grant);
  const auto key = order.key.value_or(VolunteerKey());
  const auto expires = order.seconds ? record.date + *order.seconds : 0;
  switch (order.action) {
    case Action::ban:
      bans_[key] = {.key = key, .reason = order.reason.value_or("no reason was given"), .round = round};
      trusted_.erase(key);
      return web_.ban(key);
    case Action::unban:
      bans_.erase(key);
      web_.unban(key);
      break;
    case Action::trust:
    case Action::appoint:
      (order.action == Action::trust ? trusted_ : moderators_).insert(key);
      break;
    case Action::distrust:
    case Action::dismiss:
      (order.action == Action::distrust ? trusted_ : moderators_).erase(key);
      break;
    case Action::invite:
      invitations_[key] = {.uses_left = order.uses.value_or(1), .expires = expires};
      break;
    case Action::revoke:
      invitations_[key].revoked = true;
      break;
    case Action::accept:
      if (is_invited(signer)) break;
      --invitations_[key].uses_left;
      guests_[signer] = key;
      break;
    case Action::vouch:
      web_.vouch(signer, key, expires);
      break;
    case Action::unvouch:
      web_.unvouch(signer, key);
      break;
    default:
      if (record.fingerprint) web_.bind(signer, *record.fingerprint);
  }
  return {};
}

bool Members::update(const PgpKey& key) {
  reach_.reset();
  return web_.update(key);
}

}  // namespace potluck
