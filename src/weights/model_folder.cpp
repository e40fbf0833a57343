// Reading a model's folder. export.cpp writes one.
#include "weights/model_folder.h"

#include <set>

#include "base/log.h"
#include "base/text.h"
#include "base/wording.h"
#include "weights/config.h"
#include "weights/layout.h"
#include "weights/model_card.h"
#include "weights/model_files.h"
#include "weights/notes.h"
#include "weights/preprocessor.h"
#include "weights/tensor_files.h"

namespace potluck {
namespace {

// Embeddings are padded to a round size, at most by a few hundredths, or have a few rows for tokens to come.
bool padding_explains(std::uint32_t tokens, std::uint32_t rows) {
  const auto spare = rows - tokens;
  return spare <= 16 || (rows % 8 == 0 && spare <= std::max(128U, rows / 32));
}

Result<Tokenizer> read_tokenizer(const fs::path& folder, std::uint32_t rows) {
  for (const char* name :
       {"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja"}) {
    TRY(refuse_lfs_pointer(folder / name));
  }
  if (!path_exists(folder / "tokenizer.json")) {
    for (const char* name : {"vocab.json", "merges.txt"}) TRY(refuse_lfs_pointer(folder / name));
  }
  auto tokenizer = TRY(as_input(Tokenizer::open(folder)));
  const auto tokens = tokenizer.vocabulary();
  if (tokens <= rows && padding_explains(tokens, rows)) return tokenizer;
  return fail(Cause::input,
              "in {}, the tokenizer does not match the model: it has {}, and the model's embedding has {}. Put the "
              "model's own tokenizer files there.",
              folder.string(), say_count(tokens, "token"), say_count(rows, "row"));
}

Result<ImageSpec> read_image(const fs::path& folder, std::uint32_t channels, const std::optional<ImageSpec>& noted) {
  const auto path = folder / "preprocessor_config.json";
  // The notes have the exact crop, so they serve until someone edits the other file.
  if (noted && noted->channels == channels) {
    const auto ours = preprocessor_text(*noted);
    if (!path_exists(path) || start_of_file(path, ours.size() + 1) == ours) return *noted;
  }
  return read_preprocessor(path, channels);
}

// Tensors with learnt values that no parameter of the graph reads.
std::vector<const StoredTensor*> unused_tensors(const Graph& graph, const TensorFiles& files) {
  std::set<std::string, std::less<>> used;
  for (const auto& parameter : graph.parameters) used.insert_range(stored_names(graph.model, parameter.name));
  std::vector<const StoredTensor*> unused;
  for (const auto& [name, tensor] : files.tensors()) {
    if (!used.contains(name) && !is_buffer(name)) unused.push_back(&tensor);
  }
  return unused;
}

Result<bool> biases_are_zero(const TensorFiles& files) {
  for (const auto& [name, tensor] : files.tensors()) {
    if (name.ends_with(".bias") && !is_buffer(name) && !TRY(tensor.equals(nullptr))) return false;
  }
  return true;
}

// A clause for a message, if the files have both with different values.
Result<std::optional<std::string>> tied_apart(const StoredTensor* one, const StoredTensor* other) {
  if (one == nullptr || other == nullptr || one == other || TRY(one->equals(other))) return std::nullopt;
  return format_text("{}: {} differs from {}, though the config ties them", one->file->path().string(), one->name,
                     other->name);
}

// transformers, too, unties an output layer that the files hold with values of its own.
Result<> untie_if_apart(const TensorFiles& files, ModelSpec& model) {
  if (!model.tied) return {};
  const auto* const words = files.find(model, embedding_name(model.family));
  const auto problem = TRY(tied_apart(files.find(model, output_name(model.family)), words));
  if (problem && model.family == Family::albert)
    return fail(Cause::input, "{}. Potluck's ALBERT needs them tied.", *problem);
  if (problem) log_warning(*problem + ", so they stay apart");
  model.tied = !problem;
  const auto copy = files.tensors().find("predictions.bias");
  if (copy == files.tensors().end()) return {};
  const auto biases = TRY(tied_apart(files.find(model, "predictions.bias"), &copy->second));
  if (biases) log_info(*biases + ", so the first is used, as in transformers");
  return {};
}

// config.json decides the arithmetic, as its owner may have edited it. The notes add only what it cannot say.
Result<ModelNotes> combine(ModelConfig config, const std::optional<ModelNotes>& noted, const TensorFiles& files) {
  ModelNotes notes{.model = std::move(config.model)};
  auto& model = notes.model;
  if (noted && noted->model.family == model.family) {
    notes.encoding = noted->encoding;
    if (model.input == Input::text) model.context = std::min(noted->model.context, model.positions);
    if (model.family == Family::gpt2 && !noted->model.bias) model.bias = !TRY(biases_are_zero(files));
    if (noted->model.task == Task::swav && files.find(model, "classifier.1.weight") == nullptr) {
      model.task = Task::swav;
      model.outputs = 0;
      model.projection = noted->model.projection;
      model.prototypes = noted->model.prototypes;
    }
  }
  if (model.input == Input::text) TRY(untie_if_apart(files, model));
  if (model.input == Input::images) {
    notes.encoding.kind = DataKind::images;
    notes.encoding.classes.clear();
    if (files.find(model, "classifier.1.weight") != nullptr) notes.encoding.classes = std::move(config.classes);
  }
  return notes;
}

Result<ModelNotes> describe_model(const fs::path& folder, std::optional<ModelConfig> config, const TensorFiles& files) {
  auto noted = TRY(read_notes(folder));
  if (config) noted = TRY(combine(*std::move(config), noted, files));
  if (!noted) return fail(Cause::input, "{} lacks the potluck.json that describes its model.", folder.string());
  auto& [model, encoding] = *noted;
  model.dropout = 0;
  encoding.tokenizer.reset();  // it names blobs of a campaign, and the folder's own files stand for those
  if (model.input == Input::images) {
    const auto image = TRY(read_image(folder, model.channels, encoding.image));
    model.image = image.side;
    encoding.image = image;
  }
  return *std::move(noted);
}

// The manifest's checks do not cover notes that someone has edited.
bool encoding_fits(const ModelSpec& model, const Encoding& encoding) {
  if (model.input == Input::text) return encoding.kind == DataKind::text || encoding.kind == DataKind::conversations;
  const bool headless = model.family == Family::resnet && model.task == Task::classify && encoding.classes.empty();
  auto named = encoding;
  if (headless) named.classes.resize(model.outputs);
  return fits(model, named);
}

Result<> check_tensors(const fs::path& folder, const Graph& graph, const TensorFiles& files) {
  for (const auto& parameter : graph.parameters) {
    if (const auto* const stored = files.find(graph.model, parameter.name)) {
      TRY(stored->check(graph.model.family, parameter));
    } else if (parameter.part == TensorPart::body) {
      return fail(Cause::input, "{} lacks the tensor {}, which its config needs. Its files are not all of one model.",
                  folder.string(), parameter.name);
    }
  }
  auto unused = unused_tensors(graph, files);
  if (graph.model.family == Family::gpt2 && !graph.model.bias) {
    std::erase_if(unused, [](const StoredTensor* zeros) { return zeros->name.ends_with(".bias"); });
  }
  if (unused.empty()) return {};
  log_warning(format_text("{} has {} that its config has no place for, such as {}; the model goes without",
                          folder.string(), say_count(unused.size(), "tensor"), shown(unused.front()->name)));
  return {};
}

std::string own_name(const fs::path& folder) {
  std::error_code ignored;
  auto path = fs::absolute(folder, ignored).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  return path.has_filename() ? shortened(printable(path.filename().string()), 200) : "model";
}

}  // namespace

Result<ModelFolder> ModelFolder::open(const fs::path& folder) {
  const auto config_path = folder / "config.json";
  if (!path_exists(config_path)) return explain_lack(folder, "config.json");
  auto config = TRY(read_config(config_path));
  if (config) TRY(check_ranges(config->model, config_path.string()));
  auto paths = TRY(TensorFiles::paths_in(folder));
  if (path_exists(folder / swav_head_file)) paths.push_back(folder / swav_head_file);
  auto files = std::make_shared<const TensorFiles>(TRY(TensorFiles::open(paths)));
  auto [model, encoding] = TRY(describe_model(folder, std::move(config), *files));
  auto graph = checked_graph(model);
  if (!graph) return fail(Cause::input, "{}: {}", config_path.string(), graph.error().message);
  if (!encoding_fits(model, encoding)) {
    return fail(Cause::input, "in {}, the encoding in potluck.json does not fit the model. Export it again.",
                folder.string());
  }
  TRY(check_tensors(folder, *graph, *files));
  Reading reading{.encoding = std::move(encoding)};
  if (model.input == Input::text) reading.tokenizer = TRY(read_tokenizer(folder, model.vocabulary));
  return ModelFolder{.graph = *std::move(graph),
                     .reading = std::move(reading),
                     .origin = {.name = own_name(folder), .licence = stated_licence(folder)},
                     .tensors = std::move(files)};
}

Result<ModelFolder> ModelFolder::open_as_own(const fs::path& path) {
  std::error_code ignored;
  const auto paths = fs::is_directory(path, ignored) ? TRY(TensorFiles::paths_in(path)) : std::vector{path};
  auto files = std::make_shared<const TensorFiles>(TRY(TensorFiles::open(paths)));
  auto model = default_model(Family::own);
  for (const auto& [name, tensor] : files->tensors()) {
    if (tensor.listing->type->holds_weights && count_values(tensor.listing->shape) > 0) {
      model.tensors.push_back({std::string(name), tensor.listing->shape});
    }
  }
  if (model.tensors.empty()) return fail(Cause::input, "{} has no tensor in F16, BF16, F32 or F64.", path.string());
  TRY(check_ranges(model, path.string()));
  return ModelFolder{.graph = TRY(checked_graph(model)),
                     .reading = {.encoding = {.kind = DataKind::own}},
                     .origin = {.name = own_name(path), .licence = stated_licence(path)},
                     .tensors = std::move(files)};
}

Result<> ModelFolder::read_weights(std::span<float> weights) const {
  for (const auto& parameter : graph.parameters) {
    if (is_for_order(graph.model.family, parameter) || tensors->find(graph.model, parameter.name) != nullptr) continue;
    return fail(Cause::input, "{} has no output layer ({}). To train one, name it in a campaign's `from`.", origin.name,
                parameter.name);
  }
  for (const auto& parameter : graph.parameters) {
    const auto* const stored = tensors->find(graph.model, parameter.name);
    if (stored != nullptr) TRY(stored->read(graph.model.family, parameter, weights));
  }
  return {};
}

}  // namespace potluck
