#include "experts/tuning.h"

#include <set>

#include "base/json.h"
#include "base/random.h"
#include "base/text.h"
#include "weights/flat.h"
#include "weights/limits.h"
#include "weights/peft.h"
#include "weights/safetensors.h"

namespace potluck {
namespace {

constexpr const char* config_file = "adapter_config.json";
constexpr const char* tensors_file = "adapter_model.safetensors";
constexpr const char* prompt_tensor = "prompt_embeddings";
constexpr std::string_view adapter_prefix = "base_model.model.";

// What of peft's configuration changes the arithmetic.
struct PeftConfig {
  std::string type;
  std::optional<std::uint32_t> rank;
  std::optional<double> alpha;
  std::optional<std::uint32_t> prompt_tokens;

  void fields(auto& field) {
    field("peft_type", type, Range{1, 100});
    field("r", rank, Range{1, 1024});
    field("lora_alpha", alpha, Range{1e-3, 1e4});
    field("num_virtual_tokens", prompt_tokens);
  }
};

Result<PeftConfig> read_peft_config(const fs::path& path) {
  const auto json = TRY(parse_json(TRY(read_text(path, limits::model_file_json_bytes)), path.string()));
  auto config = TRY(record_of<PeftConfig>(json, path.string()));
  for (const char* key : {"use_rslora", "use_dora", "rank_pattern", "alpha_pattern", "alora_invocation_tokens"}) {
    if (const auto value = json.value(key, Json()); !value.empty() && value != false)
      return fail(Cause::input, "{} sets `{}`, and Potluck knows only plain LoRA.", path.string(), key);
  }
  if (config.type == "LORA" ? config.rank && config.alpha : config.type == "PROMPT_TUNING" && config.prompt_tokens)
    return config;
  return fail(Cause::input,
              "{} must describe LORA with `r` and `lora_alpha`, or PROMPT_TUNING with `num_virtual_tokens`.",
              path.string());
}

// The last part of each adapted layer's name, such as q_proj. Others of that name then get adapters that add nothing.
std::vector<std::string> targets_in(const Split& split, const SafetensorsFile& file) {
  std::set<std::string> targets;
  for (const auto& layer : split.graph().layers) {
    const auto& name = layer.spec.name;
    if (file.tensors().contains(format_text("{}{}.lora_A.weight", adapter_prefix, name)))
      targets.insert(name.substr(name.rfind('.') + 1));
  }
  return {std::from_range, targets};
}

Result<Tuning> blank_prompt(const Split& split, std::uint32_t tokens) {
  const auto most = std::min(split.call_tokens(), split.sequence_tokens()) / 2;
  if (tokens == 0 || tokens > most) return fail(Cause::input, "a prompt for this model has 1 to {} tokens.", most);
  Tuning tuning{.prompt_tokens = tokens, .values = std::vector<float>(std::size_t{tokens} * split.width())};
  tuning.graph.parameters = {{.name = prompt_tensor, .shape = {tokens, split.width()}, .role = TensorRole::embedding}};
  return tuning;
}

Result<Tuning> read_folder(const Split& split, const fs::path& folder) {
  const auto config = TRY(read_peft_config(folder / config_file));
  const auto file = TRY(SafetensorsFile::open(folder / tensors_file));
  const bool adapts = config.type == "LORA";
  const Lora lora{config.rank.value_or(0), config.alpha.value_or(0), targets_in(split, file)};
  auto tuning =
      TRY(adapts ? Tuning::with_adapters(split, lora, 0) : blank_prompt(split, config.prompt_tokens.value_or(0)));
  std::map<std::string, const Parameter*> places;
  for (const auto& parameter : tuning.graph.parameters) {
    if (parameter.kind == TensorKind::trained)
      places[std::string(adapts ? adapter_prefix : "") + parameter.name] = &parameter;
  }
  if (file.tensors().empty()) return fail(Cause::input, "{} has no tensors.", file.path().string());
  for (const auto& [name, listing] : file.tensors()) {
    if (!places.contains(name)) {
      return fail(Cause::input, "{} has the tensor {}, for which this model has no place. Is it for another model?",
                  file.path().string(), printable(shortened(name, 200)));
    }
    const auto& place = *places.at(name);
    TRY(file.read(name, place.shape, std::span(tuning.values).subspan(place.offset, place.size())));
  }
  if (!all_finite(bytes_of(tuning.values)))
    return fail(Cause::input, "{} has values that are not finite.", file.path().string());
  return tuning;
}

}  // namespace

Result<Tuning> Tuning::with_adapters(const Split& split, const Lora& lora, std::uint64_t seed) {
  auto model = split.graph().model;
  model.lora = lora;
  Tuning tuning{.graph = TRY(checked_graph(model)), .adapting = {lora.rank, lora.alpha}};
  for (std::uint32_t i = 0; i < tuning.graph.layers.size(); ++i) {
    if (tuning.graph.layers[i].adapter) tuning.adapting.layers.push_back(i);
  }
  TRY(split.check_size(tuning.adapting));
  tuning.values.resize(tuning.graph.size(TensorKind::trained));
  draw_initial_weights(tuning.graph, seed, tuning.values,
                       [](const Parameter& parameter) { return parameter.kind == TensorKind::trained; });
  return tuning;
}

Result<Tuning> Tuning::with_prompt(const Split& split, std::uint32_t tokens, std::span<const float> weights,
                                   std::uint64_t seed) {
  auto tuning = TRY(blank_prompt(split, tokens));
  Random random(seed, Stream::initial_weights);
  for (std::size_t at = 0; at < tuning.values.size(); at += split.width()) {
    const auto row = split.embedding().offset + random.below(split.graph().model.vocabulary) * split.width();
    std::ranges::copy(weights.subspan(row, split.width()), std::span(tuning.values).subspan(at).begin());
  }
  return tuning;
}

Result<Tuning> Tuning::read(const Split& split, const fs::path& folder) {
  return read_folder(split, folder).transform_error([](Error error) {
    return Error{Cause::input, std::move(error.message)};
  });
}

Result<> Tuning::claim(const fs::path& folder) {
  for (const char* name : {config_file, tensors_file}) {
    if (path_exists(folder / name))
      return fail(Cause::input, "{} would be overwritten. Name another folder.", (folder / name).string());
  }
  return claim_model_folder(folder);
}

Result<> Tuning::write(const fs::path& folder, const std::optional<BaseSpec>& base) const {
  if (prompt_tokens == 0) return write_peft(folder, {{.manifest = {.base = base}, .graph = graph}, values, {}, {}});
  const auto& shape = graph.parameters.front().shape;
  TRY(write_safetensors(folder / tensors_file, std::array{NamedTensor{prompt_tensor, shape, values}}));
  const bool published = base && !base->commit.empty();
  const Json config{{"peft_type", "PROMPT_TUNING"},
                    {"task_type", "CAUSAL_LM"},
                    {"base_model_name_or_path", published ? Json(base->name) : Json()},
                    {"revision", published ? Json(base->commit) : Json()},
                    {"num_virtual_tokens", prompt_tokens},
                    {"token_dim", shape.back()},
                    {"inference_mode", true}};
  return write_file(folder / config_file, bytes_of(print_json(config, 2) + "\n"));
}

}  // namespace potluck
