#include "fixtures.h"
#include "spec/campaign_file.h"
#include "unit/cost.h"
#include "unit/writer.h"
#include "update/stepper.h"

namespace potluck::graph_test {
namespace {

using testing::AllOf;

Result<CampaignFile> file_of(const std::string& model) {
  return parse_campaign_file("[model]\n" + model + "\n[data]\ntrain = 'a'\n", "c.toml");
}

Graph graph_of(const std::string& keys, std::uint32_t vocabulary_or_classes) {
  auto model = must(file_of(keys)).model;
  model.vocabulary = model.outputs = vocabulary_or_classes;
  model.features = model.channels = 3;
  model.image = model.image == 0 ? 32 : model.image;
  return build_graph(model);
}

std::vector<std::string> names_in(const Graph& graph, TensorKind kind) {
  std::vector<std::string> names;
  for (const auto& parameter : graph.parameters) {
    if (parameter.kind == kind) names.push_back(parameter.name);
  }
  return names;
}

std::string table_graph(const std::string& layers) {
  return "family = 'graph'\ninput = 'table'\nlayer = [\n" + layers + "]";
}

// The counts are those of the published models.
TEST(Families, HaveThePublishedSizes) {
  EXPECT_EQ(graph_of("preset = 'small'", 50'257).size(), 124'439'808);
  EXPECT_EQ(graph_of("preset = 'medium'", 50'257).size(), 354'823'168);
  EXPECT_EQ(graph_of("preset = 'large'", 50'257).size(), 774'030'080);
  EXPECT_EQ(graph_of("preset = 'xl'", 50'257).size(), 1'557'611'200);
  EXPECT_EQ(graph_of("family = 'resnet'", 1000).size(TensorKind::trained), 11'689'512);
  EXPECT_EQ(graph_of("family = 'resnet'\ndepth = 34", 1000).size(TensorKind::trained), 21'797'672);
  EXPECT_EQ(graph_of("family = 'resnet'\ndepth = 50", 1000).size(TensorKind::trained), 25'557'032);
  EXPECT_EQ(graph_of("family = 'llama'\nlayers = 30\nwidth = 576\nheads = 9\nkv_heads = 3", 49'152).size(),
            134'515'008);
}

TEST(Families, AlbertsLayersShareTheirWeights) {
  EXPECT_EQ(graph_of("family = 'albert'\nlayers = 1", 100).size(),
            graph_of("family = 'albert'\nlayers = 9", 100).size());
}

TEST(Families, AKeyOfAnotherFamilyIsRefusedAtItsLine) {
  EXPECT_THAT(error_of(file_of("family = 'mlp'\nheads = 2")),
              HasSubstr("c.toml:3: `heads` has no effect on the family `mlp`"));
  EXPECT_THAT(error_of(file_of("family = 'mlp'\ntask = 'swav'")),
              HasSubstr("c.toml:3: the family `mlp` on table cannot"));
  EXPECT_THAT(error_of(file_of("lora_rank = 4")), HasSubstr("`from`"));
}

TEST(WrittenGraph, ARepeatFeedsEachRunTheLastOnesOutput) {
  const std::string block = R"({kind = "linear", name = "in", width = 8}, {kind = "linear", name = "mix"},
    {kind = "add", inputs = ["in", "mix"]}, {kind = "repeat", first = "mix", times = 3)";
  const auto graph = graph_of(table_graph(block + R"(}, {kind = "linear", name = "out", bias = false})"), 2);
  EXPECT_THAT(names_in(graph, TensorKind::trained), AllOf(testing::SizeIs(9), testing::Contains("mix.2.bias")));
  EXPECT_EQ(graph.layers[3].inputs, (std::vector<std::size_t>{1, 2}));
  EXPECT_EQ(graph.layers[7].inputs, (std::vector<std::size_t>{5, 6}));
  EXPECT_EQ(graph_of(table_graph(block + R"(, shared = true}, {kind = "linear"})"), 2).parameters.size(), 6);
}

TEST(WrittenGraph, MistakesAreNamedWithTheirLine) {
  const auto problem = [](const std::string& layers) { return error_of(file_of(table_graph(layers))); };
  EXPECT_THAT(problem("{kind = 'relu'},\n{kind = 'convolution'}"),
              AllOf(HasSubstr("c.toml:6:"), HasSubstr("takes an image")));
  EXPECT_THAT(problem("{kind = 'linear', name = 'a', width = 4},\n{kind = 'linear', name = 'b', width = 5},\n"
                      "{kind = 'add', inputs = ['a', 'b']}"),
              AllOf(HasSubstr("c.toml:7:"), HasSubstr("a row of width 4 and a row of width 5")));
  EXPECT_THAT(problem("{kind = 'linear', inputs = 'later'}"), HasSubstr("no earlier layer is named `later`"));
  EXPECT_THAT(problem("{kind = 'linear', kernel = 3}"), HasSubstr("`kernel` has no effect on linear"));
  EXPECT_THAT(problem("{kind = 'linear', widht = 3}"), HasSubstr("nearest valid key is `width`"));
  EXPECT_THAT(problem("{kind = 'linear', name = 'a'}, {kind = 'linear', inputs = 'input'}"),
              HasSubstr("nothing uses `a`"));
  EXPECT_THAT(problem("{kind = 'linear'}, {kind = 'relu'}"), HasSubstr("the last layer must be linear"));
}

TEST(WrittenGraph, ATrillionParametersOrLayersAreRefusedBeforeAnyDataIsRead) {
  EXPECT_THAT(error_of(file_of(table_graph("{kind = 'linear', width = 1e6}, {kind = 'linear'}, {kind = 'linear'}"))),
              HasSubstr("limit of 4,000,000,000"));
  std::string layers = "{kind = 'relu', name = 'a'},";
  for (int i = 0; i < 4; ++i) layers += "{kind = 'repeat', first = 'a', times = 1000},";
  EXPECT_THAT(error_of(file_of(table_graph(layers + "{kind = 'linear'}"))), HasSubstr("limit of 20000"));
  EXPECT_THAT(error_of(file_of(table_graph(layers + "{kind = 'repeat', first = 'a', times = 1}"))),
              HasSubstr("limit of 4."));
}

TEST(WrittenGraph, AnyListOfLayersIsBuiltOrRefused) {
  Random random(1, Stream::faults);
  int built = 0;
  for (int trial = 0; trial < 20'000; ++trial) {
    ModelSpec model{.family = Family::graph,
                    .input = Input::images,
                    .task = Task::classify,
                    .image = 9,
                    .channels = 1,
                    .outputs = 2};
    for (auto count = random.below(4); count > 0; --count) {
      auto& layer = model.graph.emplace_back(static_cast<LayerKind>(random.below(names_of(LayerKind()).size())));
      layer.name = std::to_string(count);
      if (layer.kind == LayerKind::repeat) std::tie(layer.first, layer.times) = std::pair("3", 3U);
      if (random.below(4) == 0) layer.inputs = {"input", std::to_string(random.below(4))};
    }
    model.graph.append_range(std::to_array<LayerSpec>({{.kind = LayerKind::flatten}, {.kind = LayerKind::linear}}));
    const auto graph = checked_graph(model);
    built += graph ? 1 : 0;
    ASSERT_TRUE(!graph || graph->layers.back().shape == Shape{.channels = 2}) << trial;
  }
  EXPECT_GT(built, 5000);
}

TEST(Tuning, PatternsMatchWholePartsOfNames) {
  const auto frozen = names_in(graph_of("layers = 12\nfreeze = ['wte', 'h.1.ln_?']", 10), TensorKind::frozen);
  EXPECT_THAT(frozen, testing::ElementsAre("transformer.wte.weight", "transformer.h.1.ln_1.weight",
                                           "transformer.h.1.ln_2.weight"));
  EXPECT_THAT(error_of(file_of("freeze = ['embed']")), HasSubstr("c.toml:2: in `freeze`, \"embed\" matches nothing"));
  EXPECT_THAT(error_of(file_of("freeze = ['*']")), HasSubstr("nothing to train"));
}

TEST(Tuning, TheBaseDecidesTheSizes) {
  const auto base = completed({.layers = 2, .context = 128, .vocabulary = 10});
  const auto over = [&](const std::string& keys) {
    return must(file_of("from = 'b'\n" + keys)).over(base, {.name = "b"});
  };
  EXPECT_EQ(must(over("context = 16\nlayers = 2")).model.positions, 128);
  EXPECT_THAT(error_of(over("layers = 3")), HasSubstr("c.toml:3: the model in `from` decides `layers`, as 2"));
  EXPECT_THAT(error_of(over("new_head = true")), HasSubstr("no head to replace"));
  EXPECT_THAT(error_of(over("context = 256")), HasSubstr("over the 128 positions"));
  const auto adapted = build_graph(must(over("lora_rank = 2\nlora_targets = ['h.1.attn.c_attn']")).model);
  EXPECT_THAT(
      names_in(adapted, TensorKind::trained),
      testing::ElementsAre("transformer.h.1.attn.c_attn.lora_A.weight", "transformer.h.1.attn.c_attn.lora_B.weight"));
}

TEST(Tuning, WhatIsFrozenCostsNoTrafficAndNoOptimizerMemory) {
  auto manifest = tiny_manifest(1, 1);
  manifest.model.freeze = {"h", "wte", "wpe"};
  const auto shallow = must(Campaign::from(manifest));
  manifest.model.layers = 50;
  const auto deep = must(Campaign::from(manifest));
  EXPECT_GT(cost_of(deep).weights, 40 * cost_of(shallow).weights);
  EXPECT_EQ(cost_of(deep).contribution, cost_of(shallow).contribution);
  EXPECT_EQ(cost_of(deep).step, cost_of(shallow).step);
  EXPECT_EQ(Stepper::state_values(deep), Stepper::state_values(shallow));
}

TEST(Sampling, TopPKeepsTheFewestTokensThatReachIt) {
  const std::vector logits{std::log(0.1F), std::log(0.5F), std::log(0.15F), std::log(0.25F)};
  const auto picks = [&](Sampling sampling) {
    std::array<int, 4> counts{};
    for (int i = 0; i < 300; ++i) ++counts.at(pick_token(logits, sampling, (i + 0.5) / 300));
    return counts;
  };
  EXPECT_EQ(picks({.temperature = 1}), (std::array{30, 150, 45, 75}));
  EXPECT_EQ(picks({.temperature = 1, .top_p = 0.7}), (std::array{0, 200, 0, 100}));
  EXPECT_EQ(picks({.temperature = 1, .top_p = 0}), (std::array{0, 300, 0, 0}));
  EXPECT_EQ(picks({.temperature = 0}), (std::array{0, 300, 0, 0}));
}

}  // namespace
}  // namespace potluck::graph_test
