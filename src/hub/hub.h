// One campaign's logic at the hub. It does no I/O: events and the time go in, and `advance` yields what to do.
#pragma once

#include "base/log.h"
#include "hub/budget.h"
#include "hub/crowd.h"
#include "hub/delegates.h"
#include "hub/gatherings.h"
#include "hub/known_leases.h"
#include "hub/nonces.h"
#include "hub/pacer.h"
#include "hub/parts.h"
#include "trust/openpgp.h"
#include "trust/warden.h"

namespace potluck {

// Names one request. Later requests have higher numbers.
using Caller = Index<struct CallerTag>;

// Every request gets exactly one.
struct Answer {
  Caller caller;
  std::optional<RefusalCode> refused;
  Bytes body;
  std::optional<double> retry_seconds;
};

// Evaluate the keeper's weights as they are once the jobs before this are done, without holding up those after it.
struct Evaluate {
  RoundIndex round;
};

// Have the hub's own engine run an errand.
struct Examine {
  Errand errand;
};

// For `inspect_keys`.
struct Inspect {
  Caller caller;
  Bytes keys;
  std::optional<Binding> binding;
  bool member = false;
};

using HubAction = std::variant<Answer, Job, Evaluate, Examine, Inspect, Notice>;

class Hub {
 public:
  // Short enough for the proxies and routers that drop silent connections.
  static constexpr Duration longest_wait = std::chrono::seconds(20);

  // The campaign and key must outlive it. `seed` is unpredictable. `scratch` is as for a Bulk, and takes payloads
  // until the keeper has them.
  Hub(const Campaign& campaign, const SecretKey& key, Recovered recovered, const BlobHash& seed, Time now,
      const std::filesystem::path& scratch = {});
  Hub(Hub&&) = delete;  // its pacer refers to its chain

  void handle_request(Caller caller, ByteView body, Time now);
  void handle_contribution(Caller caller, Bytes body);
  void handle_part(Caller caller, ByteView body, Time now);
  // For a payload that goes by way of a bucket. `vet` takes its envelope, and answers if it refuses that. Else one of
  // the other two does: with where to put the payload, or once that has been collected.
  std::optional<Submission> vet(Caller caller, ByteView body);
  void handle_address(Caller caller, const Submission& submission, std::optional<std::string> address);
  void handle_collected(Caller caller, Submission submission, Result<Bulk> payload);

  // For a payload that goes to aggregators: its contribution, unless `vet` would refuse that. Once they have it and it
  // is vetted, `handle_collected` takes it as scattered, with no payload.
  std::optional<Submission> would_take(ByteView envelope) const;

  // One that bears a grant counts only from a browser that is `signed_in`, so that signing out ends a grant's use.
  void handle_order(Caller caller, ByteView body, Time now, bool signed_in = false);

  // The store has these blobs, and the amended manifest is the first. An order to amend may now name it.
  void stage_amendment(std::vector<BlobHash> blobs) { staged_ = std::move(blobs); }

  // One at a time. Once it is no longer swapping, the chain shows whether the swap was recorded.
  void swap(SwapJob job) { swap_ = std::move(job); }
  bool is_swapping() const { return swap_.has_value(); }

  // While there is a reason, no unit is leased.
  void hold_for(std::optional<std::string> reason);

  // For a body that the shell could not or would not read.
  void handle_unread(Caller caller, RefusalCode code, std::string_view why);
  void handle_hangup(Caller caller);

  // Outcomes come in the order of their jobs.
  void handle_done(const JobOutcome& outcome, Time now);
  void handle_evaluation(const Result<Evaluation>& evaluation);
  void handle_finding(const Finding& finding, Time now) { warden_.hear(warden_.own_engine(), finding, true, now); }
  void handle_inspection(Caller caller, const Result<Inspection>& inspection);

  // Somebody is fetching a blob that belongs to this round.
  void handle_download(RoundIndex round, Time now) { pins_[round] = now; }

  // Call it after each event, and a few times a second besides.
  std::vector<HubAction> advance(Time now);

  std::uint64_t max_contribution_bytes() const;
  const Chain& chain() const { return chain_; }
  RoundIndex oldest_round() const { return oldest_round_; }
  Members& members() { return warden_.members(); }
  const Members& members() const { return warden_.members(); }
  const Roster& roster() const { return roster_; }
  const std::vector<Release>& releases() const { return releases_; }
  TrafficCount& traffic() { return traffic_; }
  Budget& budget() { return budget_; }
  Status status() const;
  bool awaits_step_from(const VolunteerKey& key) const { return delegates_.awaits_step_from(key); }

