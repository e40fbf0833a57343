#include <future>

#include <poll.h>
#include <unistd.h>
#include <csignal>
#include "cli/join_display.h"
#include "cli/join_worker.h"
#include "cli/shared_options.h"
#include "client/held_keys.h"
#include "client/remote.h"
#include "net/meter.h"
#include "unit/engine_choice.h"
#include "unit/outside_engine.h"

namespace potluck {
namespace {

constexpr Duration frame_time{200};

// What is still under way by then is left as a crash would leave it, which the cache allows for.
constexpr Duration leaving_time{1500};

// The program that has the engine chooses its device, and its work is not another program's.
Result<> follow_outside_engine(JoinChoices& choices) {
  auto& settings = choices.settings;
  if (choices.links > 1) return fail(Cause::input, "an outside engine takes one link.");
  settings.devices = {{.kind = Device::cpu}};
  settings.rules.minds_others = false;
  settings.low_priority = false;
  choices.outside = outside_socket;
  std::thread([] {
    pollfd watched{.fd = outside_socket, .events = POLLRDHUP};
    TEMP_FAILURE_RETRY(::poll(&watched, 1, -1));
    ::kill(::getpid(), SIGTERM);
  }).detach();
  return {};
}

Result<> add_workers(const GuestSettings& settings, std::list<WorkerState>& workers) {
  for (const auto& [kind, gpu] : settings.devices) {
    const auto choice = TRY(choose_engine(kind, gpu));
    if (!choice.passed_over.empty()) announce_fallback(choice.passed_over);
    const bool cuda = choice.card != nullptr || kind == Device::cuda;
    const std::string plain = kind == Device::mps ? "mps" : "cpu";
    workers.emplace_back(cuda ? format_text("cuda:{}", gpu) : plain, choice.card, settings.threads);
  }
  return {};
}

// Watches over the workers until they are done. False if they are too slow to leave.
bool oversee(const std::vector<std::future<Result<>>>& running, Lookout& lookout, JoinDisplay& display,
             const std::stop_token& stop) {
  auto look_at = clock_now() + Lookout::interval;
  auto deadline = Time::max();
  for (const auto& worker : running) {
    while (worker.wait_for(frame_time) != std::future_status::ready) {
      const auto now = clock_now();
      if (stop.stop_requested()) deadline = std::min(deadline, now + leaving_time - frame_time);
      if (now >= deadline) return false;
      if (now >= look_at && !stop.stop_requested()) {
        look_at = now + Lookout::interval - frame_time / 2;
        lookout.look();
      }
      display.refresh();
    }
  }
  return true;
}

class Join final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options{
        {.name = "LINK",
         .into = &links_,
         .help = "One or more campaigns' links: http://HOST:PORT/c/ID",
         .required = true},
        {.name = "--weights",
         .into = &weights_,
         .help = "How several links share the time, such as 3,1; by default, equally",
         .never_empty = true},
        {.name = "--no-releases", .into = &choices_.no_releases, .help = "Save only the finished model"},
        invite_.option(),
        {.name = "--data",
         .into = &choices_.data.train,
         .help = "Your own files, folders or globs, for a campaign on local data"},
        {.name = "--column", .into = &choices_.data.column, .help = "Their column that holds the text"},
        {.name = "--precision",
         .into = &precision_,
         .help = "How to compute, where the campaign leaves that open",
         .choices = enum_choices<Precision>()},
        {.name = "--yes", .into = &choices_.yes, .help = "Do not ask before starting"},
        {.name = "--out",
         .into = &choices_.out,
         .help = "The folder for the finished model; by default, one beside your key"},
        {.name = "--hub-only",
         .into = &choices_.hub_only,
         .help = "Fetch a frozen base model from the hub, not from Hugging Face"}};
    proxy_.add_to(options);
    guest_.add_to(options);
    return options;
  }

  Result<> run(const std::stop_token& stop) override {
    auto outcome = from_hub(join(stop));
    return stop.stop_requested() ? Result<>() : outcome;
  }

 private:
  Result<> settle() {
    if (links_.size() > 1 && (!choices_.out.empty() || invite_.is_given() || !choices_.data.train.empty())) {
      return fail(Cause::input, "--out, --invite and --data are for one campaign. Give one link with them.");
    }
    choices_.settings = TRY(guest_.settle());
    choices_.home = TRY(find_home());
    choices_.links = links_.size();
    choices_.precision = chosen_enum<Precision>(precision_);
    process_meter().start(choices_.settings.up_bits / 8, choices_.settings.down_bits / 8);
    return environment(outside_variable) ? follow_outside_engine(choices_) : Result<>();
  }

  Result<> commit(const std::stop_token& stop) {
    const auto weights = TRY(parse_weights(weights_, links_.size()));
    std::vector<CampaignId> seen;
    for (const auto& text : links_) {
      auto link = TRY(LinkOptions{.link = text, .proxy = proxy_}.parse());
      if (std::ranges::contains(seen, link.campaign)) return fail(Cause::input, "two links name the same campaign.");
      seen.push_back(link.campaign);
      link.keys = {TRY(volunteer_key(choices_.home))};
      Remote remote(link, stop);
      TRY(invite_.accept(remote, link.keys.front()));
      commitments_.emplace_back(std::move(link), weights[commitments_.size()], choices_);
    }
    // With nobody to ask, one campaign's trouble need not keep the machine from the others. Its turn will show it.
    const bool patient = links_.size() == 1 || !choices_.yes;
    for (auto& commitment : commitments_) {
      const auto renewed = commitment.renew(nullptr, patient, stop);
      if (!renewed && (patient || renewed.error().cause == Cause::input)) return renewed;
    }
    commitments_.remove_if([](const Commitment& each) { return each.is_over(); });
    return {};
  }

  Result<> join(const std::stop_token& stop) {
    TRY(settle());
    const auto& settings = choices_.settings;
    TRY(add_workers(settings, workers_));
    TRY(commit(stop));
    if (commitments_.empty()) return {};
    if (!choices_.out.empty()) TRY(claim_model_folder(choices_.out));
    Lookout lookout(settings.rules, settings.glance_time, choices_.home, workers_);
    lookout.look();
    JoinDisplay display(settings, workers_, commitments_, lookout);
    std::vector<std::future<Result<>>> running;
    running.reserve(workers_.size());
    for (auto& worker : workers_) {
      running.push_back(std::async(std::launch::async, [&, index = running.size()] {
        return run_worker(choices_, settings.devices[index], index == 0, worker, commitments_, stop);
      }));
    }
    const bool left = oversee(running, lookout, display, stop);
    lookout.finish();
    for (const auto& commitment : commitments_) {
      if (stop.stop_requested() && !commitment.is_over()) commitment.thank("You have left.");
    }
    display.print_totals();
    if (!left) std::_Exit(0);
    for (auto& worker : running) TRY(worker.get());
    return {};
  }

  std::vector<std::string> links_;
  std::string weights_;
  InviteOption invite_;
  std::string precision_ = "auto";
  ProxyOption proxy_;
  GuestOptions guest_;
  JoinChoices choices_;
  std::list<WorkerState> workers_;
  std::list<Commitment> commitments_;
};

}  // namespace

std::unique_ptr<Command> join_command() { return std::make_unique<Join>(); }

}  // namespace potluck
