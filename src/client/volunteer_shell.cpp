#include "client/volunteer_shell.h"

#include "base/alarm.h"
#include "base/priority.h"
#include "client/peer_links.h"
#include "client/workbench.h"
#include "protocol/routes.h"
#include "unit/batch_watch.h"

namespace potluck {
namespace {

constexpr Duration tick_time{100};
constexpr Duration request_time = std::chrono::seconds(60);
constexpr Duration farewell_time = std::chrono::seconds(1);

// How long a campaign that has no work keeps its turn.
constexpr Duration stalled_time = std::chrono::seconds(30);

// Larger weights take too long to write when it is told to stop. The cache then has older ones, and the steps since.
constexpr std::uint64_t quickly_saved_bytes = 256 * limits::MiB;

std::uint64_t fresh_seed() { return ByteReader(unpredictable<ProcessId>().bytes).read<std::uint64_t>(); }

Link as_sealed(Link link) {
  link.sealed = true;
  return link;
}

// The logic runs on the caller's thread. Each lane has a thread, and a connection, of its own.
class VolunteerShell {
 public:
  VolunteerShell(const Campaign& campaign, const Link& link, Volunteer& volunteer, const Kit& kit)
      : link_(link),
        kit_(kit),
        volunteer_(volunteer),
        cache_(kit.cache),
        releases_(kit.releases),
        talk_remote_(link, halt_.get_token()),
        work_remote_(link, halt_.get_token()),
        send_remote_(link, halt_.get_token()),
        fetch_remote_(link, halt_.get_token()),
        sealed_remote_(as_sealed(link), halt_.get_token()),
        workbench_(campaign, kit.cache, work_remote_, kit.engine, kit.threads, kit.local) {
    EntryIndex next;
    while (volunteer.restore(cache_.read_ledger(next), workbench_.held()) == next.value + limits::entries_per_page) {
      next.value += limits::entries_per_page;
    }
  }

  // Yields nothing if it was stopped, or its turn is over.
  std::optional<Result<>> run(const std::stop_token& stop) {
    {
      TaskThread work;
      std::optional<TaskThread> talk(std::in_place);
      TaskThread send;
      TaskThread fetch;
      send_ = &send;
      fetch_ = &fetch;
      talk_ = &*talk;
      work_ = &work;
      if (kit_.low_priority) work.post(lower_priority);
      while (!outcome_ && !stop.stop_requested() && !is_turn_over(clock_now())) {
        by_peers_ = peers_ && peers_->averages();
        volunteer_.send_directly(by_peers_ || std::ranges::contains(link_.detours->open(clock_now()), Detours::bucket));
        volunteer_.stand_by(peers_ && !peers_->computes());
        if (kit_.local != nullptr && kit_.local->spending) volunteer_.set_attempts(kit_.local->spending->attempts());
        for (auto& action : volunteer_.advance(clock_now())) std::visit([this](auto& each) { perform(each); }, action);
        if (!outcome_) events_.run_next(tick_time, stop);
        publish();
      }
      halt_.request_stop();
      cancel_.request_stop();
      // After the last request, but before the slower lanes have ended. If it is lost, the lease runs out by itself.
      talk.reset();
      const Alarm alarm(farewell_time);
      if (!forked_) std::ignore = Remote(link_, alarm.token()).post(routes::request, volunteer_.farewell());
    }
    kit_.engine.rest();
    if (!stop.stop_requested() || kit_.engine.weights().size_bytes() <= quickly_saved_bytes) workbench_.save();
    return outcome_;
  }

  // It stopped because the owner has disowned entries that it holds.
  bool forked() const { return forked_; }
  bool denied() const { return denied_; }
  bool stalled() const { return stalled_; }

 private:
  bool is_turn_over(Time now) {
    if (!kit_.turn_time) return false;
    if (!volunteer_.is_stalled()) lively_ = now;
    stalled_ = now - lively_ > std::min(stalled_time, *kit_.turn_time);
    // Catching up may take longer than a turn, which would then be all that it ever did.
    if (worked_ && now - began_ >= *kit_.turn_time && !volunteer_.chain().ended()) volunteer_.wind_down();
    return stalled_ || volunteer_.is_wound_down();
  }

