#include "exported.h"
#include "weights/model_card.h"

namespace potluck::export_test {
namespace {

using testing::ElementsAre;
using testing::Not;

Trained adapted(Family family) {
  auto model = small_model(family);
  model.lora = {.rank = 2, .alpha = 6};
  Trained trained(model);
  trained.campaign.manifest.base = BaseSpec{.name = "some/base", .licence = "mit", .commit = "abc"};
  return trained;
}

std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  for (const auto& path : list_folder(folder)) names.push_back(path.filename());
  return names;
}

TEST(Export, AdaptersMergeIntoTheirMatrices) {
  const Scratch scratch;
  const auto trained = adapted(Family::gpt2);
  must(trained.write(scratch.path()));
  Trained merged(must(ModelFolder::open(scratch.path())).graph.model);
  merged.weights = weights_in(scratch.path());
  const std::string name = "transformer.h.1.attn.c_attn";
  auto expected = trained.values(name + ".weight");
  const auto a = trained.values(name + ".lora_A.weight");
  const auto b = trained.values(name + ".lora_B.weight");
  for (std::size_t i = 0; i < expected.size(); ++i)
    expected[i] += 3 * (b[i / 8 * 2] * a[i % 8] + b[i / 8 * 2 + 1] * a[8 + i % 8]);
  EXPECT_THAT(merged.values(name + ".weight"), testing::Pointwise(testing::FloatNear(1e-5F), expected));
  EXPECT_EQ(merged.campaign.graph.size(TensorKind::trained), merged.weights.size());
}

TEST(Export, AnotherFormatSetsTheOldFilesAside) {
  const Scratch scratch;
  const auto trained = adapted(Family::llama);
  for (const auto format : {ExportFormat::peft, ExportFormat::safetensors, ExportFormat::gguf, ExportFormat::gguf}) {
    must(trained.write(scratch.path(), format));
  }
  EXPECT_THAT(names_in(scratch.path()), ElementsAre("README.md", "model.gguf", "potluck.json", "previous"));
  EXPECT_THAT(names_in(scratch.path() / "previous"), Not(testing::Contains("adapter_config.json")));
  EXPECT_EQ(error_of(ModelFolder::open(scratch.path() / "previous")), "(no error)");
  EXPECT_THAT(error_of(ModelFolder::open(scratch.path())), HasSubstr("is GGUF"));
}

TEST(Export, AWriteThatWasCutShortDoesNotPushOutTheEarlierModel) {
  const Scratch scratch;
  const auto model = small_model(Family::gpt2);
  must(Trained(model, 1).write(scratch.path()));
  must(Trained(model, 2).write(scratch.path()));
  scratch.write("potluck.json", "{}\n");
  EXPECT_THAT(error_of(ModelFolder::open(scratch.path())), HasSubstr("not written to the end"));
  must(Trained(model, 3).write(scratch.path()));
  EXPECT_EQ(weights_in(scratch.path() / "previous"), Trained(model, 1).weights);
}

TEST(Export, SomeoneElsesFilesAreNotOverwritten) {
  const Scratch scratch;
  scratch.write("README.md", "mine");
  EXPECT_THAT(error_of(Trained(small_model(Family::mlp)).write(scratch.path())), HasSubstr("not written by Potluck"));
  EXPECT_THAT(names_in(scratch.path()), ElementsAre("README.md"));
}

TEST(Export, AFormatThatCannotHoldTheModelIsRefusedBeforeAnythingIsWritten) {
  const Scratch scratch;
  const auto refusal = [&](const Trained& trained, ExportFormat format) {
    const auto early = error_of(check_export(trained.campaign, trained.tokenizer, format));
    EXPECT_EQ(error_of(trained.write(scratch.path(), format)), early);
    EXPECT_TRUE(list_folder(scratch.path()).empty());
    return early;
  };
  EXPECT_THAT(refusal(Trained(small_model(Family::gpt2)), ExportFormat::peft), HasSubstr("no `lora_rank`"));
  EXPECT_THAT(refusal(adapted(Family::mlp), ExportFormat::peft), HasSubstr("no class for this model"));
  EXPECT_THAT(refusal(adapted(Family::albert), ExportFormat::gguf), HasSubstr("not `albert`"));
  auto trained = adapted(Family::llama);
  trained.campaign.manifest.base.reset();
  EXPECT_THAT(refusal(trained, ExportFormat::peft), HasSubstr("no `from`"));
  trained.tokenizer = must(Tokenizer::from_json(R"({"normalizer": {"type": "Lowercase"},
      "model": {"type": "BPE", "vocab": {"a": 0, "aa": 1}, "merges": ["a a"]}})",
                                                "", "tokenizer.json"));
  EXPECT_THAT(refusal(trained, ExportFormat::gguf), HasSubstr("Lowercase"));
  trained.campaign.graph.model.activation = Activation::relu;
  EXPECT_THAT(refusal(trained, ExportFormat::gguf), HasSubstr("activation `relu`"));
}

