#include <cmath>

#include "base/wording.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "cli/output.h"
#include "cli/setup.h"
#include "cli/shared_options.h"
#include "hub/forecast.h"
#include "unit/cost.h"
#include "unit/fit_budgets.h"

namespace potluck {
namespace {

constexpr double long_evaluation_seconds = 120;
constexpr double few_rounds = 8;
constexpr double typical_downlink = 50e6;
constexpr std::uint64_t most_volunteers = 1'000'000;

// A campaign that ends sooner never uses a whole month's worth.
std::string say_volume(double bits_per_second, const Forecast& forecast) {
  return format_text("{} a month, {} in all", say_bytes(rounded_count(bits_per_second / 8 * month_seconds)),
                     say_bytes(rounded_count(bits_per_second / 8 * forecast.round_seconds * forecast.rounds)));
}

void print_needs(const Campaign& campaign, std::uint64_t volunteers, const Forecast& forecast) {
  const auto cost = cost_of(campaign, volunteers);
  const auto [up, down] = forecast.volunteer;
  const auto crowd = static_cast<double>(volunteers);
  print_row("round", format_text("about {}{}", say_seconds(forecast.round_seconds),
                                 forecast.held_by.empty() ? "" : format_text(", to keep to `{}`", forecast.held_by)));
  print_row("time", format_text("roughly {} for {}", say_seconds(forecast.round_seconds * forecast.rounds),
                                say_count(rounded_count(forecast.rounds), "round")));
  if (forecast.rounds < few_rounds && 2 * forecast.rounds < static_cast<double>(campaign.manifest.goal.rounds)) {
    print_row("", "a model learns little in so few rounds. Raise the goal, or shorten `round_seconds`");
  }
  print_row("volunteer",
            format_text("{} up and {} down; {}", say_rate(up), say_rate(down), say_volume(up + down, forecast)));
  print_row("hub", format_text("{} in and {} out; {}", say_rate(crowd * up), say_rate(crowd * down),
                               say_volume(crowd * (up + down), forecast)));
  print_row("", format_text("and up to {} for each newcomer", say_bytes(cost.weights + cost.data)));
  print_row("", format_text("about {} of memory and {} of disk; {} more memory to evaluate by itself",
                            say_bytes(cost.hub_memory), say_bytes(cost.hub_disk), say_bytes(cost.evaluator_memory)));
  const auto& policy = campaign.manifest.policy;
  const auto reach = std::uint64_t{policy.keep_checkpoints - 1} * policy.checkpoint_every;
  print_row("heals",
            format_text("reach back at least {}, or about {}, by `keep_checkpoints` and `checkpoint_every`",
                        say_count(reach, "round"), say_seconds(static_cast<double>(reach) * forecast.round_seconds)));
  const auto allowed = static_cast<double>(campaign.manifest.training.hub_traffic);
  if (allowed == 0) return;
  if (crowd * (up + down) / 8 * month_seconds > hub_share::refill * allowed) {
    print_row("", "that is over `hub_traffic` however long a round is, so the campaign would often pause");
  } else if (const auto joining = crowd * static_cast<double>(cost.weights); joining > hub_share::reserve * allowed) {
    const auto seconds = (joining / allowed - hub_share::reserve) / hub_share::refill * month_seconds;
    print_row("", format_text("if all join at once, `hub_traffic` pauses the campaign for {}", say_seconds(seconds)));
  }
}

void print_joining(const Campaign& campaign, const Forecast& forecast) {
  const auto typical = joining_of(campaign, forecast, typical_downlink);
  print_row("joining", format_text("a checkpoint of {}, a first shard of {}, and the steps since",
                                   say_bytes(typical.checkpoint_bytes), say_bytes(typical.data_bytes)));
  const auto print_link = [&](double rate, std::string_view name) {
    const auto joining = joining_of(campaign, forecast, rate);
    const auto time = joining.seconds ? format_text("about {}, with {} to catch up", say_seconds(*joining.seconds),
                                                    say_count(rounded_count(joining.steps), "step"))
                                      : "never, as new steps alone fill it";
    print_row("", format_text("at {} ({}): {}", say_rate(rate), name, time));
  };
  print_link(typical_downlink, "a typical home link");
  const auto downlink = campaign.manifest.training.downlink;
  if (downlink > 0) print_link(static_cast<double>(downlink), "`downlink`");
}

class Check final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options{{.name = "FILE", .into = &file_, .help = "The campaign.toml", .required = true},
                                {.name = "--volunteers",
                                 .into = &volunteers_,
                                 .help = "The crowd to reckon with; by default, `units_per_round`",
                                 .range = {1, most_volunteers}},
                                {.name = "--tensors", .into = &tensors_, .help = "List the model's tensors too"}};
    proxy_.add_to(options);
    return options;
  }

  Result<> run(const std::stop_token& stop) override {
    const auto file = TRY(read_campaign_file(file_));
    const auto campaign = TRY(Campaign::from(TRY(set_up(file, stop, TRY(proxy_.chosen()))).manifest));
    TRY(read_page(file));
    describe_campaign(campaign);
    if (const auto derived = say_derived(file, campaign.manifest); !derived.empty()) print_row("derived", derived);
    if (const auto seconds = cost_of(campaign).evaluation_flops / core_flops; seconds > long_evaluation_seconds) {
      print_row("evaluation",
                format_text("roughly {} each time, on one of the hub's cores. A smaller `holdout` would do.",
                            say_seconds(seconds)));
    }
    const auto volunteers = volunteers_ > 0 ? volunteers_ : campaign.manifest.training.units_per_round;
    const auto forecast = forecast_of(campaign, volunteers);
    print_line(format_text("With {}, each on one core of {:.0f} GFLOP/s", say_count(volunteers, "volunteer"),
                           core_flops / 1e9));
    if (campaign.manifest.data.is_own()) print_row("guess", "that a step uses each weight 1,000 times");
    print_needs(campaign, volunteers, forecast);
    print_joining(campaign, forecast);
    if (!tensors_) return {};
    print_line("Tensors");
    for (const auto& parameter : campaign.graph.parameters) {
      constexpr std::array kinds{"trained", "statistic", "frozen"};
      print_row(kinds.at(std::to_underlying(parameter.kind)), format_text("{} {}", parameter.name, parameter.shape));
    }
    return {};
  }

 private:
  bool tensors_ = false;
  ProxyOption proxy_;
  std::uint64_t volunteers_ = 0;
  std::string file_;
};

}  // namespace

std::unique_ptr<Command> check_command() { return std::make_unique<Check>(); }

}  // namespace potluck
