#include "base/clock.h"
#include "base/wording.h"
#include "cli/memory_option.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/setup.h"
#include "cli/shared_options.h"
#include "mixture/saved_expert.h"
#include "unit/evaluate.h"
#include "unit/trainer.h"

namespace potluck {
namespace {

// Trains to the goal, evaluates on the way, and shows how it goes.
class Course {
 public:
  Course(const Campaign& campaign, const Setup& setup, EngineProcess& engine, unsigned threads)
      : manifest_(campaign.manifest),
        setup_(setup),
        engine_(engine),
        trainer_(campaign, *setup.data.blobs, engine, threads) {}

  Result<> run(const std::stop_token& stop) {
    Progress progress(manifest_.goal.rounds);
    const auto start = clock_now();
    while (trainer_.round().value < manifest_.goal.rounds && !evaluation_.meets(manifest_.goal)) {
      const auto loss = TRY(trainer_.run_round(stop));
      const auto round = trainer_.round();
      if (manifest_.evaluates_after(round.value)) {
        evaluation_ = TRY(evaluate_campaign(engine_, manifest_, *setup_.data.blobs, setup_.tokenizer, round, stop));
        if (evaluation_.loss)
          curve_.push_back({.round = round, .loss = *evaluation_.loss, .accuracy = evaluation_.accuracy});
      }
      const auto speed = static_cast<double>(trainer_.tokens()) / std::max(seconds_of(clock_now() - start), 1e-3);
      const auto held_out = evaluation_.loss ? format_text(" (held out {:.3f})", *evaluation_.loss) : "";
      progress.show(round.value, format_text("loss {:.3f}{}, {}/s", loss, held_out,
                                             say_count(static_cast<std::uint64_t>(speed), manifest_.counted())));
    }
    return {};
  }

  std::span<const float> weights() const { return trainer_.weights(); }

  Provenance provenance() const {
    return {.name = manifest_.name,
            .round = trainer_.round(),
            .tokens = trainer_.tokens(),
            .weights_hash = trainer_.weights_hash(),
            .loss = evaluation_.round == trainer_.round() ? evaluation_.loss : std::nullopt,
            .curve = curve_};
  }

 private:
  const Manifest& manifest_;
  const Setup& setup_;
  EngineProcess& engine_;
  Trainer trainer_;
  Evaluation evaluation_;
  std::vector<CurvePoint> curve_;
};

class Train final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options{{.name = "FILE", .into = &file_, .help = "The campaign.toml", .required = true},
                                {.name = "--out", .into = &out_, .help = "The folder for the model", .required = true}};
    format_.add_to(options);
    machine_.add_to(options);
    proxy_.add_to(options);
    memory_.add_to(options);
    return options;
  }

  Result<> run(const std::stop_token& stop) override {
    const auto setup = TRY(set_up(TRY(read_campaign_file(file_)), stop, TRY(proxy_.chosen())));
    if (setup.manifest.data.is_local()) {
      return fail(Cause::input, "this campaign's data is with its members. Start it with `potluck hub`.");
    }
    const auto campaign = whole_of(TRY(Campaign::from(setup.manifest)));
    // This process is the hub too, and each unit of a round has a codec's memory of its own.
    const auto memories = (campaign.manifest.training.units_per_round - 1) * CodecMemory::memory_bytes(campaign);
    const auto plan = TRY(memory_.plan(campaign, Trainer::memory_bytes(campaign) + memories));
    TRY(check_export(campaign, setup.tokenizer, format_.chosen()));
    TRY(claim_model_folder(out_));
    auto engine = TRY(EngineProcess::create(campaign.graph, {.device = machine_.chosen_device(),
                                                             .precision = campaign.manifest.training.precision,
                                                             .threads = machine_.thread_count(),
                                                             .micro_batch = plan.micro_batch,
                                                             .recompute = plan.recompute}));
    TRY(engine.start(stop));
    std::ranges::copy(TRY(setup.weights(campaign)).values(), engine.weights().begin());
    Course course(campaign, setup, engine, machine_.thread_count());
    auto outcome = course.run(stop);
    const auto reached = course.provenance();
    if (!outcome && outcome.error().cause == Cause::not_finite) {
      return fail(Cause::failed, "training diverged in round {} ({}). Lower `learning_rate`.", reached.round.value + 1,
                  outcome.error().message);
    }
    if (reached.round.value == 0) return outcome;
    TRY(write_model_folder(out_, {campaign, course.weights(), setup.tokenizer, reached}, format_.chosen()));
    print_model(out_, reached, campaign.manifest, format_.chosen());
    return outcome;
  }

 private:
  std::string file_;
  std::string out_;
  FormatOption format_;
  MachineOptions machine_;
  ProxyOption proxy_;
  MemoryOption memory_;
};

}  // namespace

std::unique_ptr<Command> train_command() { return std::make_unique<Train>(); }

}  // namespace potluck
