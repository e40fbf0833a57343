#include "base/clock.h"
#include "base/wording.h"
#include "cli/output.h"
#include "cli/setup.h"
#include "cli/shared_options.h"
#include "unit/cost.h"
#include "unit/evaluate.h"
#include "unit/unit_runner.h"
#include "update/stepper.h"

namespace potluck {
namespace {

// A hub and its volunteers in one: the same units, codecs, merges and steps, and so the same weights.
class Trainer {
 public:
  // It starts from the engine's weights.
  Trainer(const Campaign& campaign, const Setup& setup, EngineProcess& engine, unsigned threads)
      : manifest_(campaign.manifest),
        blobs_(*setup.data.blobs),
        tokenizer_(setup.tokenizer),
        engine_(engine),
        runner_(campaign, engine, threads),
        stepper_(campaign, threads) {
    std::ranges::copy(engine.weights(), stepper_.weights().begin());
  }

  Result<> run(const std::stop_token& stop) {
    Progress progress(manifest_.goal.rounds);
    const auto start = clock_now();
    while (round_.value < manifest_.goal.rounds && !evaluation_.meets(manifest_.goal)) {
      const auto loss = TRY(run_round(stop));
      if (manifest_.evaluates_after(round_.value)) {
        evaluation_ = TRY(evaluate_campaign(engine_, manifest_, blobs_, tokenizer_, round_, stop));
        if (evaluation_.loss)
          curve_.push_back({.round = round_, .loss = *evaluation_.loss, .accuracy = evaluation_.accuracy});
      }
      const auto speed = static_cast<double>(tokens()) / std::max(seconds_of(clock_now() - start), 1e-3);
      const auto held_out = evaluation_.loss ? std::format(" (held out {:.3f})", *evaluation_.loss) : "";
      progress.show(round_.value, std::format("loss {:.3f}{}, {}/s", loss, held_out,
                                              say_count(static_cast<std::uint64_t>(speed), manifest_.counted())));
    }
    return {};
  }

  std::span<const float> weights() const { return stepper_.weights(); }

  Provenance provenance() const {
    return {.name = manifest_.name,
            .round = round_,
            .tokens = tokens(),
            .weights_hash = hash_array(stepper_.slices(), weights()),
            .loss = evaluation_.round == round_ ? evaluation_.loss : std::nullopt,
            .curve = curve_};
  }

 private:
  std::uint64_t tokens() const { return round_.value * manifest_.tokens_per_round(); }

  Result<double> run_round(const std::stop_token& stop) {
    const auto& recipe = manifest_.training;
    Merge merge(stepper_.uploads());
    double loss = 0;
    for (std::uint32_t slot = 0; slot < recipe.units_per_round; ++slot) {
      const auto result = TRY(runner_.run(unit_for(recipe, {}, round_, slot), blobs_, stop));
      merge.add(result.payload.bytes, 1);
      loss += result.loss / recipe.units_per_round;
    }
    TRY(stepper_.step(round_, merge));
    round_ = round_.next();
    std::ranges::copy(weights().first(stepper_.uploads().values()), engine_.weights().begin());
    return loss;
  }

  const Manifest& manifest_;
  BlobSource& blobs_;
  const std::optional<Tokenizer>& tokenizer_;
  EngineProcess& engine_;
  UnitRunner runner_;
  Stepper stepper_;
  RoundIndex round_;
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
    return options;
  }

  Result<> run(const std::stop_token& stop) override {
    const auto setup = TRY(set_up(TRY(read_campaign_file(file_)), stop));
    const auto campaign = TRY(Campaign::from(setup.manifest));
    TRY(check_memory(cost_of(campaign).volunteer_memory + Stepper::memory_bytes(campaign)));
    TRY(check_export(campaign, setup.tokenizer, format_.chosen()));
    TRY(claim_model_folder(out_));
    auto engine = TRY(engine_for(campaign, machine_.chosen_device(), machine_.thread_count()));
    TRY(engine.start(stop));
    std::ranges::copy(TRY(setup.weights(campaign)), engine.weights().begin());
    Trainer trainer(campaign, setup, engine, machine_.thread_count());
    auto outcome = trainer.run(stop);
    const auto reached = trainer.provenance();
    if (!outcome && outcome.error().cause == Cause::not_finite) {
      return fail(Cause::failed, "training diverged in round {} ({}). Lower `learning_rate`.", reached.round.value + 1,
                  outcome.error().message);
    }
    if (reached.round.value == 0) return outcome;
    TRY(write_model_folder(out_, {campaign, trainer.weights(), setup.tokenizer, reached}, format_.chosen()));
    print_model(out_, reached, campaign.manifest, format_.chosen());
    return outcome;
  }

 private:
  std::string file_;
  std::string out_;
  FormatOption format_;
  MachineOptions machine_;
};

}  // namespace

std::unique_ptr<Command> train_command() { return std::make_unique<Train>(); }

}  // namespace potluck
