#include "cli/join_worker.h"

#include <malloc.h>

#include <ranges>

#include "base/priority.h"
#include "base/threads.h"
#include "base/wording.h"
#include "cli/output.h"
#include "client/cache_room.h"
#include "client/export.h"
#include "client/hosted_experts.h"
#include "client/peer_links.h"
#include "client/published.h"
#include "client/volunteer_shell.h"
#include "experts/aside_links.h"
#include "experts/expert_caller.h"
#include "unit/evaluate.h"

namespace potluck {
namespace {

// The finished model is worth a quarter of a minute of trying.
constexpr int tokenizer_tries = 8;

constexpr Duration idle_time{200};
constexpr Duration absence_time = std::chrono::seconds(5);  // before another hub is tried

void say_unearned(const Manifest& manifest) {
  print_line(format_text("Its model is only for volunteers with a credit of {}.",
                         say_count(manifest.releases.credit, manifest.counted())));
}

// A worker's place at one campaign.
struct Seat {
  Commitment& commitment;
  std::shared_ptr<const Terms> outdated;  // null is outdated too
  std::unique_ptr<Cache> cache;
  std::optional<EngineOptions> options;  // as its last engine left them
  double had_seconds = 0;                // the time that it has had, over its weight
  bool failed = false;
  bool absent = false;

  bool is_open() const { return !failed && !commitment.is_over(); }
};

// What one stint works with.
struct Bench {
  const Terms& terms;
  Remote& remote;
  EngineProcess& engine;
  ReleaseShelf& releases;
  CachedBlobs& blobs;
};

class DeviceWorker {
 public:
  DeviceWorker(const JoinChoices& choices, const WantedDevice& device, bool first, WorkerState& state)
      : choices_(choices), settings_(choices.settings), device_(device), first_(first), state_(state) {}

  Result<> run(std::list<Commitment>& commitments, const std::stop_token& stop) {
    seats_.reserve(commitments.size());
    for (auto& commitment : commitments) seats_.push_back({.commitment = commitment});
    Result<> outcome;
    while (!stop.stop_requested()) {
      const auto next = std::ranges::min_element(
          seats_, {}, [](const Seat& seat) { return std::pair(!seat.is_open(), seat.had_seconds); });
      if (!next->is_open()) break;
      const auto taken = take_turn(*next, stop);
      if (taken) continue;
      next->failed = true;
      outcome = taken;
      if (count_open() == 0 && settings_.devices.size() == 1) break;
      log_warning(
          format_text("{} leaves {}: {}", state_.view().device, next->commitment.name(), taken.error().message));
    }
    return outcome;
  }

 private:
  std::ptrdiff_t count_open() const { return std::ranges::count_if(seats_, &Seat::is_open); }

  Result<> take_turn(Seat& seat, const std::stop_token& stop) {
    const auto pause = state_.begin_stint(seat.commitment.name());
    if (!pause) {
      sleep_for(idle_time, stop);
      return {};
    }
    std::stop_source halt;
    const std::stop_callback on_pause(*pause, [&] { halt.request_stop(); });
    const std::stop_callback on_stop(stop, [&] { halt.request_stop(); });
    const std::stop_callback on_end(seat.commitment.over(), [&] { halt.request_stop(); });
    const auto began = clock_now();
    const auto outcome = follow_terms(seat, halt.get_token());
    state_.end_stint();
    ::malloc_trim(0);
    // One that had no work is charged a whole turn, or it would be first again at once.
    const auto spent =
        std::max(clock_now() - began, std::exchange(stalled_, false) ? settings_.turn_time : Duration(0));
    seat.had_seconds += seconds_of(spent) / seat.commitment.weight();
    return halt.stop_requested() ? Result<>() : outcome;
  }

  Result<> follow_terms(Seat& seat, const std::stop_token& stop) {
    auto& commitment = seat.commitment;
    if (commitment.terms() == seat.outdated) {
      const auto renewed = commitment.renew(seat.outdated, count_open() == 1, stop);
      stalled_ = !renewed && renewed.error().cause == Cause::unreachable;
      if (stalled_ && !std::exchange(seat.absent, true)) log_warning(renewed.error().message + ". It loses its turn.");
      if (!stalled_) TRY(auto(renewed));
      seat.options.reset();
    }
    const auto terms = commitment.terms();
    if (terms != seat.outdated) return work(seat, terms, stop);
    sleep_for(stalled_ ? std::min(absence_time, settings_.turn_time) : idle_time, stop);
    return {};
  }

