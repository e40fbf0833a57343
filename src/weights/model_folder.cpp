#include "weights/model_folder.h"

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"

namespace potluck {
namespace {

constexpr std::array model_files{"config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json",
                                 "potluck.json"};

// The keys of transformers' GPT2Config that change the arithmetic.
struct Gpt2Config {
  ModelSpec model{.bias = true};
  std::uint32_t vocabulary = 0;
  std::string type = "gpt2";
  std::string activation = "gelu";
  double epsilon = Layer().epsilon;

  void fields(auto& field) {
    field("model_type", type);
    field("n_layer", model.layers, Range{1, 256});
    field("n_head", model.heads, Range{1, 256});
    field("n_embd", model.width, Range{2, 32'768});
    field("n_positions", model.context, Range{2, 32'768});
    field("vocab_size", vocabulary, Range{1, limits::vocabulary});
    field("activation_function", activation);
    field("layer_norm_epsilon", epsilon);
  }
};

// transformers keeps GPT-2's hidden matrices as (inputs, outputs).
bool stored_transposed(const Parameter& parameter) { return parameter.role == TensorRole::hidden_matrix; }

std::vector<std::int64_t> stored_shape(const Parameter& parameter) {
  if (!stored_transposed(parameter)) return parameter.shape;
  return {parameter.shape[1], parameter.shape[0]};
}

void transpose(std::span<const float> from, std::int64_t row_count, std::span<float> to) {
  const auto rows = static_cast<std::size_t>(row_count);
  const auto columns = from.size() / rows;
  for (std::size_t r = 0; r < rows; ++r) {
    for (std::size_t c = 0; c < columns; ++c) to[c * rows + r] = from[r * columns + c];
  }
}

// transformers' GPT-2 always has biases, so a model without them gets zeros.
Result<> write_tensors(const fs::path& path, const Campaign& campaign, const Graph& stored,
                       std::span<const float> weights) {
  std::map<std::string, std::span<const float>> trained;
  for (const auto& parameter : campaign.graph.parameters) {
    trained[parameter.name] = weights.subspan(parameter.offset, parameter.size());
  }
  std::vector<float> values(stored.size());
  std::vector<NamedTensor> tensors;
  for (const auto& parameter : stored.parameters) {
    const auto into = std::span(values).subspan(parameter.offset, parameter.size());
    if (stored_transposed(parameter)) {
      transpose(trained.at(parameter.name), parameter.shape[0], into);
    } else {
      std::ranges::copy(trained[parameter.name], into.begin());
    }
    tensors.push_back({.name = parameter.name, .shape = stored_shape(parameter), .values = into});
  }
  return write_safetensors(path, tensors);
}

Result<> write_json(const fs::path& path, const Json& json) {
  return write_file(path, bytes_of(print_json(json, 2) + "\n"));
}

Result<std::string> read_part(const fs::path& folder, const char* name) {
  if (!path_exists(folder / name)) {
    return fail(Cause::input, "{} has no {}. Name a folder that `potluck export` or `potluck train` wrote.",
                folder.string(), name);
  }
  return read_text(folder / name, limits::model_file_json_bytes);
}

template <class T>
Result<T> as_input(Result<T> result) {
  if (!result) result.error().cause = Cause::input;
  return result;
}

Result<Gpt2Config> read_config(const fs::path& folder) {
  const auto name = (folder / "config.json").string();
  const auto text = TRY(read_part(folder, "config.json"));
  auto config = TRY(as_input(parse_record<Gpt2Config>(text, name + ": config")));
  const Gpt2Config ours;
  if (config.type != ours.type || config.activation != ours.activation || config.epsilon != ours.epsilon ||
      config.model.width % config.model.heads != 0) {
    return fail(Cause::input, "{} is not the kind of GPT-2 that Potluck writes, which is the kind that it reads.",
                name);
  }
  return config;
}

Result<> set_aside_other_model(const fs::path& folder, const BlobHash& weights) {
  const auto text = read_text(folder / "potluck.json", limits::model_file_json_bytes).value_or("");
  const auto there = parse_record<Provenance>(text, "potluck.json");
  if (!there || there->weights_hash == weights) return {};
  const auto aside = folder / "previous";
  TRY(claim_model_folder(aside));
  for (const char* name : model_files) {
    if (path_exists(folder / name)) TRY(rename_durably(folder / name, aside / name));
  }
  log_info(std::format("the model that was in {} is now in {}", folder.string(), aside.string()));
  return {};
}

}  // namespace

Result<> claim_model_folder(const fs::path& folder) {
  TRY(make_folder(folder));
  if (path_exists(folder / "potluck.json")) return {};
  for (const char* name : model_files) {
    if (!path_exists(folder / name)) continue;
    return fail(Cause::input, "{} was not written by Potluck, and would be overwritten. Name another folder.",
                (folder / name).string());
  }
  const auto probe = folder / ".potluck-probe";
  TRY(write_file(probe, {}, {.durable = false}));
  remove_quietly(probe);
  return {};
}

Result<> write_model_folder(const fs::path& folder, const Campaign& campaign, std::span<const float> weights,
                            const Provenance& provenance) {
  TRY(claim_model_folder(folder));
  TRY(set_aside_other_model(folder, provenance.weights_hash));
  // Marks the folder as ours, so that a write which fails halfway can be tried again.
  TRY(write_file(folder / "potluck.json", bytes_of(std::string_view("{}\n")), {.replace = false}));
  const auto& manifest = campaign.manifest;
  Gpt2Config config{.model = manifest.model, .vocabulary = manifest.data.tokenizer.vocabulary()};
  config.model.bias = true;
  TRY(write_tensors(folder / "model.safetensors", campaign, build_graph(config.model, config.vocabulary), weights));
  auto json = json_of(config);
  json.update({{"architectures", {"GPT2LMHeadModel"}},
               {"tie_word_embeddings", true},
               {"attn_pdrop", 0.0},
               {"embd_pdrop", 0.0},
               {"resid_pdrop", 0.0},
               {"bos_token_id", nullptr},
               {"eos_token_id", nullptr}});
  TRY(write_json(folder / "config.json", json));
  TRY(write_file(folder / "tokenizer.json", bytes_of(Tokenizer(manifest.data.tokenizer).to_json())));
  TRY(write_json(folder / "tokenizer_config.json", {{"tokenizer_class", "PreTrainedTokenizerFast"},
                                                    {"model_max_length", manifest.model.context},
                                                    {"clean_up_tokenization_spaces", false}}));
  return write_json(folder / "potluck.json", json_of(provenance));
}

Result<Tokenizer> read_tokenizer(const fs::path& folder) {
  const auto text = TRY(read_part(folder, "tokenizer.json"));
  return as_input(Tokenizer::from_json(text, (folder / "tokenizer.json").string()));
}

Result<ModelFolder> ModelFolder::open(const fs::path& folder) {
  const auto config = TRY(read_config(folder));
  auto tokenizer = TRY(read_tokenizer(folder));
  if (tokenizer.spec().vocabulary() != config.vocabulary) {
    return fail(Cause::input, "in {}, the tokenizer has {} tokens and the model {}. Export it again.", folder.string(),
                tokenizer.spec().vocabulary(), config.vocabulary);
  }
  auto graph = build_graph(config.model, config.vocabulary);
  if (graph.size() > limits::parameters) {
    return fail(Cause::input, "{} has over {} parameters, the limit.", folder.string(), limits::parameters);
  }
  auto tensors = TRY(as_input(SafetensorsFile::open(folder / "model.safetensors")));
  for (const auto& parameter : graph.parameters) TRY(tensors.check(parameter.name, stored_shape(parameter)));
  return ModelFolder{.model = config.model,
                     .tokenizer = std::move(tokenizer),
                     .graph = std::move(graph),
                     .tensors = std::move(tensors)};
}

Result<> ModelFolder::read_weights(std::span<float> weights) const {
  for (const auto& parameter : graph.parameters) {
    const auto into = weights.subspan(parameter.offset, parameter.size());
    TRY(tensors.read(parameter.name, stored_shape(parameter), into));
    if (stored_transposed(parameter)) transpose(std::vector(into.begin(), into.end()), parameter.shape[1], into);
  }
  return {};
}

}  // namespace potluck
