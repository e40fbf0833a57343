#include "cli/describe.h"

#include "base/text.h"
#include "base/wording.h"
#include "cli/output.h"
#include "privacy/accountant.h"
#include "protocol/traffic.h"
#include "spec/experts.h"
#include "unit/cost.h"

namespace potluck {
namespace {

std::string say_hosted(const Campaign& campaign) {
  const ExpertLayers layers(campaign.graph);
  const auto context = campaign.graph.model.context;
  std::uint64_t parameters = 0;
  std::uint64_t values = 0;
  for (const auto& layer : layers.all()) {
    const auto& own = campaign.graph.layers[layer.index];
    const std::uint64_t rows = own.shape.form == Shape::Form::sequence && !layer.takes_sequences() ? context : 1;
    parameters += layer.count * layer.expert->size();
    // Forward an input goes and an output comes. Backward both go, and one of the input's size comes.
    values += rows * own.spec.top * (3 * layer.input_values(context) + 2 * layer.output_values(context));
  }
  return format_text("{} with {} parameters. Calls to them take {} a batch, beside all traffic and time below",
                     say_count(layers.count(), "expert"), say_count(parameters),
                     say_bytes(sizeof(float) * values * campaign.manifest.training.batch));
}

std::string say_sizes(const Graph& graph) {
  const auto& model = graph.model;
  if (model.family == Family::own) return say_count(model.tensors.size(), "tensor") + ", for a script of its own";
  if (model.family == Family::graph) return say_count(model.graph.size(), "written layer");
  if (model.family == Family::resnet) return format_text("blocks {}, widths {}", model.blocks, model.widths);
  const auto sizes = format_text("{}, width {}", say_count(model.layers, "layer"), model.width);
  return model.input == Input::text ? format_text("{}, context {}", sizes, model.context) : sizes;
}

std::string say_start(const Campaign& campaign) {
  const auto& model = campaign.graph.model;
  const auto& base = campaign.manifest.base;
  const auto trained = campaign.graph.size(TensorKind::trained);
  auto text = base ? "from " + base->name : "from nothing";
  if (model.new_head) text += ", with a new head";
  if (model.lora.rank > 0) text += format_text(", with adapters of rank {}", model.lora.rank);
  return campaign.graph.size(TensorKind::frozen) == 0
             ? text
             : format_text("{}; {} are trained", text, say_count(trained, "parameter"));
}

std::string say_encoding(const Manifest& manifest) {
  const auto& encoding = manifest.data.encoding;
  if (encoding.tokenizer) {
    return format_text("tokenizer {}, vocabulary {}", encoding.tokenizer->kind, encoding.tokenizer->vocabulary);
  }
  auto text = encoding.image ? format_text("{0} × {0}, {1}", encoding.image->side,
                                           encoding.image->channels == 1 ? "grey" : "colour")
                             : say_count(encoding.features(), "feature");
  const auto label = std::ranges::find(encoding.columns, ColumnKind::label, &ColumnSpec::kind);
  if (label != encoding.columns.end()) text += format_text(", to predict column {}", shortened(label->name, 40));
  if (manifest.model.task != Task::classify) return format_text("{}, task {}", text, name_of(manifest.model.task));
  text += format_text(", {} classes: ", say_count(encoding.classes.size()));
  constexpr std::size_t most_named = 10;
  for (std::size_t i = 0; i < std::min(most_named, encoding.classes.size()); ++i) {
    text += (i > 0 ? ", " : "") + shortened(encoding.classes[i], 24);
  }
  return encoding.classes.size() > most_named ? text + ", …" : text;
}

std::string say_data(const Manifest& manifest) {
  const auto& data = manifest.data;
  if (data.is_own()) return "whatever each volunteer's script reads";
  if (data.is_local()) {
    return format_text("each member's own, with {:.3g}% held out; {}", 100 * data.held_share, say_encoding(manifest));
  }
  return format_text("{} to train on and {} held out; {}", say_count(data.train_tokens(), manifest.counted()),
                     say_count(data.holdout_tokens()), say_encoding(manifest));
}

void print_privacy(const Manifest& manifest) {
  const auto& privacy = manifest.privacy;
  const auto members = say_count(manifest.training.units_per_round, "member");
  print_row("privacy", manifest.has_secure_sum()
                           ? format_text("the hub sees only sums, of at least {} of the {}", privacy.threshold, members)
                           : format_text("the hub sees the work of each of the {}, which tells of its data", members));
  if (!privacy.is_differential()) return print_row("", "there is no noise, so the model itself may tell of the data");
  const Accountant accountant(privacy);
  print_row("", format_text("with noise {} and sampling {}, {} spend epsilon {:.5g} of {} for each {}, at delta {}",
                            privacy.noise, privacy.sampling, say_count(accountant.most_attempts(), "attempt"),
                            accountant.epsilon_after(accountant.most_attempts()), privacy.epsilon, manifest.counted(),
                            privacy.delta));
}

std::string say_goal(const Manifest& manifest) {
  const auto& goal = manifest.goal;
  const auto& recipe = manifest.training;
  auto text = goal.tokens ? say_count(*goal.tokens, manifest.counted()) : say_count(goal.rounds, "round");
  if (recipe.pace == Pace::fixed || recipe.rule == Rule::sync) {
    text += " of " + say_count(manifest.tokens_per_round(), manifest.counted());
  }
  if (goal.loss) text += format_text(", or until the loss is {}", *goal.loss);
  if (goal.accuracy) text += format_text(", or until the accuracy is {}", *goal.accuracy);
  return text;
}

std::string say_pace(const Recipe& recipe) {
  if (recipe.pace == Pace::fixed) return say_count(recipe.units_per_round, "unit") + " a round";
  if (recipe.rule == Rule::sync) return "each machine does as much of a round as it can";
  const auto length = recipe.round_seconds > 0 ? say_seconds(recipe.round_seconds)
                                               : say_count(recipe.local_steps, "step") + " of the mean machine";
  return format_text("each machine does as much as it can in rounds of {}", length);
}

// Otherwise they follow the speed of the machines.
void print_rates(const Campaign& campaign) {
  const TrafficModel traffic(campaign);
  const auto wanted = campaign.manifest.training.round_seconds;
  const auto seconds = std::min(std::max(wanted, traffic.shortest_round(1)), longest_round_seconds);
  if (seconds == 0) return;
  const auto rates = traffic.rates(seconds);
  print_row("link", format_text("about {} up and {} down on average, with rounds of {}", say_rate(rates.up),
                                say_rate(rates.down), say_seconds(seconds)));
}

}  // namespace

void describe_campaign(const Campaign& campaign) {
  const auto& manifest = campaign.manifest;
  const auto& [graph, data, recipe] = std::tie(campaign.graph, manifest.data, manifest.training);
  const auto cost = cost_of(campaign);
  print_line("Campaign " + printable(manifest.name));
  print_row("model", format_text("{} with {} parameters ({}): {}", name_of(graph.model.family), say_count(graph.size()),
                                 say_bytes(cost.weights), say_sizes(graph)));
  if (graph.model.hosted) print_row("hosted", say_hosted(campaign));
  if (manifest.base || graph.size(TensorKind::frozen) > 0) print_row("start", say_start(campaign));
  print_row("data", say_data(manifest));
  if (data.is_local()) print_privacy(manifest);
  print_row("training",
            format_text("rule {} with {}; {}", name_of(recipe.rule),
                        data.is_own() ? "the script's optimizer" : name_of(recipe.optimizer.kind), say_pace(recipe)));
  if (!data.is_at_hub()) print_row("audits", "units cannot be audited, as no other machine has their data");
  if (has_memory(recipe.upload) && data.is_at_hub()) {
    print_row("audits", format_text("units cannot be audited, as under {} each depends on its machine's earlier ones",
                                    name_of(recipe.upload)));
  }
  print_row("goal", say_goal(manifest));
  if (!manifest.licence.empty()) print_row("licence", manifest.licence);
  if (manifest.releases.is_restricted()) {
    print_row("releases",
              "only for volunteers with a credit of " + say_count(manifest.releases.credit, manifest.counted()));
  }
  const auto least = say_bytes(cost.frugal_memory);
  print_row("volunteer",
            format_text("about {} of memory{} and {} of disk", say_bytes(cost.volunteer_memory),
                        least == say_bytes(cost.volunteer_memory) ? "" : format_text(" (at least {})", least),
                        say_bytes(cost.volunteer_disk)));
  print_row(
      "traffic",
      format_text("{} down to start, up to {} of data as it is needed, then up to {} up a unit and {} down a round",
                  say_bytes(cost.weights), say_bytes(cost.data), say_bytes(cost.contribution), say_bytes(cost.step)));
  print_rates(campaign);
}

}  // namespace potluck
