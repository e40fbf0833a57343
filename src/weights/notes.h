// potluck.json: what Potluck knows of a model that transformers' files do not say.
#pragma once

#include "weights/model_folder.h"

namespace potluck {

struct ModelNotes {
  ModelSpec model;  // with nothing frozen, no adapters and no new head
  Encoding encoding;

  void fields(auto& field) {
    field("model", model);
    field("encoding", encoding);
  }
};

// Nothing if the folder has no such file, or one from before it held the model.
Result<std::optional<ModelNotes>> read_notes(const fs::path& folder);

std::string notes_text(const Snapshot& snapshot, ExportFormat format);

// Whether the text is the notes on these weights in this format.
bool notes_match(std::string_view text, const BlobHash& weights, ExportFormat format);

// Fails if a size is past the limit that a campaign has for it. `name` is for messages.
Result<> check_ranges(const ModelSpec& model, std::string_view name);

// The manifest's model, training and goal, as TOML.
std::string recipe_text(const Manifest& manifest);

// At most `most` points, evenly spread, with the first and the last.
std::vector<CurvePoint> thinned(const std::vector<CurvePoint>& curve, std::size_t most);

}  // namespace potluck
