#include "cli/describe.h"

#include "base/text.h"
#include "base/wording.h"
#include "cli/output.h"
#include "data/shards.h"
#include "unit/cost.h"

namespace potluck {
namespace {

std::string say_tokens(const std::vector<Shard>& shards) {
  std::uint64_t tokens = 0;
  for (const auto& shard : shards) tokens += shard.tokens;
  return say_count(tokens);
}

std::string say_goal(const Manifest& manifest) {
  const auto& goal = manifest.goal;
  auto text = std::format("{} of {} tokens", say_count(goal.rounds, "round"), say_count(manifest.tokens_per_round()));
  if (goal.loss) text += std::format(", or until the loss is {}", *goal.loss);
  if (goal.accuracy) text += std::format(", or until the accuracy is {}", *goal.accuracy);
  return text;
}

}  // namespace

Result<Campaign> local_campaign(const CampaignFile& file, BlobSink& blobs) {
  return Campaign::from(TRY(file.to_manifest(TRY(prepare_data(file, blobs, blobs)))));
}

void describe_campaign(const Campaign& campaign) {
  const auto& manifest = campaign.manifest;
  const auto& [model, data, recipe] = std::tie(manifest.model, manifest.data, manifest.training);
  const auto cost = cost_of(campaign);
  print_line("Campaign " + printable(manifest.name));
  print_row("model", std::format("{} with {} parameters ({}): {}, width {}, context {}", name_of(model.family),
                                 say_count(campaign.graph.size()), say_bytes(cost.weights),
                                 say_count(model.layers, "layer"), model.width, model.context));
  print_row("data",
            std::format("{} tokens to train on and {} held out; tokenizer {}, vocabulary {}", say_tokens(data.train),
                        say_tokens(data.holdout), name_of(data.tokenizer.kind), data.tokenizer.vocabulary()));
  print_row("training", std::format("rule {} with {}, {} a round", name_of(recipe.rule), name_of(recipe.optimizer.kind),
                                    say_count(recipe.units_per_round, "unit")));
  print_row("goal", say_goal(manifest));
  print_row("volunteer", std::format("about {} of memory and {} of disk", say_bytes(cost.volunteer_memory),
                                     say_bytes(cost.volunteer_disk)));
  print_row("traffic",
            std::format("{} down to start, then up to {} up a unit and {} down a round",
                        say_bytes(cost.weights + cost.data), say_bytes(cost.contribution), say_bytes(cost.step)));
}

}  // namespace potluck
