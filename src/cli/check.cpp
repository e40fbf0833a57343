#include "base/wording.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "cli/output.h"
#include "cli/setup.h"
#include "unit/cost.h"

namespace potluck {
namespace {

// What one recent core sustains on the reference campaign, in 32-bit floats.
constexpr double core_flops = 60e9;
constexpr double long_evaluation_seconds = 120;

class Check final : public Command {
 public:
  std::vector<Option> options() override {
    return {{.name = "FILE", .into = &file_, .help = "The campaign.toml", .required = true},
            {.name = "--tensors", .into = &tensors_, .help = "List the model's tensors too"}};
  }

  Result<> run(const std::stop_token& stop) override {
    const auto campaign = TRY(Campaign::from(TRY(set_up(TRY(read_campaign_file(file_)), stop)).manifest));
    describe_campaign(campaign);
    const auto cost = cost_of(campaign);
    const auto units = campaign.manifest.training.units_per_round;
    const auto rounds = static_cast<double>(campaign.manifest.goal.rounds);
    const auto in_all = [&](std::uint64_t bytes) {
      return say_bytes(static_cast<std::uint64_t>(std::min(1e19, static_cast<double>(bytes) * rounds * units)));
    };
    print_row("hub", std::format("about {} of memory and {} of disk; in all {} in, and {} out to {}",
                                 say_bytes(cost.hub_memory), say_bytes(cost.hub_disk), in_all(cost.contribution),
                                 in_all(cost.step), say_count(units, "volunteer")));
    const auto unit = cost.unit_flops / core_flops;
    print_row("time", std::format("roughly {} a unit on one core (at {:.0f} GFLOP/s): {} alone, {} with {}",
                                  say_seconds(unit), core_flops / 1e9, say_seconds(unit * rounds * units),
                                  say_seconds(unit * rounds), say_count(units, "volunteer")));
    if (const auto seconds = cost.evaluation_flops / core_flops; seconds > long_evaluation_seconds) {
      print_row("evaluation",
                std::format("roughly {} each time, on one of the hub's cores. A smaller `holdout` would do.",
                            say_seconds(seconds)));
    }
    if (!tensors_) return {};
    for (const auto& parameter : campaign.graph.parameters) {
      constexpr std::array kinds{"trained", "statistic", "frozen"};
      print_row(kinds.at(std::to_underlying(parameter.kind)), std::format("{} {}", parameter.name, parameter.shape));
    }
    return {};
  }

 private:
  bool tensors_ = false;
  std::string file_;
};

}  // namespace

std::unique_ptr<Command> check_command() { return std::make_unique<Check>(); }

}  // namespace potluck
