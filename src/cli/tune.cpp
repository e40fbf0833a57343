#include "base/wording.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/setup.h"
#include "cli/split_options.h"
#include "experts/split_caller.h"
#include "experts/tuner.h"

namespace potluck {
namespace {

constexpr std::uint32_t usual_context = 128;
constexpr double rate_for_adapters = 1e-3;
constexpr double rate_for_prompt = 2e-2;

class Tune final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options{
        {.name = "--data", .into = &files_.train, .help = "Your files, folders or globs", .required = true},
        {.name = "--column", .into = &files_.column, .help = "Their column that holds the text"},
        {.name = "--out", .into = &out_, .help = "The folder for the adapters or the prompt", .required = true},
        {.name = "--lora-rank", .into = &rank_, .help = "Of the adapters; by default 8", .range = {1, 1024}},
        {.name = "--lora-targets",
         .into = &targets_,
         .help = "Patterns of the layers to adapt; by default, every linear one"},
        {.name = "--prompt-tokens",
         .into = &prompt_tokens_,
         .help = "Train a prompt of so many, and no adapters",
         .range = {1, 4096}},
        {.name = "--steps", .into = &steps_, .help = "How many batches to learn from", .range = {1, 10'000'000}},
        {.name = "--batch", .into = &batch_, .help = "Samples in each", .range = {1, 4096}},
        {.name = "--context",
         .into = &context_,
         .help = "Tokens in a sample; by default 128, or what fits",
         .range = {2, 32'768}},
        {.name = "--learning-rate",
         .into = &rate_,
         .help = "By default 0.001, and 0.02 for a prompt",
         .range = {1e-9, 100}},
        {.name = "--seed", .into = &seed_, .help = "For the samples and the first values", .range = seed_range}};
    link_.add_to(options);
    hosts_.add_to(options);
    machine_.add_to(options);
    return options;
  }

  Result<> run(const std::stop_token& stop) override {
    const bool shaped = rank_ > 0 || !targets_.empty();
    if (prompt_tokens_ > 0 && shaped)
      return fail(Cause::input, "train either a prompt or adapters: leave out --prompt-tokens, or the --lora options.");
    if (!hosts_.adapter.empty() && (shaped || prompt_tokens_ > 0))
      return fail(Cause::input,
                  "--adapter goes on with what that folder has, so leave out --prompt-tokens and the --lora options.");
    TRY(Tuning::claim(out_));
    const auto caller = TRY(hosts_.open(link_, stop));
    auto ends = TRY(caller->load_ends(machine_.engine_options(), stop));
    auto tuning = TRY(first_tuning(caller->split(), ends));
    SplitModel model(caller->split(), ends, *caller->pipeline, tuning);
    const auto tuner = TRY(Tuner::prepare(caller->place->campaign.manifest, *caller->tokenizer, files_,
                                          TRY(recipe_for(model, tuning)), preparing_options(stop)));
    const auto before = TRY(tuner->held_out_loss(model, stop));
    const auto outcome = train(*tuner, model, tuning, stop);
    // What was learnt before hosts left or Ctrl-C came is worth keeping.
    if (tuner->steps_done() == 0) return outcome;
    TRY(tuning.write(out_, caller->base()));
    print_line(format_text("saved {} after {} in {}", say_count(tuning.values.size(), "value"),
                           say_count(tuner->steps_done(), "step"), out_));
    TRY(auto(outcome));
    if (const auto after = TRY(tuner->held_out_loss(model, stop)); before && after)
      print_line(format_text("held-out loss {:.4f}, from {:.4f}", *after, *before));
    print_line(
        format_text("try it: potluck generate {} --split --adapter {}", shell_word(link_.link), shell_word(out_)));
    return {};
  }

 private:
  Result<Tuning> first_tuning(const Split& split, const EngineProcess& ends) const {
    if (!hosts_.adapter.empty()) return Tuning::read(split, hosts_.adapter);
    if (prompt_tokens_ > 0)
      return Tuning::with_prompt(split, static_cast<std::uint32_t>(prompt_tokens_), ends.weights(), seed_);
    const auto rank = rank_ > 0 ? static_cast<std::uint32_t>(rank_) : 8;
    return Tuning::with_adapters(split, {.rank = rank, .alpha = 2.0 * rank, .targets = targets_}, seed_);
  }

  Result<TuneRecipe> recipe_for(const SplitModel& model, const Tuning& tuning) const {
    if (context_ > model.longest_sample())
      return fail(Cause::input, "this model's hosts take samples of up to {}. Lower --context.",
                  say_count(model.longest_sample(), "token"));
    const auto usual_rate = tuning.prompt_tokens > 0 ? rate_for_prompt : rate_for_adapters;
    return TuneRecipe{
        .optimizer = {.kind = OptimizerKind::adamw, .learning_rate = rate_ > 0 ? rate_ : usual_rate, .weight_decay = 0},
        .steps = steps_,
        .batch = static_cast<std::uint32_t>(batch_),
        .context =
            context_ > 0 ? static_cast<std::uint32_t>(context_) : std::min(usual_context, model.longest_sample()),
        .seed = seed_};
  }

  Result<> train(Tuner& tuner, SplitModel& model, Tuning& tuning, const std::stop_token& stop) const {
    Progress progress(steps_);
    while (tuner.steps_done() < steps_) {
      const auto loss = tuner.step(model, tuning, stop);
      if (!loss && loss.error().cause == Cause::not_finite)
        return fail(Cause::failed, "training has diverged. Lower --learning-rate.");
      if (!loss) return std::unexpected(loss.error());
      progress.show(tuner.steps_done(), format_text("loss {:.3f}", *loss));
    }
    return {};
  }

  LinkOptions link_;
  SplitOptions hosts_;
  MachineOptions machine_;
  DataFiles files_;
  std::string out_;
  std::uint64_t rank_ = 0;
  std::vector<std::string> targets_;
  std::uint64_t prompt_tokens_ = 0;
  std::uint64_t steps_ = 200;
  std::uint64_t batch_ = 8;
  std::uint64_t context_ = 0;
  double rate_ = 0;
  std::uint64_t seed_ = 0;
};

}  // namespace

std::unique_ptr<Command> tune_command() { return std::make_unique<Tune>(); }

}  // namespace potluck