  Result<EngineOptions> engine_options(const Terms& terms) const {
    const auto wanted = choices_.precision;
    const auto fixed = terms.campaign.manifest.training.precision;
    if (wanted != Precision::automatic && fixed != Precision::automatic && wanted != fixed) {
      return fail(Cause::input, "this campaign trains in {}. Leave out --precision.", name_of(fixed));
    }
    return EngineOptions{.device = device_.kind,
                         .precision = wanted == Precision::automatic ? fixed : wanted,
                         .threads = settings_.threads,
                         .micro_batch = terms.memory.micro_batch,
                         .recompute = terms.memory.recompute,
                         .gpu = device_.gpu,
                         .share = state_.view().device == "cpu" ? 1 : settings_.gpu_share};
  }

  Result<> open_cache(Seat& seat, const Campaign& campaign) const {
    const auto data_bytes = settings_.cache_bytes / (choices_.links * settings_.devices.size());
    if (!seat.cache) seat.cache = TRY(Cache::open(choices_.home, campaign.id, data_bytes));
    const auto cost = cost_of(campaign);
    make_cache_room(choices_.home, seat.cache->folder(), 2 * cost.weights + std::min(cost.data, data_bytes),
                    settings_.cache_bytes);
    return {};
  }

  // This thread keeps its priority, so that it can leave at once on a busy machine.
  Result<Arithmetic> start_engine(EngineProcess& engine, const std::stop_token& stop) {
    Result<Arithmetic> started;
    std::jthread([&] {
      if (settings_.low_priority) lower_priority();
      started = engine.start(stop);
    }).join();
    if (engine.options().device != Device::cpu) return started;
    device_.kind = Device::cpu;
    state_.fall_back_to_processor();
    return started;
  }

  // A key has one place among peers, so only the first worker makes links.
  std::shared_ptr<PeerLinks> link_peers(const Terms& terms, const Cache& cache, const std::stop_token& stop) const {
    if (!terms.peer_links || !first_) return nullptr;
    const PeerChoices wanted{.node = {.port = settings_.peer_port,
                                      .map_ports = settings_.map_ports,
                                      .local_discovery = settings_.local_peers},
                             .folder = cache.folder() / "peers",
                             .room_bytes = settings_.cache_bytes / choices_.links,
                             .stop = stop};
    auto links = PeerLinks::start(terms.campaign, terms.link, terms.link.keys.front(), wanted);
    if (!links) log_warning("going without peer links: " + links.error().message);
    return links.value_or(nullptr);
  }

  Result<std::shared_ptr<PeerLinks>> link_experts(const Terms& terms, const Cache& cache, EngineProcess& engine,
                                                  const std::stop_token& stop) const {
    if (!first_) return fail(Cause::input, "with hosted experts, a key works on one device.");
    auto peers = link_peers(terms, cache, stop);
    if (!peers) {
      TRY(check_links_to_hosts(terms.link, stop));
      return fail(Cause::input, "this campaign's experts are on hosts, which are reached only by peer links.");
    }
    engine.reach_experts(dispatcher_over(terms.campaign, peers));
    return peers;
  }

  fs::path model_stem(const Campaign& campaign) const { return choices_.home.data / "models" / campaign.id.brief(); }

