#include "base/threads.h"
#include "base/wording.h"
#include "cli/demo_crew.h"
#include "cli/describe.h"
#include "cli/draft.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/shared_options.h"
#include "client/export.h"

namespace potluck {
namespace {

constexpr std::uint32_t demo_volunteers = 2;
constexpr std::uint64_t samples_shown = 4;

// These keep the demo short, whatever text it is given.
constexpr double most_held_out_tokens = 40'000;
constexpr std::uint32_t largest_alphabet = 512;

class Watcher {
 public:
  explicit Watcher(std::uint64_t rounds) : progress_(rounds) {}

  void show(const Status& status) {
    if (status.sample && std::exchange(sampled_, status.evaluated_round) != status.evaluated_round) {
      progress_.clear();
      const auto round = status.evaluated_round.value_or(RoundIndex()).value;
      print_sample(
          format_text("{}, with a held-out loss of {:.3f}, it writes:",
                      round == 0 ? "Untrained" : format_text("After round {}", round), status.loss.value_or(0)),
          *status.sample);
    }
    if (std::exchange(tokens_, status.tokens) != status.tokens) {
      speed_ =
          static_cast<std::uint64_t>(static_cast<double>(tokens_) / seconds_of(clock_now() - start_ + Duration(1)));
      saving_ = status.traffic.dense / std::max({status.traffic.up, status.traffic.down, std::uint64_t{1}});
    }
    progress_.show(status.round.value, !status.training_loss
                                           ? "waiting for the first round"
                                           : format_text("loss {:.3f}, {} tokens/s, {}x less traffic",
                                                         *status.training_loss, say_count(speed_), say_count(saving_)));
  }

 private:
  Progress progress_;
  Time start_ = clock_now();
  std::optional<RoundIndex> sampled_;
  std::uint64_t tokens_ = 0;
  std::uint64_t speed_ = 0;
  std::uint64_t saving_ = 0;
};

class Demo final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options{
        {.name = "--data", .into = &data_, .help = "Text files to train on; by default, Python's language reference"},
        {.name = "--out", .into = &out_, .help = "The folder for the model"},
        {.name = "--rounds", .into = &rounds_, .help = "More take longer, and write better", .range = {1, 10'000}},
        {.name = "--stay", .into = &stay_, .help = "Keep the site up once the model is trained"}};
    machine_.add_to(options);
    return options;
  }

  Result<> run(const std::stop_token& stop) override {
    const auto draft = TRY(make_draft(stop));
    TRY(claim_model_folder(out_));
    const auto crew = TRY(DemoCrew::create());
    const auto link = TRY(crew->start_hub(draft.toml(), stop));
    Remote remote(TRY(Link::parse(link)), stop);
    const auto campaign = TRY(remote.campaign());
    describe_campaign(campaign);
    print_line(format_text("A hub and {} volunteers now run as separate processes. Watch them in a browser at\n  {}",
                           demo_volunteers, link));
    for (std::uint32_t i = 1; i <= demo_volunteers; ++i) {
      TRY(crew->start_volunteer(format_text("volunteer-{}", i),
                                {link, "--threads", std::to_string(machine_.threads), "--device", machine_.device}));
    }
    const auto [up, down, one_time, dense] = TRY(watch(*crew, remote, stop)).traffic;
    print_line(format_text(
        "\nThe volunteers sent {} and received {}, after {} to start. Plain gradients would take {} each way.",
        say_bytes(up), say_bytes(down), say_bytes(one_time), say_bytes(dense)));
    print_model(out_, TRY(export_model(remote, out_)), campaign.manifest);
    if (stay_) print_line(format_text("The site stays at {} until you press Ctrl-C.", link));
    while (stay_ && !stop.stop_requested()) sleep_for(std::chrono::hours(1), stop);
    return {};
  }

 private:
  Result<Draft> make_draft(const std::stop_token& stop) const {
    auto files = data_.empty() ? std::vector{(own_program().parent_path() / "demo.txt").string()} : data_;
    for (auto& file : files) file = file.empty() ? file : fs::absolute(file).string();
    Draft draft("tiny");
    draft.set("", "name", "\"demo\"");
    draft.set("data", "train", toml_list(files));
    draft.set("training", "pace", "\"fixed\"");
    draft.set("training", "units_per_round", std::to_string(demo_volunteers));
    draft.set("goal", "rounds", std::to_string(rounds_), "epochs");
    draft.set("policy", "evaluate_every", std::to_string((rounds_ + samples_shown - 1) / samples_shown));
    draft.set("releases", "every", std::to_string((rounds_ + samples_shown - 1) / samples_shown));
    draft.set("page", "title", toml_string("A small GPT learns to write"));
    draft.set("page", "summary", toml_string("Two volunteers on this machine teach it one letter at a time."));
    auto manifest = TRY(draft.try_out(stop)).manifest;
    if (manifest.model.vocabulary > largest_alphabet) {
      draft.set("data", "tokenizer", "\"bytes\"");
      manifest = TRY(draft.try_out(stop)).manifest;
    }
    const auto share = most_held_out_tokens / static_cast<double>(manifest.data.holdout_tokens());
    draft.set("data", "holdout", format_text("{}", DataFiles().holdout * std::min(1.0, share)));
    return draft;
  }

  Result<Status> watch(DemoCrew& crew, Remote& remote, const std::stop_token& stop) const {
    Watcher watcher(rounds_);
    while (true) {
      TRY(crew.check());
      auto status = TRY(remote.status());
      watcher.show(status);
      if (status.state == State::finished) return status;
      if (status.state == State::paused)
        return fail(Cause::failed, "the demo's hub paused: {}", status.message.value_or(""));
      sleep_for(Duration(200), stop);
    }
  }

  std::vector<std::string> data_;
  std::string out_ = "potluck-demo";
  std::uint64_t rounds_ = 20;
  bool stay_ = false;
  MachineOptions machine_{.threads = std::clamp(usable_cores() / (2 * demo_volunteers), 1U, 4U)};
};

}  // namespace

std::unique_ptr<Command> demo_command() { return std::make_unique<Demo>(); }

}  // namespace potluck