  void publish() {
    auto& earnings = kit_.earnings;
    earnings.units += volunteer_.units_done() - std::exchange(published_units_, volunteer_.units_done());
    earnings.tokens += volunteer_.tokens_done() - std::exchange(published_tokens_, volunteer_.tokens_done());
    if (volunteer_.chain().length() > 0) earnings.round = volunteer_.chain().round().value;
    if (const auto loss = volunteer_.last_loss()) earnings.loss = static_cast<float>(*loss);
  }

  // For the lane that works.
  auto with_engine(const auto& task) {
    const BatchWatch watch(std::bind_front(&WorkerState::pass_batch, &kit_.state));
    kit_.state.set_computing(true);
    auto result = task();
    kit_.state.set_computing(false);
    return result;
  }

  // Runs `task` in a lane, and hands what it yields to the logic.
  template <class Task, class Handler>
  void start(TaskThread* lane, Task task, Handler handler) {
    lane->post([this, task = std::move(task), handler] {
      events_.post([this, handler, result = task()]() mutable {
        std::invoke(handler, volunteer_, std::move(result), clock_now());
      });
    });
  }

  void perform(const SendRequest& send) {
    start(
        talk_, [=, this] { return talk_remote_.post(routes::request, send.body, request_time); },
        &Volunteer::handle_reply);
  }

  void perform(const FetchEntries& fetch) {
    const auto task = [=, this, head = volunteer_.chain().head().hash(), term = volunteer_.chain().scope().term] {
      auto page = talk_remote_.ledger_page(fetch.from);
      if (fetch.from.value > 0 && has_forked(page, head, term)) {
        events_.post([this] {
          forked_ = true;
          outcome_ = fail(Cause::failed, "the owner has replaced the hub. Delete the cache folder named above.");
        });
      }
      return page;
    };
    start(talk_, task, &Volunteer::handle_entries);
  }

  // The owner has signed a later term, and it does not follow from these entries: they are a thief's.
  bool has_forked(const Result<Bytes>& page, const EntryHash& head, TermIndex term) const {
    if (!page) return false;
    if (const auto entries = read_entries(*page); !entries.empty() && entries.front().previous == head) return false;
    Remote remote(link_, halt_.get_token());
    const auto holders = remote.campaign().and_then([&](const Campaign&) { return remote.holders(); });
    return holders && holders->term > term;
  }

  void perform(const Move& move) {
    const auto moved = [this](Volunteer& volunteer, const Result<>& outcome, Time now) {
      volunteer.handle_moved(outcome, workbench_.held(), now);
    };
    const auto task = [=, this] {
      auto outcome = workbench_.move(move.entry, halt_.get_token());
      if (outcome) workbench_.offer_to(releases_);
      if (!outcome && releases_.is_denied(work_remote_)) {
        events_.post([this] {
          denied_ = true;
          outcome_ = Result<>();
        });
      }
      return outcome;
    };
    start(work_, task, moved);
  }

  void perform(const Compute& compute) {
    cancel_ = {};
    worked_ = true;
    const auto task = [=, this, token = cancel_.get_token()] {
      const auto after = compute.after ? ByteView(*compute.after) : ByteView();
      const auto began = clock_now();
      auto result = with_engine([&] { return workbench_.compute(compute.unit, after, token, compute.masks); });
      const auto seconds = seconds_of(std::max(clock_now() - began, Duration(1)));
      if (result && peers_) peers_->note_speed(static_cast<double>(compute.unit.samples()) / seconds);
      return result;
    };
    start(work_, task, &Volunteer::handle_computed);
  }

  void perform(const ScoreHeldOut& /*score*/) {
    const auto task = [this] { return with_engine([this] { return workbench_.score(halt_.get_token()); }); };
    start(work_, task, [](Volunteer& volunteer, const Tally& tally, Time) { volunteer.handle_scored(tally); });
  }

  void perform(const RunErrand& run) {
    worked_ = true;
    const auto task = [=, this] {
      return with_engine([&] { return workbench_.examine(run.errand, sealed_remote_, halt_.get_token()); });
    };
    start(work_, task, &Volunteer::handle_examined);
  }

  // It takes the body, which may be as large as the model.
  void perform(Submit& submit) {
    start(
        send_, [this, taken = std::move(submit), by_peers = by_peers_] { return post_result(taken, by_peers); },
        &Volunteer::handle_submitted);
  }

