#include "weights/peft.h"

#include <set>

#include "base/json.h"
#include "weights/layout.h"

namespace potluck {
namespace {

// The modules that peft replaces whole: a new head, and ALBERT's sentence order, which the base may lack.
std::set<std::string> saved_modules(const Graph& graph) {
  std::set<std::string> modules;
  for (const auto& parameter : graph.parameters) {
    if (parameter.part != TensorPart::head) continue;
    if (!graph.model.new_head && !is_for_order(graph.model.family, parameter)) continue;
    const auto prefix = body_prefix(graph.model.family);
    const auto skipped = parameter.name.starts_with(prefix) ? prefix.size() : 0;
    modules.insert(parameter.name.substr(0, parameter.name.find('.', skipped)));
  }
  return modules;
}

std::vector<LazyTensor> adapter_tensors(const Graph& graph, std::span<const float> weights) {
  std::vector<LazyTensor> tensors;
  const auto add = [&](const std::string& name, const Parameter& parameter) {
    const auto values = weights.subspan(parameter.offset, parameter.size());
    tensors.emplace_back("base_model.model." + name, parameter.shape,
                         [values] { return std::vector(std::from_range, values); });
  };
  const auto modules = saved_modules(graph);
  for (const auto& parameter : graph.parameters) {
    const auto holds = [&](const std::string& module) { return parameter.name.starts_with(module + "."); };
    if (parameter.part == TensorPart::adapter || std::ranges::any_of(modules, holds)) add(parameter.name, parameter);
    // peft copies the module, which unties its decoder.
    if (!modules.contains("predictions")) continue;
    if (parameter.name == "predictions.bias") add("predictions.decoder.bias", parameter);
    if (parameter.name == embedding_name(Family::albert)) add(output_name(Family::albert), parameter);
  }
  return tensors;
}

Json adapter_config(const Campaign& campaign) {
  const auto& model = campaign.graph.model;
  std::set<std::string> targets;
  for (const auto& layer : campaign.graph.layers) {
    if (layer.adapter) targets.insert(layer.spec.name);
  }
  const auto base = campaign.manifest.base.value_or(BaseSpec());
  const auto modules = saved_modules(campaign.graph);
  return {{"peft_type", "LORA"},
          {"task_type", model.task == Task::next_token ? Json("CAUSAL_LM") : Json()},
          // peft would look for a folder's or a campaign's name on Hugging Face, and might find another model.
          {"base_model_name_or_path", base.commit.empty() ? Json() : Json(base.name)},
          {"revision", base.commit.empty() ? Json() : Json(base.commit)},
          {"r", model.lora.rank},
          {"lora_alpha", model.lora.alpha},
          {"lora_dropout", 0.0},
          {"bias", "none"},
          {"fan_in_fan_out", model.family == Family::gpt2},
          {"target_modules", targets},
          {"modules_to_save", modules.empty() ? Json() : Json(modules)},
          {"inference_mode", true}};
}

}  // namespace

Result<> check_peft(const Campaign& campaign) {
  const auto& model = campaign.graph.model;
  const auto refuse = [](std::string_view reason) {
    return fail(Cause::input, "the format `peft` holds LoRA adapters for a base model, and {}. Use `safetensors`.",
                reason);
  };
  if (model.lora.rank == 0) return refuse("this campaign has no `lora_rank`");
  if (!campaign.manifest.base) return refuse("this campaign has no `from`");
  if (!in_transformers(model)) return refuse("transformers has no class for this model");
  return {};
}

Result<> write_peft(const fs::path& folder, const Snapshot& snapshot) {
  TRY(write_safetensors(folder / "adapter_model.safetensors",
                        adapter_tensors(snapshot.campaign.graph, snapshot.weights)));
  return write_file(folder / "adapter_config.json", bytes_of(print_json(adapter_config(snapshot.campaign), 2) + "\n"));
}

}  // namespace potluck