  // The ledger has amended the campaign, and this hub must make way for one that knows of that.
  bool is_outdated() const { return chain_.revision() > campaign_.revision.number; }

  // hub_credit.cpp
  const std::map<VolunteerKey, Contributor>& contributors() const { return contributors_; }
  std::uint64_t count_contributors() const;
  std::uint64_t count_credit() const;
  CreditTable credit(std::optional<VolunteerKey> key) const;
  bool has_earned_releases(const VolunteerKey& key) const;
  bool may_have_weights(const VolunteerKey& key) const;

 private:
  struct Call {
    Caller caller;
    BlobHash envelope;
    std::optional<EntryIndex> next_entry;
    bool admitted = false;  // else a private campaign tells it nothing
    std::optional<Worker> worker;
  };

  struct Asker {
    Call call;
    Worker worker;
    std::optional<Computed> computed;
    bool wants_work = true;  // else only news of the round's end
    Time until;
    bool gated = false;  // it waits because its key is new
  };

  struct Delivery {
    Call call;
    Submission submission;
    Time since;
    std::uint64_t memory_bytes = 0;
  };

  // An order that waits for GnuPG.
  struct Petition {
    Call call;
    Signed envelope;
    Order order;
  };

  struct Objection {
    RefusalCode code;
    std::string why;
    std::optional<double> retry_seconds;  // for `busy`; by default, a place in the queue of contributions
  };

  template <class Message>
  std::expected<std::pair<Signed, Message>, Objection> open(ByteReader& reader, Purpose purpose, Call& call) const;
  std::unique_ptr<Pacer> make_pacer(std::span<const Deed> deeds, const BlobHash& seed, Time now);
  std::optional<Objection> judge_key(const VolunteerKey& key) const;
  std::optional<Objection> judge_nonce(const Signed& envelope, const Nonce& nonce, const Call& call, Time now);
  void add_news(const Call& call, Reply& reply) const;
  void answer(const Call& call, Reply reply = {}, std::optional<RefusalCode> refused = {});
  void refuse(const Call& call, const Objection& objection);
  void tell(std::string text, bool warning = false) { actions_.emplace_back(Notice{std::move(text), warning}); }

  // hub_requests.cpp
  std::optional<Objection> judge_rate(const Worker& worker, Time now);
  void hear_trusted(const Worker& worker, const Request& request, Time now);
  std::optional<Errand> next_errand(const Worker& worker, Time now);
  std::optional<Objection> greet(const Worker& worker, const Request& request, Time now);
  void handle_ask(const Asker& asker, const Request& request, Time now);
  std::optional<Objection> judge_lease(const Lease& lease, const VolunteerKey& volunteer) const;
  void handle_renew(const Asker& asker, const Request& request, Time now);
  void handle_release(const Call& call, const Worker& worker, const Request& request, Time now);
  void handle_problem(const Worker& worker, const Request& request, Time now);
  bool try_lease(const Asker& asker, Time now);
  void serve_askers(Time now);
  bool may_lease(const Asker& asker, Time now) const;
  void hold(const Asker& asker);
  void dismiss(const Asker& asker);
  void dismiss_askers();
  void dismiss_due(Time now);

  // hub_contributions.cpp
  std::optional<Objection> judge(const Submission& submission, std::uint64_t reach_bytes) const;
  std::optional<Submission> open_contribution(ByteReader& reader, Call& call);
  std::size_t most_uploads_of(const VolunteerKey& key) const;
  void deliver(const Call& call, Submission submission, Result<Bulk> payload);
  void release_held();
  void refuse_for_disk(const Call& call, const Error& error, Time now);
  void forget(const Delivery& delivery, Time now);
  void handle_kept(const Delivery& delivery, const JobOutcome& outcome, Time now);

  // hub_credit.cpp
  void add_credit(const Entry& entry, const RoundDetails& details);
  void erase_name(const VolunteerKey& key);

  // hub_orders.cpp
  std::optional<Objection> judge_command(const Order& order, const VolunteerKey& author) const;
  const Signed* next_amendment() const { return members().amendment(chain_.revision() + 1, chain_.scope().term); }
  void take_order(const Petition& petition, const Inspection& inspection);

  // hub_jobs.cpp
  void start_job(Job job);
  void handle_job(const Job& job, const JobOutcome& outcome, Time now);
  void handle_heal(const Entry& entry, Time now);
  std::optional<Job> next_round_job(Time now);
  std::optional<Job> next_closing_job();
  void handle_sum(const JobOutcome& outcome, Time now);
  bool prepares_close() const;
  void handle_brief(const JobOutcome& outcome, Time now);
  std::optional<Job> next_amending_job(Time now);
  std::optional<Job> next_ending_job(Time now);
  bool is_halted() const { return paused_ && paused_->cause == Cause::not_finite; }
  void handle_round(const Entry& entry, const RoundDetails& details, Time now);
  void handle_entry(const Deed& deed, Time now);
  void become_paused(const Error& error, Time now);
  void gather(Time now);
  std::optional<Job> next_job(Time now);
  bool finishing() const;

