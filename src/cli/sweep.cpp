#include <cmath>

#include "base/text.h"
#include "base/wording.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/setup.h"
#include "cli/shared_options.h"
#include "cli/sweep_folder.h"
#include "hub/forecast.h"
#include "unit/cost.h"
#include "unit/evaluate.h"
#include "unit/trainer.h"

namespace potluck {
namespace {

// Runs the cells that its folder lacks, one after another on one engine.
class Sweeper {
 public:
  Sweeper(const Setup& setup, Grid grid, bool own_outer_rate, const MachineOptions& machine, std::stop_token stop)
      : setup_(setup),
        grid_(std::move(grid)),
        own_outer_rate_(own_outer_rate),
        machine_(machine),
        stop_(std::move(stop)) {}

  Result<> run(const Campaign& campaign, const fs::path& out) {
    TRY(check_cells());
    start_ = TRY(setup_.weights(campaign));
    auto folder = TRY(SweepFolder::open(out, campaign.manifest, start_.values(), grid_.tokens));
    report_ = {
        .name = campaign.manifest.name,
        .length = say_count(grid_.tokens, campaign.manifest.counted()),
        .dense_bytes = sizeof(float) * static_cast<double>(campaign.graph.size()) * static_cast<double>(grid_.batches)};
    gather(folder);
    announce(campaign);
    auto engine = TRY(engine_for(campaign, machine_.chosen_device(), machine_.thread_count()));
    TRY(engine.start(stop_));
    std::ranges::copy(start_.values(), engine.weights().begin());
    report_.start_loss = TRY(held_out_loss(engine));
    if (const auto outcome = run_cells(engine, folder); !outcome) {
      print_line(format_text("\nStopped with {} of {} saved in {}. The same command goes on from there.",
                             report_.results.size(), say_count(grid_.cells.size(), "cell"), out.string()));
      return outcome;
    }
    TRY(folder.write(report_));
    print_line(format_text("\nWrote sweep.csv, sweep.md and sweep.svg in {}\n\n{}\n\n{}", out.string(),
                           sweep_table(report_), sweep_answer(report_)));
    return {};
  }

 private:
  Result<Campaign> campaign_of(const GridCell& cell) const {
    return cell_campaign(setup_.manifest, grid_, cell, own_outer_rate_);
  }

  // So that the last cell's trouble does not show only hours from now.
  Result<> check_cells() {
    std::uint64_t memory = 0;
    for (const auto& cell : grid_.cells) {
      if (stop_.stop_requested()) return fail(Cause::cancelled, "stopped");
      const auto campaign = TRY(campaign_of(cell));
      const auto cost = cost_of(campaign);
      memory = std::max(memory, cost.volunteer_memory + Trainer::memory_bytes(campaign) + cost.weights);
      ids_.push_back(campaign.id);
    }
    return check_memory(memory);
  }

  void gather(const SweepFolder& folder) {
    report_.results.clear();
    for (std::size_t i = 0; i < ids_.size(); ++i) {
      const auto* found = folder.find(ids_[i]);
      if (found == nullptr) continue;
      report_.results.push_back(*found);
      report_.results.back().cell = grid_.cells[i];
    }
  }

  std::size_t cells_left() const { return grid_.cells.size() - report_.results.size(); }

  void announce(const Campaign& campaign) const {
    const auto& manifest = campaign.manifest;
    const auto cost = cost_of(campaign);
    const auto units = static_cast<double>(grid_.tokens) / static_cast<double>(manifest.tokens_per_unit());
    const auto seconds = (units * cost.unit_flops + cost.evaluation_flops) / core_flops / machine_.thread_count();
    print_line(format_text("Sweeping {}: {} of {} each", printable(manifest.name),
                           say_count(grid_.cells.size(), "cell"), report_.length));
    if (!report_.results.empty())
      print_row("saved", format_text("{} from before", say_count(report_.results.size(), "cell")));
    if (cells_left() == 0) return;
    print_row("time", format_text("roughly {} on {}, at {:.0f} GFLOP/s each. --tokens shortens it.",
                                  say_seconds(seconds * static_cast<double>(cells_left())),
                                  say_count(machine_.threads, "core"), core_flops / 1e9));
  }

  Result<double> held_out_loss(EngineProcess& engine) const {
    const auto loss = TRY(evaluate_campaign(engine, setup_.manifest, *setup_.data.blobs, std::nullopt, {}, stop_)).loss;
    if (!loss) return fail(Cause::input, "the held-out data has nothing to score. Raise `holdout`.");
    if (!std::isfinite(*loss)) return fail(Cause::not_finite, "the held-out loss is not finite");
    return *loss;
  }

