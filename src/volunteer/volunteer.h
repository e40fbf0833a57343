// A volunteer's logic. It does no I/O: events and the time go in, and `advance` yields what to do.
//
// There are four lanes, each with one action under way at most, so that talking, sending, receiving and computing can
// overlap. Every action of a lane is answered by its event.
#pragma once

#include <variant>

#include "base/log.h"
#include "ledger/trail.h"
#include "protocol/messages.h"
#include "volunteer/attendance.h"
#include "volunteer/backoff.h"
#include "volunteer/link_gauge.h"

namespace potluck {

// The lane that talks.
struct SendRequest {
  Bytes body;
};
struct FetchEntries {
  EntryIndex from;
};

// The lane that works.
struct Move {
  Entry entry;  // for `make_move`
};
struct Compute {
  Unit unit;
  std::shared_ptr<const Bytes> after;  // the payload that the unit names, if any
  std::vector<Mask> masks;             // for a secure sum
};
struct ScoreHeldOut {};
struct RunErrand {
  Errand errand;  // which a hub gives only to a trusted key
};

// The lane that sends.
struct Submit {
  bool whole = true;  // else a part
  Bytes body;
  bool direct = false;  // its payload goes to aggregators, or by way of the hub's bucket
};

// The lane that fetches a step while a unit runs, so that the move to it needs no download.
struct Prefetch {
  PayloadRef step;
};

// These get no answer of their own.
struct CancelWork {};
struct SaveEntries {
  std::vector<Entry> entries;
};
struct Exit {
  Result<> outcome;  // on success, the weights are the campaign's last
};

using VolunteerAction = std::variant<SendRequest, FetchEntries, Move, Compute, ScoreHeldOut, RunErrand, Submit,
                                     Prefetch, CancelWork, SaveEntries, Notice, Exit>;

struct Identity {
  SecretKey key;
  ProcessId process;
  std::string name;
  std::string team;
  bool gpu = false;
};

class Volunteer {
 public:
  // The campaign must outlive it. `seed` is new at each start.
  Volunteer(const Campaign& campaign, Identity identity, std::uint64_t seed);

  // What an earlier run left, in one call or a page at a time. Yields how many entries have been good so far.
  std::size_t restore(std::span<const Entry> entries, std::optional<BlobHash> held);

  void handle_reply(const Result<Bytes>& body, Time now);
  void handle_entries(const Result<Bytes>& page, Time now);
  void handle_moved(const Result<>& outcome, std::optional<BlobHash> held, Time now);
  void handle_computed(Result<UnitResult> result, Time now);
  void handle_scored(const Tally& tally);
  void handle_examined(const Finding& finding, Time now);
  void handle_submitted(const Result<Bytes>& body, Time now);
  void handle_prefetched(const Result<>& outcome, Time now);

  // Call it after each event, and a few times a second besides.
  std::vector<VolunteerAction> advance(Time now);

  // Whether results go whole to aggregators or the hub's bucket, and not in parts to the hub.
  void send_directly(bool direct) { direct_ = direct; }

  // While the plan has no use for its results, it asks for no work, and only follows the model.
  void stand_by(bool standing) { standing_by_ = standing; }

  void set_attempts(std::uint64_t attempts) { attendance_.set_attempts(attempts); }

  // From now on it asks for no more work, and is soon done with what it has.
  void wind_down() { winding_down_ = true; }
  bool is_wound_down() const {
    return winding_down_ && !assignment_ && !errand_ && !finding_ && work_ == Work::none && results_.empty();
  }
  // The hub is away, or has nothing for it.
  bool is_stalled() const { return work_ == Work::none && (hub_down_ || wait_); }

  // A last request, which frees the volunteer's unit for others at once.
  Bytes farewell();

  const Chain& chain() const { return chain_; }
  std::optional<double> newest_loss() const { return evaluated_round_ == chain_.round() ? loss_ : std::nullopt; }
  std::optional<double> last_loss() const { return loss_; }
  // It has exited because the owner has amended the campaign, which must be fetched again.
  bool is_outdated() const { return outdated_; }
  std::uint64_t units_done() const { return units_done_; }
  std::uint64_t tokens_done() const { return tokens_done_; }

 private:
  struct Assignment {
    Lease lease;
    BlobHash weights;  // of its base
    Time since;
    std::optional<Attendance::Part> part;  // on local data
  };

  // A result that the hub has yet to take.
  struct Outgoing {
    Lease lease;
    Computed computed;
    Bytes envelope;
    std::shared_ptr<const Bytes> payload;
    std::uint64_t sent_bytes = 0;
    double loss = 0;
    double seconds = 0;  // that it took to compute
    int refusals = 0;
  };

