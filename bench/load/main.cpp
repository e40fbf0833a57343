// crowd load SETTINGS: a crowd at a real hub, by the JSON of a Load.
// crowd simulate VOLUNTEERS: a crowd in the simulator, among churn, partitions and crashes. It prints what happened.
#include <iostream>

#include "../probe_main.h"
#include "base/json.h"
#include "base/random.h"
#include "base/text.h"
#include "load.h"
#include "sim/simulation.h"

namespace potluck {
namespace {

using std::chrono::seconds;

// The least model there is, as each simulated volunteer holds its weights.
Manifest least_manifest() {
  return {.name = "crowd",
          .model = {.layers = 1, .width = 4, .context = 4, .heads = 1, .vocabulary = 3},
          .data = {.encoding = {.tokenizer = TokenizerSpec{.kind = "chars", .vocabulary = 3}},
                   .train = {{.bytes = 108, .tokens = 100}}},
          .training = {.round_seconds = 30},
          .goal = {.rounds = 5},
          .policy = {.lease_seconds = 30, .checkpoint_every = 3, .keep_checkpoints = 2, .evaluate_every = 0},
          .trust = {.new_keys_per_minute = 1'000'000, .audit_rate = 0}};
}

Result<> run_simulation(std::uint32_t volunteers) {
  Scenario scenario{.manifest = least_manifest(),
                    .volunteers = volunteers,
                    .faults = {.lost = 0.002,
                               .doubled = 0.01,
                               .garbled = 0.001,
                               .hub_crash = seconds(70),
                               .volunteer_crash = seconds(1000),
                               .partition = seconds(60)},
                    .unit_time = seconds(30),
                    .arrival_time = seconds(20),
                    .tick = seconds(2),
                    .disk_time = Duration(2)};
  Random random(0, Stream::faults);
  for (std::uint32_t number = 0; number < volunteers; ++number) {
    auto& household = scenario.households.emplace_back(Household{.speed = 0.5 + random.fraction()});
    if (number % 5 == 0) household.leaves = seconds(30 + random.below(120));
    if (number % 5 == 1) household.arrives = seconds(random.below(120));
  }
  const auto tally = TRY(simulate(scenario));
  std::cout << print_json({{"simulated seconds", seconds_of(tally.elapsed)},
                           {"most volunteers at the hub at once", tally.most_present},
                           {"units merged", tally.merged_units},
                           {"crashes of the hub", tally.hub_crashes},
                           {"crashes of volunteers", tally.volunteer_crashes},
                           {"partitions", tally.partitions},
                           {"messages that those cut off", tally.cut_off},
                           {"answers that said later", tally.busy}})
            << '\n';
  return {};
}

Result<> run(std::span<const std::string> words) {
  if (words.size() == 2 && words[0] == "load") return run_load(TRY(parse_record<Load>(words[1], "the settings")));
  const auto count = words.size() == 2 && words[0] == "simulate" ? parse_count(words[1]) : std::nullopt;
  if (!count || *count > 1'000'000)
    return fail(Cause::input, "usage: crowd load SETTINGS, or crowd simulate VOLUNTEERS");
  return run_simulation(static_cast<std::uint32_t>(*count));
}

}  // namespace
}  // namespace potluck

int main(int count, char** words) { return potluck::run_probe(count, words, potluck::run); }