  Result<> run_cells(EngineProcess& engine, SweepFolder& folder) {
    const auto begun = clock_now();
    double timed = 0;
    for (std::size_t i = 0; i < grid_.cells.size(); ++i) {
      if (folder.find(ids_[i]) != nullptr) continue;
      const auto result = TRY(run_cell(engine, grid_.cells[i]));
      TRY(folder.add(result));
      gather(folder);
      TRY(folder.write(report_));
      const auto left = seconds_of(clock_now() - begun) / ++timed * static_cast<double>(cells_left());
      print_line(format_text("{}/{} {}: {}{}", report_.results.size(), grid_.cells.size(), result.cell.say(),
                             result.loss ? format_text("loss {:.4f}", *result.loss) : "diverged",
                             cells_left() > 0 ? format_text(" ({} to go)", say_seconds(left)) : ""));
    }
    return {};
  }

  Result<double> train(Trainer& trainer, EngineProcess& engine, const GridCell& cell) const {
    const auto rounds = grid_.batches / cell.steps;
    StageProgress progress;
    while (trainer.round().value < rounds) {
      const auto loss = TRY(trainer.run_round(stop_));
      progress.show(format_text("{}: loss {:.3f}", cell.say(), loss),
                    static_cast<double>(trainer.round().value) / static_cast<double>(rounds));
    }
    return held_out_loss(engine);
  }

  Result<CellResult> run_cell(EngineProcess& engine, const GridCell& cell) const {
    const auto campaign = TRY(campaign_of(cell));
    std::ranges::copy(start_.values(), engine.weights().begin());
    Trainer trainer(campaign, *setup_.data.blobs, engine, machine_.thread_count());
    const auto loss = train(trainer, engine, cell);
    if (!loss && loss.error().cause != Cause::not_finite) return std::unexpected(loss.error());
    return CellResult{.cell = cell,
                      .campaign = campaign.id,
                      .loss = loss ? std::optional(*loss) : std::nullopt,
                      .rounds = trainer.round().value,
                      .up = trainer.bytes_up(),
                      .down = trainer.bytes_down()};
  }

  const Setup& setup_;
  Grid grid_;
  bool own_outer_rate_;
  const MachineOptions& machine_;
  std::stop_token stop_;
  std::vector<CampaignId> ids_;  // of the grid's cells
  Bulk start_;
  SweepReport report_;
};

class Sweep final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options{
        {.name = "FILE", .into = &file_, .help = "The campaign.toml", .required = true},
        {.name = "--steps",
         .into = &choice_.steps,
         .help = "Local steps, such as 10,50,200. By default the campaign's, about a quarter of it and four times it"},
        {.name = "--keep",
         .into = &choice_.keep,
         .help = "Values sent of each 4,096, or `dense`. By default dense, the campaign's and an eighth of it"},
        {.name = "--frozen",
         .into = &choice_.frozen,
         .help = "Layers that each unit leaves untrained. By default none and half"},
        {.name = "--frozen-by",
         .into = &choice_.frozen_by,
         .help = "Whether a round's units freeze the same layers, or each unit its own",
         .choices = {"round", "unit", "both"}},
        {.name = "--tokens",
         .into = &choice_.tokens,
         .help = "What each cell trains. By default the campaign's goal",
         .range = {1, 1e15}},
        {.name = "--out", .into = &out_, .help = "The folder for the table and the plot. A sweep there is resumed"}};
    machine_.add_to(options);
    proxy_.add_to(options);
    return options;
  }

  Result<> run(const std::stop_token& stop) override {
    if (out_.empty()) return fail(Cause::input, "--out needs the name of a folder.");
    const auto file = TRY(read_campaign_file(file_));
    if (file.model.hosted) return fail(Cause::input, "a sweep runs on this machine alone. Remove `hosted`.");
    const auto setup = TRY(set_up(file, stop, TRY(proxy_.chosen())));
    if (setup.manifest.data.holdout.empty()) {
      return file.blame("data.holdout", "a sweep compares held-out loss. Set `holdout` above 0.");
    }
    const auto campaign = TRY(Campaign::from(setup.manifest));
    auto grid = TRY(make_grid(choice_, campaign));
    return Sweeper(setup, std::move(grid), file.settings.contains("training.outer_rate"), machine_, stop)
        .run(campaign, out_);
  }

 private:
  std::string file_;
  std::string out_ = "sweep";
  GridChoice choice_;
  MachineOptions machine_;
  ProxyOption proxy_;
};

}  // namespace

std::unique_ptr<Command> sweep_command() { return std::make_unique<Sweep>(); }

}  // namespace potluck