  // hub_evaluations.cpp
  void plan_evaluation();
  void take_evaluation(const Result<Evaluation>& evaluation);
  void handle_divergence(const std::string& why, RoundIndex first, bool rolls_back);

  // hub_status.cpp
  std::optional<std::string> idle_reason() const;
  std::string waiting_for() const;
  std::string waiting_for(const Asker& asker) const;
  std::optional<double> training_loss() const;
  std::uint64_t expected_rounds() const;

  const Campaign& campaign_;
  const SecretKey& key_;
  std::uint64_t max_payload_bytes_;
  Chain chain_;
  std::deque<Entry> recent_;
  EntryIndex previous_base_;
  EntryIndex least_base_;  // units from before a heal that emptied their round would only diverge again
  RoundIndex oldest_round_;
  std::vector<HubAction> actions_;
  mutable KnownLeases leases_;

  Nonces nonces_;
  Warden warden_;
  RateLimit petitions_;  // orders from those who do not moderate
  std::map<Caller, Petition> inspected_;
  std::deque<Call> ordered_;   // to be answered once their orders are recorded
  std::size_t recording_ = 0;  // of those, in the job under way
  Roster roster_;
  Budget budget_;
  std::unique_ptr<Pacer> pacer_;
  Gatherings* gatherings_;  // the pacer, where the data is local; else null
  Delegates delegates_;
  // Of the round that is closing, once aggregators or a deputy have been told of them.
  std::optional<RoundDetails> summed_;
  std::optional<RoundDetails> briefed_;
  std::optional<VolunteerKey> last_stepper_;

  std::filesystem::path scratch_;
  Parts parts_;
  Time now_;          // when it last advanced
  Backlog entering_;  // workers that are not in the roster
  Backlog returning_workers_;
  Backlog returning_results_;
  std::map<VolunteerKey, std::set<Signature>> delivering_;  // their leases
  std::uint64_t delivering_bytes_ = 0;                      // in memory
  double keeping_seconds_;                                  // that a contribution has lately taken
  Time keeper_free_;                                        // when its last job ended

  std::map<Caller, Asker> askers_;
  Time askers_due_ = Time::min();  // when all are next looked at
  Time askers_served_;
  std::map<Worker, Caller> latest_askers_;
  Caller outdated_until_;  // askers before this have waited for something that has happened
  Backlog dismissing_;
  Time round_since_;
  bool whole_round_ = false;  // it began at `round_since_`, and not before a restart
  Measure round_seconds_;
  std::map<std::uint32_t, Submission> open_round_;
  std::map<std::uint32_t, Submission> last_round_;
  std::map<VolunteerKey, Contributor> contributors_;
  std::map<RoundIndex, Time> pins_;
  TrafficCount traffic_;
  std::optional<std::string> problem_;  // the last that a volunteer reported, until work is accepted again
  Time problem_quiet_until_ = Time::min();

  std::deque<std::optional<Delivery>> jobs_;  // under way; at most one is not a delivery
  std::optional<Job> job_;                    // that one
  bool closing_ = false;                      // from when a round has enough until a CloseJob succeeds
  // Screening needs all of a round, so its CloseJob waits for the deliveries before it, and later ones wait for that.
  std::vector<std::pair<Delivery, KeepJob>> held_;
  std::uint64_t arrivals_ = 0;
  std::optional<Error> paused_;
  Time retry_at_ = Time::min();
  std::optional<Time> halted_since_;
  bool given_up_ = false;  // nobody has come to heal it, so volunteers are sent home

  std::optional<Evaluation> evaluation_;  // the latest in the ledger
  std::optional<Evaluation> unrecorded_;
  std::optional<RoundIndex> evaluated_;  // the latest that was tried
  bool evaluating_ = false;
  bool evaluation_stale_ = false;  // a heal has replaced the weights that are being evaluated
  bool goal_met_ = false;
  std::optional<Time> finishing_since_;
  std::vector<Release> releases_;
  std::optional<std::string> held_for_;
  std::optional<SwapJob> swap_;
  std::vector<BlobHash> staged_;
  std::vector<BlobHash> unlisted_;      // of an amendment whose order is yet to be recorded
  bool leased_ = false;                 // some of the open round
  std::optional<Time> amending_since_;  // from then on it takes no more work
};

}  // namespace potluck
