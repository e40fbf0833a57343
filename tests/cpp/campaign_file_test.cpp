#include "spec/campaign_file.h"

#include "base/version.h"
#include "fixtures.h"
#include "spec/needs.h"

namespace potluck::campaign_file_test {
namespace {

Result<Manifest> manifest_of(const std::string& tables) {
  const auto file = TRY(parse_campaign_file("[data]\ntrain = [\"a.txt\"]\n" + tables, "c.toml"));
  return file.to_manifest({.encoding = {.tokenizer = TokenizerSpec{.kind = "chars", .vocabulary = 3}},
                           .train = {{.bytes = 1'000'008, .tokens = 1'000'000}}});
}

TEST(CampaignFile, EachMistakeNamesTheFileTheLineAndWhatIsValid) {
  const std::map<std::string, std::string> mistakes{
      {"[model]\nlayres = 4", "c.toml:4: unknown key `layres` in [model]. The nearest valid key is `layers`."},
      {"[modle]\nlayers = 4", "c.toml:3: unknown key `modle`. The nearest valid key is `model`."},
      {"[model]\nbatch = 4", "c.toml:4: unknown key `batch` in [model]. It belongs under [training]."},
      {"[model]\nlayers = 0", "c.toml:4: `layers` must be a whole number from 1 to 256, not 0."},
      {"[model]\nlayers = \"4\"", "c.toml:4: `layers` must be a whole number from 1 to 256, not \"4\"."},
      {"[model]\nlayers = 2.5", "not 2.5."},
      {"[model]\nheads = 3", "c.toml:4: `heads` (3) must divide `width` (128). Try width = 126."},
      {"[model]\nwidth = 32768", "c.toml:4: the model has"},
      {"holdout = nan", "c.toml:3: `holdout` must be a number from 0 to 0.9"},
      {"[training]\nrule = \"async\"", "c.toml:4: `rule` must be local or sync"},
      {"[training]\nrule = “sync”", "Use straight quotes"},
      {"[training]\nseed = 1\nseed = 2", "c.toml:5:"},
      {"[goal]\ntokens = 5\nrounds = 2", "c.toml:5: keep only one"},
      {"[goal]\nloss = 2", "needs held-out data"},
  };
  for (const auto& [text, message] : mistakes) EXPECT_THAT(error_of(manifest_of(text)), HasSubstr(message));
}

TEST(CampaignFile, AHeadingThatStartsWithASignIsAnErrorAtItsLine) {
  for (const auto* text : {"[>odel]", "[[$]]", "[.model]"}) {
    EXPECT_THAT(error_of(parse_campaign_file(text, "c.toml")), HasSubstr("c.toml:1: "));
  }
}

TEST(CampaignFile, AnAccentOutsideQuotesIsAnErrorAtItsLine) {
  for (const auto* text : {"name = é", "é = 1", "name = 1 я", "name = の"}) {
    EXPECT_THAT(error_of(parse_campaign_file(text, "c.toml")), HasSubstr("c.toml:1: "));
  }
}

TEST(CampaignFile, ALargeCrowdGetsShortUnitsUnlessTheirLengthIsSet) {
  const auto recipe_of = [](const std::string& keys) {
    return must(manifest_of("[training]\npace = \"fixed\"\n" + keys)).training;
  };
  EXPECT_EQ(recipe_of("units_per_round = 15").local_steps, 50);
  EXPECT_EQ(recipe_of("units_per_round = 16").local_steps, 5);
  EXPECT_EQ(recipe_of("units_per_round = 16").outer_momentum, 0.75);
  EXPECT_EQ(recipe_of("units_per_round = 16\nouter_momentum = 0.5").outer_momentum, 0.5);
  EXPECT_EQ(recipe_of("units_per_round = 16\nlocal_steps = 50").outer_momentum, 0.4);
  EXPECT_EQ(must(manifest_of("[training]\nunits_per_round = 16")).training.local_steps, 5);
  EXPECT_EQ(must(manifest_of("[training]\nunits_per_round = 16\nround_seconds = 60")).training.outer_momentum, 0.4);
}

TEST(CampaignFile, EveryKindOfGoalBecomesWholeRounds) {
  EXPECT_EQ(must(manifest_of("[goal]\ntokens = 3_072_000")).goal.rounds, 20);
  EXPECT_EQ(must(manifest_of("[goal]\ntokens = 3.073e6")).goal.rounds, 21);
  EXPECT_EQ(must(manifest_of("[goal]\nepochs = 2")).goal.rounds, 14);
}

TEST(CampaignFile, APresetGivesDefaultsAndTheOwnersKeysWin) {
  const auto recipe = must(manifest_of("[training]\nupload = \"dense8\"\ntraffic = \"full\"")).training;
  EXPECT_EQ(recipe.upload, CodecKind::dense8);
  EXPECT_EQ(recipe.download, CodecKind::dense32);
}

TEST(Manifest, ANewOneNeedsAVersionThatExists) {
  const auto needs = must(manifest_of("")).needs.and_then(parse_version);
  EXPECT_TRUE(needs);
  EXPECT_LE(needs, parse_version(product_version));
}

TEST(Manifest, ANewerOneNamesItsVersionWhateverElseHasChanged) {
  for (const std::string rest : {R"("format":2)", R"("format":1,"experts":2)"}) {
    EXPECT_THAT(error_of(Campaign::parse(R"({"needs":"7.10.0",)" + rest + "}")),
                HasSubstr(format_text("needs Potluck 7.10.0 or later, and this is {}", product_version)));
  }
  EXPECT_GT(parse_version("0.10.0"), parse_version("0.9.11"));
  for (const std::string bad : {"7", R"("")", R"("7.1")", R"("7.1.0.0")", R"("7..0")", R"("7.1.x")", R"("-7.1.0")"}) {
    EXPECT_THAT(error_of(Campaign::parse(R"({"needs":)" + bad + "}")), HasSubstr("needs is not a version"));
  }
}

TEST(Manifest, ATensorsSideIsAWholeNumber) {
  auto manifest = tiny_manifest(1, 1);
  manifest.model.tensors = {{.name = "a", .shape = {77}}};
  const auto text = must(Campaign::from(manifest)).manifest_text;
  for (const auto* side : {"[3.5]", "[9223372036854775808.0]", "[-9223372036854775809]"}) {
    EXPECT_THAT(error_of(Campaign::parse(std::string(text).replace(text.find("[77]"), 4, side))),
                HasSubstr("shape is not a whole number"));
  }
}

TEST(Manifest, AnythingThatThisVersionCannotHonourIsRefused) {
  const auto text = must(Campaign::from(tiny_manifest(1, 1))).manifest_text;
  const auto with = [&](std::string_view from, std::string_view to) {
    return error_of(Campaign::parse(std::string(text).replace(text.find(from), from.size(), to)));
  };
  EXPECT_THAT(with("\"format\":1", "\"format\":2"), HasSubstr("Install a newer Potluck"));
  EXPECT_THAT(with("\"heads\":1", "\"heads\":1,\"experts\":2"), HasSubstr("experts"));
  EXPECT_THAT(with("\"heads\":1", "\"heads\":0"), HasSubstr("heads is out of range"));
  EXPECT_THAT(with("\"heads\":1", "\"heads\":3"), HasSubstr("must divide"));
}

}  // namespace
}  // namespace potluck::campaign_file_test