  Result<> work(Seat& seat, const std::shared_ptr<const Terms>& terms, const std::stop_token& stop) {
    const auto& [campaign, link, memory, local, peer_links] = *terms;
    const bool fresh = !seat.options;
    if (fresh) seat.options = TRY(engine_options(*terms));
    TRY(open_cache(seat, campaign));
    auto& cache = *seat.cache;
    const auto key = link.keys.front().public_key<VolunteerKey>();
    ReleaseShelf releases(campaign, key, choices_.no_releases || !first_ ? fs::path() : model_stem(campaign));
    Remote remote(link, stop);
    if (releases.is_denied(remote)) return seat.commitment.conclude([&] { return deny(seat, campaign.manifest); });
    auto engine = TRY(EngineProcess::create(campaign.graph, seat.options.value_or(EngineOptions()), choices_.outside));
    auto peers = campaign.graph.model.hosted ? TRY(link_experts(*terms, cache, engine, stop)) : nullptr;
    const auto arithmetic = TRY(start_engine(engine, stop));
    const Identity identity{link.keys.front(), cache.process(), settings_.name, settings_.team,
                            !arithmetic.device.starts_with("cpu")};
    if (fresh) {
      log_info(format_text("joining with key {}, on {} in {} with {}; the cache is in {}", key.brief(),
                           identity.gpu ? state_.view().device : arithmetic.device, name_of(arithmetic.precision),
                           say_count(arithmetic.threads, "thread"), cache.folder().string()));
    }
    if (choices_.takes_published(campaign) && !cache.has_weights())
      fetch_frozen_base(campaign, choices_.home, link.proxy, engine.weights(), stop);
    if (!peers) peers = link_peers(*terms, cache, stop);
    // Fetched now, as the owner may stop the hub the moment that the campaign ends.
    cache.keep_as_data(campaign.manifest.data.public_blobs());
    CachedBlobs blobs(cache, remote);
    const auto tokenizer = tokenizer_of(campaign.manifest, blobs);
    releases.catch_up(remote);
    Kit kit{cache, engine, releases, state_, seat.commitment.earnings(), settings_.threads, settings_.low_priority};
    if (local) kit.local = &*local;
    if (count_open() > 1) kit.turn_time = settings_.turn_time;
    if (choices_.links > 1) kit.label = seat.commitment.name() + ": ";
    if (settings_.devices.size() > 1) kit.label += state_.view().device + ": ";
    const auto stint = TRY(run_volunteer(campaign, link, identity, kit, stop));
    seat.options = engine.options();
    stalled_ = stint.stalled;
    if (stint.amended) {
      seat.outdated = terms;
      seat.options.reset();
    }
    if (stint.denied) return seat.commitment.conclude([&] { return deny(seat, campaign.manifest); });
    if (!stint.finished) return {};
    return seat.commitment.conclude(
        [&] { return keep_model(seat, {*terms, remote, engine, releases, blobs}, *stint.finished, tokenizer, stop); });
  }

  static Result<> deny(const Seat& seat, const Manifest& manifest) {
    seat.commitment.thank("The campaign is finished.");
    say_unearned(manifest);
    return {};
  }

  template <class Fetched>
  Result<> keep_model(const Seat& seat, const Bench& bench, Provenance finished, Fetched tokenizer,
                      const std::stop_token& stop) const {
    const auto& campaign = bench.terms.campaign;
    const auto& manifest = campaign.manifest;
    // If the hub has gone, this machine's own count decides.
    const bool earned = seat.commitment.earnings().tokens >= manifest.releases.credit;
    if (!bench.releases.may_keep_model(bench.remote).value_or(earned)) return deny(seat, manifest);
    seat.commitment.thank("The campaign is finished.");
    for (int tries = 0; !tokenizer && tries < tokenizer_tries; ++tries) {
      sleep_for(tries * Duration(500), stop);
      tokenizer = tokenizer_of(manifest, bench.blobs);
    }
    TRY(auto(tokenizer));
    TRY(add_history(bench.remote, campaign, finished));
    const auto folder = choices_.out.empty() ? model_stem(campaign) : fs::path(choices_.out);
    TRY(write_whole_folder(folder, {campaign, bench.engine.weights(), *tokenizer, finished},
                           experts_at(bench.remote, stop)));
    // Whichever worker ends first, the first one may be paused.
    const auto key = bench.terms.link.keys.front().public_key<VolunteerKey>();
    ReleaseShelf(campaign, key, choices_.no_releases ? fs::path() : model_stem(campaign))
        .catch_up(bench.remote, finished.weights_hash);
    print_model(folder, finished, manifest);
    return {};
  }

  const JoinChoices& choices_;
  const GuestSettings& settings_;
  WantedDevice device_;
  bool first_;
  WorkerState& state_;
  std::vector<Seat> seats_;
  bool stalled_ = false;  // in the last stint
};

}  // namespace

Result<> run_worker(const JoinChoices& choices, const WantedDevice& device, bool first, WorkerState& state,
                    std::list<Commitment>& commitments, const std::stop_token& stop) {
  return DeviceWorker(choices, device, first, state).run(commitments, stop);
}

}  // namespace potluck
