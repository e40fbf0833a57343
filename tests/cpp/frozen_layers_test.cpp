#include "spec/frozen_layers.h"

#include <set>

#include "expect.h"

namespace potluck::frozen_layers_test {
namespace {

ModelSpec model_of(Family family, std::uint32_t layers) {
  auto model = default_model(family);
  model.layers = layers;
  model.vocabulary = model.outputs = model.features = model.channels = 3;
  model.image = 32;
  return model;
}

Graph graph_of(const ModelSpec& model) { return build_graph(completed(model)); }

std::set<std::string> names_in(const Graph& graph, const std::vector<std::size_t>& tensors) {
  std::set<std::string> names;
  for (const auto tensor : tensors) names.insert(graph.parameters[tensor].name);
  return names;
}

// The most that two layers differ in how often these units train them. Each layer must be an MLP's.
int unevenness(const Graph& graph, const std::vector<Freezing>& units) {
  std::vector<int> frozen(graph.parameters.size());
  for (const auto& unit : units) {
    for (const auto tensor : unit.tensors) ++frozen[tensor];
  }
  return std::ranges::max(frozen) - std::ranges::min(frozen);
}

TEST(FrozenLayers, FamiliesCountTheirBlocksOrTheirLayersWithWeights) {
  EXPECT_EQ(freezable_layers(graph_of(model_of(Family::gpt2, 12))), 12);
  EXPECT_EQ(freezable_layers(graph_of(model_of(Family::llama, 3))), 3);
  EXPECT_EQ(freezable_layers(graph_of(model_of(Family::mlp, 3))), 4);
  EXPECT_EQ(freezable_layers(graph_of(model_of(Family::albert, 1))),
            freezable_layers(graph_of(model_of(Family::albert, 5))));
  auto resnet = model_of(Family::resnet, 1);
  resnet.blocks = {2, 3};
  resnet.widths = {8, 16};
  const auto graph = graph_of(resnet);
  EXPECT_EQ(freezable_layers(graph), 5);
  for (const auto tensor : freezing_for(graph, {.frozen_layers = 4}, {}, 0).tensors) {
    EXPECT_EQ(graph.parameters[tensor].kind, TensorKind::trained);
  }
}

TEST(FrozenLayers, BlockFreezesWholeAndAlone) {
  const auto graph = graph_of(model_of(Family::gpt2, 12));
  for (std::uint64_t round = 0; round < 12; ++round) {
    const auto frozen = names_in(graph, freezing_for(graph, {.frozen_layers = 1}, {round}, 0).tensors);
    const auto& first = *frozen.begin();
    const auto block = first.substr(0, first.find(".attn") + 1);
    std::set<std::string> whole;
    for (const auto& parameter : graph.parameters) {
      if (parameter.name.starts_with(block)) whole.insert(parameter.name);
    }
    EXPECT_EQ(frozen, whole);
  }
}

TEST(FrozenLayers, OnlyWhatIsTrainedCounts) {
  auto model = model_of(Family::gpt2, 4);
  model.freeze = {"h.[01]"};
  EXPECT_EQ(freezable_layers(graph_of(model)), 2);
  model.freeze = {};
  model.lora.rank = 2;
  const auto graph = graph_of(model);
  EXPECT_THAT(names_in(graph, freezing_for(graph, {.frozen_layers = 1}, {}, 0).tensors),
              testing::AllOf(testing::SizeIs(8), testing::Each(HasSubstr("lora_"))));
}

TEST(FrozenLayers, FreezingEveryLayerIsRefused) {
  const auto graph = graph_of(model_of(Family::gpt2, 4));
  EXPECT_FALSE(find_freezing_conflict(graph, {.frozen_layers = 3}));
  const auto conflict = must(find_freezing_conflict(graph, {.frozen_layers = 4}));
  EXPECT_EQ(conflict.key, "training.frozen_layers");
  EXPECT_THAT(conflict.message, HasSubstr("at most 3"));
}

TEST(FrozenLayers, RoundsShareOneChoiceAndTakeTheLayersInTurn) {
  const auto graph = graph_of(model_of(Family::mlp, 5));
  for (std::uint32_t count = 1; count < 6; ++count) {
    const Recipe recipe{.seed = count, .frozen_layers = count};
    std::vector<Freezing> rounds;
    for (std::uint64_t round = 3; round < 20; ++round) {
      rounds.push_back(freezing_for(graph, recipe, {round}, 0));
      EXPECT_EQ(rounds.back().tensors.size(), 2 * count);
      EXPECT_EQ(rounds.back().tensors, freezing_for(graph, recipe, {round}, 3).tensors);
      EXPECT_TRUE(rounds.back().boosted.empty());
      EXPECT_LE(unevenness(graph, rounds), 1);
    }
  }
}

TEST(FrozenLayers, UnitsOfOneRoundCoverTheLayersEvenly) {
  const auto graph = graph_of(model_of(Family::mlp, 5));
  for (const auto& [pace, first] : {std::pair{Pace::fixed, 0U}, {Pace::elastic, 4'000'000'000U}}) {
    for (std::uint32_t count = 1; count < 6; ++count) {
      const Recipe recipe{.pace = pace, .units_per_round = 9, .frozen_layers = count, .frozen_by = FrozenBy::unit};
      std::vector<Freezing> units;
      for (std::uint32_t slot = first; slot < first + 9; ++slot) {
        units.push_back(freezing_for(graph, recipe, {7}, slot));
        EXPECT_EQ(units.back().tensors.size(), 2 * count);
        EXPECT_EQ(units.back().boosted.size(), 2 * (6 - count));
        EXPECT_LE(unevenness(graph, units), 1);
      }
    }
  }
}

TEST(FrozenLayers, LoneVolunteerReachesEveryLayer) {
  const auto graph = graph_of(model_of(Family::mlp, 4));
  const Recipe recipe{.pace = Pace::elastic, .frozen_layers = 4, .frozen_by = FrozenBy::unit};
  std::set<std::size_t> trained;
  for (std::uint32_t round = 0; round < 40; ++round)
    trained.insert_range(freezing_for(graph, recipe, {round}, round).boosted);
  EXPECT_EQ(trained.size(), graph.parameters.size());
}

TEST(FrozenLayers, BoostUndoesTheOthersZerosAndNoMore) {
  const auto graph = graph_of(model_of(Family::gpt2, 8));
  const auto boost = [&](std::uint32_t units, std::uint32_t frozen) {
    return freezing_for(graph, {.units_per_round = units, .frozen_layers = frozen, .frozen_by = FrozenBy::unit}, {}, 0)
        .boost;
  };
  EXPECT_EQ(boost(4, 4), 2);
  EXPECT_EQ(boost(4, 7), 4);
  EXPECT_EQ(boost(1, 4), 1);
}

TEST(FrozenLayers, SeedDecidesTheOrder) {
  const auto graph = graph_of(model_of(Family::mlp, 20));
  EXPECT_NE(freezing_for(graph, {.seed = 1, .frozen_layers = 5}, {}, 0).tensors,
            freezing_for(graph, {.seed = 2, .frozen_layers = 5}, {}, 0).tensors);
}

}  // namespace
}  // namespace potluck::frozen_layers_test
