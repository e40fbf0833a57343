// The part of a hub's logic that decides whose work counts. Like the rest, it does no I/O.
// What it decides takes effect at once and is recorded soon after, and the ledger alone restores it.
#pragma once

#include "base/log.h"
#include "trust/audits.h"
#include "trust/examiners.h"
#include "trust/gate.h"
#include "trust/heal.h"
#include "trust/members.h"
#include "trust/registrar.h"
#include "trust/screen.h"

namespace potluck {

class Warden {
 public:
  // The first three must outlive it. `seed` is unpredictable.
  Warden(const Campaign& campaign, const SecretKey& key, const Chain& chain, const Recovered& recovered,
         const BlobHash& seed, Time now);

  Members& members() { return members_; }
  const Members& members() const { return members_; }
  Rank rank_of(const VolunteerKey& key) const;

  // Call it often. Yields lines for the log.
  std::vector<Notice> advance(Time now);

  // A TrustJob, a DraftJob or a HealJob. With `hurry`, no verdict waits for others to share its entry.
  std::optional<Job> next_job(bool hurry, Time now);

  // For a job from `next_job`, unless the disk refused it, in which case `next_job` yields it again.
  void handle_outcome(const Job& job, const JobOutcome& outcome);

  // For every job's outcome.
  void handle_deed(const Deed& deed, Time now);
  void prune(RoundIndex oldest);

  // Whether audits or a heal are under way that can be finished.
  bool is_busy() const;
  std::optional<RoundIndex> oldest_needed() const;
  TrustStatus status() const;
  std::vector<Entry> path_to_head() const { return history_.path_to_head(); }

  // warden_rounds.cpp
  // Nothing if the key is in. Else the bits that its stamp needs.
  std::optional<std::uint32_t> enter(const VolunteerKey& key, std::optional<std::uint64_t> stamp, Time now);
  bool may_lease(const VolunteerKey& key, Time now) const;
  void note_lease(const VolunteerKey& key, const Unit& unit) { gate_.note_lease(key, rank_of(key), unit); }
  void note_result(const VolunteerKey& key, Time now);
  void note_leaving(const Worker& worker, Time now);

  // Whether the round waited for audits when `advance` last looked.
  bool holds_round() const { return holds_round_; }

  // `round` is all that the open round has kept, by slot.
  RoundDetails weigh(const std::map<std::uint32_t, Submission>& round);

  // warden_errands.cpp
  const Worker& own_engine() const { return own_engine_; }

  // Of any trusted worker. One that is `idle` has no errand, whatever it was given.
  void hear(const Worker& worker, const std::optional<Finding>& finding, bool idle, Time now);
  std::optional<Errand> next_errand(const Worker& worker, Time now);

  // warden_orders.cpp
  // The order has passed `Members::check`. It counts at once, and is in the next TrustJob.
  void take_order(const Order& order, OrderRecord record, std::span<const PgpKey> pgp_keys = {});

  // Heals rounds from `first` on, or `rolls_back` to it. False if it may not, or has tried too often.
  bool heal_divergence(std::string cause, RoundIndex first, bool rolls_back);
  bool is_healing() const { return heal_.has_value() || !plans_.empty(); }

 private:
  struct Weighing;

  void tell(std::string text, bool warning = false) { notices_.push_back({std::move(text), warning}); }
  void absorb(const Deed& deed);
  void absorb_round(const Deed& deed, const RoundDetails& details);
  void absorb_heal(const Entry& entry, const HealDetails& details);
  void absorb_verdict(const AuditRecord& record, RoundIndex round);
  void absorb_order(const Order& order, const OrderRecord& record, RoundIndex round);
  void keep_report(HealReport report);

  // warden_rounds.cpp
  bool should_hold(Time now) const;
  void cap_newcomers(std::span<Weighing> all) const;
  void choose_audits(std::span<Weighing> all);

  // warden_errands.cpp
  void give_back(const Examiners::Subject& subject);
  void handle_finding(const Worker& worker, const Examiners::Subject& subject, const Finding& finding, Time now);
  void record(const std::optional<AuditRecord>& audit);
  void ban_for(const AuditRecord& audit);

  // warden_orders.cpp
  HealPlan plan_for(const HealWish& wish) const;
  void plan_spot_checks(const VolunteerKey& banned);
  void plan_inquiries();
  void plan_heal(Time now);

  const Campaign& campaign_;
  const SecretKey& key_;
  const Chain& chain_;
  BlobHash secret_;
  Worker own_engine_;
  std::vector<Notice> notices_;

  Members members_;
  Registrar registrar_;
  Standing standing_;
  Gate gate_;
  Time round_since_;
  bool round_has_proven_ = false;
  bool holds_round_ = false;
  std::optional<Time> alarm_ends_;  // it begins with the first fault in a launch's work

  Screen screen_;
  Screen::Memory memory_;
  Screen::Memory next_memory_;                          // once the round that was weighed is recorded
  std::map<VolunteerKey, std::uint32_t> excused_;       // for so many units, mild suspicion leads to no audit
  std::map<VolunteerKey, std::uint32_t> next_excused_;  // once the round that was last weighed is recorded

  History history_;
  Audits audits_;
  Examiners examiners_;
  bool examiner_here_ = true;
  Time examiner_seen_;
  bool engine_failed_ = false;
  TrustStatus tally_;
  TrustDetails unrecorded_;
  Time recorded_at_;

  Lineage lineage_;
  std::map<VolunteerKey, RoundIndex> accused_;  // banned in that round, and their work not yet seen to
  bool inquiries_stale_ = true;
  std::deque<HealPlan> plans_;
  std::optional<Heal> heal_;
  std::deque<RoundIndex> divergences_;  // the rounds after which it healed one
};

}  // namespace potluck
