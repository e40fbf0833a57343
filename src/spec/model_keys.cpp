#include "spec/model_keys.h"

#include <ranges>

#include "base/json.h"

namespace potluck {
namespace {

struct Gpt2Size {
  std::uint32_t layers;
  std::uint32_t heads;
  std::uint32_t width;
};
constexpr auto gpt2_presets = std::to_array<Gpt2Size>({{12, 12, 768}, {24, 16, 1024}, {36, 20, 1280}, {48, 25, 1600}});

struct ResnetSize {
  std::uint32_t depth;
  std::array<std::uint32_t, 4> blocks;
  bool bottleneck;
};
constexpr auto resnet_depths = std::to_array<ResnetSize>({{10, {1, 1, 1, 1}, false},
                                                          {18, {2, 2, 2, 2}, false},
                                                          {26, {2, 2, 2, 2}, true},
                                                          {34, {3, 4, 6, 3}, false},
                                                          {50, {3, 4, 6, 3}, true},
                                                          {101, {3, 4, 23, 3}, true},
                                                          {152, {3, 8, 36, 3}, true}});

// Each list has a space around every key.
constexpr std::string_view keys_of_all = " family from input task freeze lora_rank lora_alpha lora_targets new_head ";
constexpr std::string_view rope_keys = " rope_theta rope_factor rope_low rope_high rope_context ";
constexpr auto keys_of_family = std::to_array<std::string_view>({
    " preset layers width heads context positions hidden bias tied activation epsilon dropout ",
    " layers width heads kv_heads head_width context positions hidden bias tied activation epsilon dropout ",
    " layers width heads context positions hidden embedding activation epsilon dropout ",
    " depth width blocks widths bottleneck image channels projection prototypes ",
    " layers width activation dropout ",
    " layer hosted context positions image channels epsilon projection prototypes ",
    "",
});
static_assert(keys_of_family.size() == names_of(Family{}).size());

// None of these changes what the base model's weights mean.
constexpr std::string_view keys_over_a_base =
    " from task context image dropout projection prototypes freeze lora_rank lora_alpha lora_targets new_head ";

bool listed(std::string_view keys, std::string_view key) { return keys.contains(format_text(" {} ", key)); }

Result<> check_against_base(const CampaignFile& file, const std::string& key, const Json& ours, const Json& theirs) {
  if (listed(keys_over_a_base, key) || (ours.contains(key) && ours.at(key) == theirs.at(key))) return {};
  const auto value = theirs.contains(key) && key != "layer" ? ", as " + print_json(theirs.at(key)) : "";
  return file.blame("model." + key, format_text("the model in `from` decides `{}`{}. Remove this key.", key, value));
}

}  // namespace

bool takes_key(Family family, std::string_view key) {
  const bool turns = family == Family::llama || family == Family::graph;
  return listed(keys_of_all, key) || listed(keys_of_family.at(std::to_underlying(family)), key) ||
         (turns && listed(rope_keys, key));
}

Result<ModelSpec> model_beneath(const CampaignFile& file, const ModelKeys& keys, const ModelSpec* base) {
  if (base != nullptr) return *base;
  auto model = default_model(keys.model.family);
  if (model.family == Family::graph && keys.model.input != Input::text) model.task = Task::classify;
  if (keys.preset) {
    const auto size = gpt2_presets.at(std::to_underlying(*keys.preset));
    std::tie(model.layers, model.heads, model.width) = std::tie(size.layers, size.heads, size.width);
    model.context = 1024;
    model.activation = Activation::gelu_tanh;
    model.bias = true;
  }
  if (keys.depth > 0) {
    const auto* size = std::ranges::find(resnet_depths, keys.depth, &ResnetSize::depth);
    if (size == resnet_depths.end()) {
      return file.blame("model.depth", "`depth` must be 10, 18, 26, 34, 50, 101 or 152. For others, set `blocks`.");
    }
    model.blocks.assign(size->blocks.begin(), size->blocks.end());
    model.bottleneck = size->bottleneck;
  }
  return model;
}

Result<> check_model_keys(const CampaignFile& file, const ModelSpec* base) {
  // Until the base model is opened, its family is not known.
  if (!file.from.empty() && base == nullptr) return {};
  const auto& model = file.model;
  const auto ours = json_of(model);
  const auto theirs = base == nullptr ? Json() : json_of(*base);
  for (const auto& path : std::views::keys(file.settings)) {
    constexpr std::string_view table = "model.";
    if (!path.starts_with(table) || path.find('.', table.size()) != std::string::npos) continue;
    const auto key = path.substr(table.size());
    const auto idle = [&](std::string_view why) {
      return file.blame(path, format_text("`{}` has no effect {}.", key, why));
    };
    if (base != nullptr) TRY(check_against_base(file, key, ours, theirs));
    if (!takes_key(model.family, key)) return idle(format_text("on the family `{}`", name_of(model.family)));
    if (listed(" lora_alpha lora_targets ", key) && model.lora.rank == 0) return idle("without `lora_rank`");
    if (listed(" projection prototypes ", key) && model.task != Task::swav) return idle("without task = \"swav\"");
    if (key == "new_head" && base == nullptr) return idle("without `from`");
  }
  if (model.lora.rank > 0 && base == nullptr) {
    return file.blame("model.lora_rank", "adapters need a trained model beneath them. Name one with `from`.");
  }
  if (model.channels == 2) return file.blame("model.channels", "`channels` must be 1 for grey, or 3 for colour.");
  return {};
}

}  // namespace potluck
