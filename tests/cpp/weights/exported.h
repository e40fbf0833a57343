// Small models with random weights, and the folders that they export to.
#pragma once

#include "base/text.h"
#include "fixtures.h"
#include "weights/model_folder.h"

namespace potluck {

inline ModelSpec small_model(Family family) {
  auto model = default_model(family);
  model.layers = 2;
  model.width = 8;
  model.heads = 2;
  model.blocks = {1, 1};
  if (model.input == Input::text) std::tie(model.context, model.positions, model.vocabulary) = std::tuple(4, 8, 256);
  if (model.input == Input::images) std::tie(model.image, model.channels) = std::pair(20, 1);
  if (model.input == Input::table) model.features = 1;
  if (model.input != Input::text) model.outputs = 3;
  return model;
}

inline Encoding encoding_for(const ModelSpec& model) {
  if (model.input == Input::text) return {};
  Encoding encoding{.kind = model.input == Input::images ? DataKind::images : DataKind::table};
  if (model.task == Task::classify) encoding.classes = {"ant", "bee", "wasp"};
  if (model.input == Input::images) encoding.image = ImageSpec{model.image, 1, 0.9, {0.25}, {0.3}};
  if (model.input == Input::table) {
    encoding.columns = {{.name = "legs", .mean = 6}, {.name = "kind", .kind = ColumnKind::label}};
  }
  return encoding;
}

struct Trained {
  explicit Trained(const ModelSpec& model, std::uint8_t seed = 1)
      : campaign{.manifest = tiny_manifest(1, 1), .graph = build_graph(model)},
        weights(random_values(campaign.graph.size(), seed)),
        provenance{.name = "small", .weights_hash = {{seed}}} {
    campaign.manifest.model = campaign.graph.model;
    campaign.manifest.data.encoding = encoding_for(model);
    if (model.input == Input::text) tokenizer = Tokenizer::of_bytes(Specials::none);
  }

  Result<> write(const fs::path& folder, ExportFormat format = ExportFormat::safetensors) const {
    return write_model_folder(folder, {campaign, weights, tokenizer, provenance}, format);
  }

  std::vector<float> values(std::string_view name) const {
    const auto found = std::ranges::find(campaign.graph.parameters, name, &Parameter::name);
    if (found == campaign.graph.parameters.end()) throw std::runtime_error(std::string(name) + " is absent");
    return {std::from_range, std::span(weights).subspan(found->offset, found->size())};
  }

  Campaign campaign;
  std::vector<float> weights;
  std::optional<Tokenizer> tokenizer;
  Provenance provenance;
};

inline std::vector<float> weights_in(const fs::path& folder) {
  const auto opened = must(ModelFolder::open(folder));
  std::vector<float> weights(opened.graph.size());
  must(opened.read_weights(weights));
  return weights;
}

inline std::string text_in(const fs::path& path) { return must(read_text(path, limits::MiB)); }

inline void edit(const fs::path& path, std::string_view from, std::string_view to) {
  auto text = text_in(path);
  std::ofstream(path) << text.replace(text.find(from), from.size(), to);
}

}  // namespace potluck