TEST(ModelCard, StrangersNamesStayText) {
  auto trained = adapted(Family::gpt2);
  const std::string name = "`\n```\n<b>\x1b[2J";
  trained.provenance.name = name;
  trained.provenance.contributors = {{.name = "small", .units = 1}, {.name = name, .units = 1234}};
  trained.campaign.manifest.base = BaseSpec{.name = "a\"\nb: c", .licence = "x\"\ny: z", .commit = "abc"};
  const auto card =
      model_card({trained.campaign, trained.weights, trained.tokenizer, trained.provenance}, ExportFormat::peft);
  EXPECT_THAT(card,
              testing::StartsWith("---\nlibrary_name: peft\npipeline_tag: text-generation\ntags:\n- potluck\n---\n\n"
                                  "# `'�'''�<b>�[2J`\n"));
  EXPECT_THAT(card, testing::EndsWith(" 1,234  000000000000  '�'''�<b>�[2J\n           1  000000000000  small\n```\n"));
}

TEST(ModelCard, ALongCampaignsCardIsShort) {
  auto trained = adapted(Family::gpt2);
  trained.campaign.manifest.data.train.resize(limits::shards);
  trained.provenance.contributors.resize(20'000);
  for (std::uint64_t round = 0; round <= 100'000; ++round) trained.provenance.curve.push_back({{round}, 2, 0.5});
  const auto card =
      model_card({trained.campaign, trained.weights, trained.tokenizer, trained.provenance}, ExportFormat::gguf);
  EXPECT_LT(card.size(), 40'000);
  for (const char* words : {"base_model: \"some/base\"\nlicense: \"mit\"", "lora_rank = 2", "99,984 more",
                            "| 0 | 2.0000", "| 100000 | 2.0000 | 50.00% |", "all 20,000"}) {
    EXPECT_THAT(card, HasSubstr(words));
  }
}

TEST(ModelCard, TheLicenceComesFromTheFrontMatterAlone) {
  const Scratch scratch;
  const std::vector<std::pair<std::string, std::string>> cases{
      {"---\r\nlanguage: en\r\nlicense: apache-2.0 # or so\r\n---\r\n", "apache-2.0"},
      {"\xEF\xBB\xBF---\nlicense: \"mit\"\n---", "mit"},
      {"---\nlicense:\n- cc0-1.0\n- mit\n---", "cc0-1.0"},
      {"---\nlicense:\ntags: [a]\n---", ""},
      {"---\ntags: []\n---\nlicense: mit", ""},
      {"license: mit", ""},
  };
  for (const auto& [card, licence] : cases) {
    scratch.write("README.md", card);
    EXPECT_EQ(stated_licence(scratch.path()), licence) << card;
  }
}

}  // namespace
}  // namespace potluck::export_test