  // For the lane that sends.
  Result<Bytes> post_result(const Submit& submit, bool by_peers) {
    if (!submit.direct) return send_remote_.post(submit.whole ? routes::contribution : routes::part, submit.body);
    return by_peers ? send_remote_.post_by_peers(*peers_, submit.body) : send_remote_.post_by_bucket(submit.body);
  }

  void perform(const Prefetch& prefetch) {
    const auto task = [step = prefetch.step, this] {
      return cache_.fetch_blob(fetch_remote_, step.hash, step.bytes).transform([](const Bytes&) {});
    };
    start(fetch_, task, &Volunteer::handle_prefetched);
  }

  void perform(const CancelWork& /*cancel*/) { cancel_.request_stop(); }

  void perform(const SaveEntries& save) {
    cache_.save_entries(save.entries);
    for (const auto& entry : save.entries) {
      if (entry.kind != EntryKind::release) continue;
      work_->post([this, entry] {
        releases_.note(entry);
        workbench_.offer_to(releases_);
      });
    }
  }

  void perform(const Exit& exit) { outcome_ = exit.outcome; }
  void perform(const Notice& notice) const { log_notice({kit_.label + notice.text, notice.warning}); }

  const Link& link_;
  const Kit& kit_;
  Volunteer& volunteer_;
  Cache& cache_;
  ReleaseShelf& releases_;
  std::shared_ptr<PeerLinks> peers_ = link_.detours->peers();
  bool by_peers_ = false;
  std::stop_source halt_;
  std::stop_source cancel_;
  Remote talk_remote_;
  Remote work_remote_;
  Remote send_remote_;
  Remote fetch_remote_;
  Remote sealed_remote_;
  Workbench workbench_;
  TaskQueue events_;
  TaskThread* talk_ = nullptr;
  TaskThread* work_ = nullptr;
  TaskThread* send_ = nullptr;
  TaskThread* fetch_ = nullptr;
  std::optional<Result<>> outcome_;
  bool forked_ = false;
  bool denied_ = false;
  Time began_ = clock_now();
  Time lively_ = began_;
  bool worked_ = false;
  bool stalled_ = false;
  std::uint64_t published_units_ = 0;
  std::uint64_t published_tokens_ = 0;
};

// Nothing if it must start again from an empty ledger.
Result<std::optional<Stint>> run_stint(const Campaign& campaign, const Link& link, const Identity& identity,
                                       const Kit& kit, const std::stop_token& stop) {
  Volunteer volunteer(campaign, identity, fresh_seed());
  std::optional<VolunteerShell> shell(std::in_place, campaign, link, volunteer, kit);
  const auto outcome = shell->run(stop);
  const bool forked = shell->forked();
  Stint stint{.stalled = shell->stalled(), .denied = shell->denied(), .amended = volunteer.is_outdated()};
  shell.reset();
  if (forked && kit.cache.forget_ledger()) return std::nullopt;
  if (!outcome || stint.amended || stint.denied) return stint;
  TRY(*outcome);
  const auto& head = volunteer.chain().head();
  stint.finished = {.name = campaign.manifest.name,
                    .round = head.round,
                    .tokens = head.tokens,
                    .weights_hash = head.weights,
                    .loss = volunteer.newest_loss()};
  return stint;
}

}  // namespace

Result<Stint> run_volunteer(const Campaign& campaign, const Link& link, const Identity& identity, const Kit& kit,
                            const std::stop_token& stop) {
  for (;;) {
    if (const auto stint = TRY(run_stint(campaign, link, identity, kit, stop))) return *stint;
    log_warning("the owner has replaced the hub, and disowns the latest rounds. Following the owner's ledger.");
  }
}

Result<Campaign> await_campaign(const Link& link, const std::stop_token& stop) {
  Remote remote(link, stop);
  Backoff backoff(fresh_seed());
  for (std::string told;;) {
    auto campaign = remote.campaign();
    if (campaign || campaign.error().cause != Cause::unreachable) return campaign;
    if (std::exchange(told, campaign.error().message) != campaign.error().message) {
      log_warning(told + ". Waiting for it, and trying again; Ctrl-C stops.");
    }
    sleep_for(backoff.fail(clock_now()), stop);
  }
}

}  // namespace potluck
