// campaign.toml, through to its manifest. Made-up data stands for the files that it names.
#include "campaigns.h"

#include "examples.h"
#include "parser.h"
#include "spec/campaign_file.h"

namespace potluck::fuzz {
namespace {

constexpr std::string_view small_toml = R"(
data = { train = ["a.csv"] }
goal = { rounds = 3 }
[model]
family = "graph"
input = "table"
layer = [{ kind = "linear", width = 24 }, { kind = "batch_norm" }, { kind = "linear", width = 24 }, { kind = "linear" }]
)";

constexpr std::string_view hosted_toml = R"(
data = { train = ["a.idx"] }
trust = { admission = "invite" }
[model]
family = "graph"
input = "images"
hosted = true
layer = [{ kind = "flatten" }, { kind = "linear", width = 8 }, { kind = "linear", name = "up", width = 16 },
  { kind = "linear", width = 8 }, { kind = "experts", first = "up", grid = [2, 3], top = 2 },
  { kind = "repeat", first = "up", times = 2 }, { kind = "linear" }]
)";

constexpr std::string_view attention_toml = R"(
data = { train = ["a.txt"] }
training = { rule = "sync", upload = "demo", uplink = "1 Mbit/s", hub_traffic = "100 GB" }
[model]
family = "graph"
input = "text"
layer = [{ kind = "embedding", name = "words", width = 8 }, { kind = "positions" }, { kind = "linear", name = "q" },
  { kind = "attention", inputs = ["q", "q", "q"], heads = 2, rotary = true }, { kind = "linear", tie = "words" }]
)";

constexpr std::string_view local_toml = R"(
name = "clínica の"
model = { family = "mlp", task = "regress" }
data = { source = "local", schema = ["a.csv"], label = "y" }
privacy = { members = 3 }
goal = { rounds = 50 }
)";

Encoding made_up_encoding(const ModelSpec& model) {
  const auto classes = model.task == Task::classify ? std::vector<std::string>{"a", "b"} : std::vector<std::string>();
  if (model.input == Input::own) return {.kind = DataKind::own};
  if (model.input == Input::images) {
    const ImageSpec image{.side = model.image > 0 ? model.image : 32, .channels = 1, .mean = {0.5}, .deviation = {1}};
    return {.kind = DataKind::images, .image = image, .classes = classes};
  }
  if (model.input == Input::table) {
    return {.kind = DataKind::table,
            .columns = {{.name = "x", .gaps = true}, {.name = "y", .kind = ColumnKind::label}},
            .classes = classes};
  }
  return {.tokenizer = TokenizerSpec{.kind = "chars", .vocabulary = 8, .mask = 1, .first = 2, .separator = 3}};
}

Result<Manifest> manifest_of_toml(std::string_view text) {
  auto file = TRY(parse_campaign_file(text, "campaign.toml"));
  if (!file.from.empty()) {
    auto base = default_model(Family::llama);
    base.context = 2048;
    base.vocabulary = 8;
    file = TRY(file.over(completed(base), {.name = "base"}));
  }
  DataSpec data{.encoding = made_up_encoding(file.model), .source = file.data.source};
  if (data.is_local()) data.held_share = file.data.holdout;
  if (data.is_at_hub()) data.train = data.holdout = {{.bytes = 100'008, .tokens = 100'000}};
  return file.to_manifest(std::move(data));
}

Result<> read_campaign_toml(ByteView bytes) {
  required(Campaign::from(TRY(manifest_of_toml(text_of(bytes)))), "the manifest of a campaign.toml parses");
  return {};
}

Seeds campaign_seeds() {
  Seeds seeds;
  for (const auto& [name, text] : example_files) seeds.push_back(copy_of(bytes_of(text)));
  for (const auto text : {small_toml, hosted_toml, attention_toml, local_toml})
    seeds.push_back(copy_of(bytes_of(text)));
  return seeds;
}

}  // namespace

const SecretKey& campaign_key() {
  static const SecretKey key(KeySeed{{1}});
  return key;
}

const Campaign& small_campaign() {
  static const auto campaign = [] {
    auto manifest = required(manifest_of_toml(small_toml), "the small campaign is valid");
    manifest.owner = campaign_key().public_key<OwnerKey>();
    manifest.hub = campaign_key().public_key<HubKey>();
    return required(Campaign::from(manifest), "its manifest parses");
  }();
  return campaign;
}

std::vector<Manifest> example_manifests() {
  std::vector<Manifest> manifests;
  for (const auto& seed : campaign_seeds())
    manifests.push_back(required(manifest_of_toml(text_of(seed)), "each example is valid"));
  return manifests;
}

const Parser campaign_parser{"campaigns", read_campaign_toml, campaign_seeds};

}  // namespace potluck::fuzz