  struct Transfer {
    Time since;
    std::uint64_t bytes = 0;
  };

  struct Asked {
    Verb verb = Verb::ask;
    BlobHash envelope;
    std::uint64_t known_entries = 0;
    std::optional<std::string> problem;
    std::optional<Unit> unit;
    bool with_finding = false;
  };

  struct Wait {
    std::string what;
    Time tell_at;
  };

  void tell(std::string text, bool warning = false) { actions_.emplace_back(Notice{std::move(text), warning}); }
  bool knows_ledger() const { return hub_length_ && hub_length_ <= chain_.length(); }
  void exit(Result<> outcome);
  Result<Reply> open_reply(const Result<Bytes>& body, const BlobHash& envelope) const;
  void handle_trouble(const Error& error, Backoff& backoff, Time now);

  // volunteer_talk.cpp
  void plan_talk(Time now);
  bool find_stamp();
  bool is_idle(Time now) const;
  Bytes sign(Request request);
  bool handle_exclusion(const Reply& reply);
  Result<> follow(std::span<const Entry> entries);
  Result<> take_news(const Reply& reply, const Asked& asked);
  Result<> handle_summons(const Summons& summons);
  void handle_refusal(const Refusal& refusal, const Asked& asked, Time now);
  void handle_lease(const Lease& lease, Time now);
  void become_waiting(const std::string& what, Time now);

  // volunteer_work.cpp
  void plan_work(Time now);
  void plan_move(const Entry& entry);
  void handle_failed_download(const Error& error, Time now);
  void plan_prefetch(Time now);
  void note_download(const Transfer& transfer, Time now);
  bool is_over(const Unit& unit) const { return unit.last_round() < chain_.round() || chain_.ended(); }
  std::string label_of(const Unit& unit) const;
  void drop_assignment(std::string_view why);
  void give_up(const std::string& problem, Time now);
  void handle_failure(const std::string& problem, Time now);

  // volunteer_send.cpp
  void plan_send(Time now);
  void handle_unaccepted(const Reply& reply, const Refusal& refusal, Time now);
  void handle_accepted();
  void drop_result(std::string_view why, Time now);

  const Campaign& campaign_;
  Identity identity_;
  std::uint64_t serial_;
  std::uint64_t max_step_bytes_;
  Chain chain_;
  Trail trail_;
  Attendance attendance_;
  std::vector<VolunteerAction> actions_;
  bool exited_ = false;
  bool outdated_ = false;
  bool winding_down_ = false;
  bool standing_by_ = false;
  bool greeted_ = false;  // the hub knows that it is here

  bool talking_ = false;
  Backoff talk_backoff_;
  Backoff ledger_backoff_;
  Asked asked_;
  Nonce nonce_;
  Time renew_at_ = Time::min();
  Time listen_at_ = Time::min();
  std::optional<std::uint64_t> hub_length_;  // nothing while news is wanted before any more work
  bool doubts_ledger_ = false;
  RoundIndex oldest_round_;
  std::optional<double> loss_;
  std::optional<RoundIndex> evaluated_round_;
  std::optional<double> round_seconds_;
  std::optional<Wait> wait_;
  std::optional<Time> trouble_told_;
  bool hub_down_ = false;
  bool must_release_ = false;
  std::optional<std::uint32_t> stamp_bits_;  // that the hub has asked for
  std::uint64_t stamp_ = 0;
  std::optional<std::string> problem_;  // yet to be reported to the hub

  enum class Work { none, moving, computing, scoring, examining } work_ = Work::none;
  Backoff work_backoff_;
  std::optional<BlobHash> held_;
  std::optional<Entry> move_;  // the latest, until it succeeds
  RoundIndex shunned_;
  std::optional<Assignment> assignment_;
  GatheringId scored_for_;
  std::optional<Errand> errand_;
  std::optional<Finding> finding_;  // yet to reach the hub
  int failures_ = 0;                // in a row
  int bad_blobs_ = 0;               // in a row
  Time move_since_;
  int too_slow_ = 0;  // units in a row whose round ended first

  std::optional<Transfer> prefetching_;
  std::optional<BlobHash> prefetched_;  // the last step that was tried

  std::optional<Transfer> sending_;
  Backoff send_backoff_;
  bool hub_paused_ = false;
  bool direct_ = false;
  std::deque<Outgoing> results_;  // the one that is being sent, and at most one more
  std::optional<Computed> computed_;
  std::shared_ptr<const Bytes> computed_payload_;
  LinkGauge gauge_;
  std::uint64_t units_done_ = 0;
  std::uint64_t tokens_done_ = 0;
};

}  // namespace potluck
