// A model as a Hugging Face folder: config.json, model.safetensors and the tokenizer, with potluck.json for its origin.
#pragma once

#include "data/tokenizer.h"
#include "weights/safetensors.h"

namespace potluck {

struct Provenance {
  std::uint32_t format = 1;
  std::string name;
  RoundIndex round;
  std::uint64_t tokens = 0;
  BlobHash weights_hash;
  std::optional<double> loss;  // held out

  void fields(auto& field) {
    field("format", format);
    field("name", name);
    field("round", round);
    field("tokens", tokens);
    field("weights_hash", weights_hash);
    field("loss", loss);
  }
};

// Makes the folder, and refuses one that holds a model from elsewhere. Call it before long work, so none is wasted.
Result<> claim_model_folder(const fs::path& folder);

// Another model of Potluck's that is there moves to `previous` within the folder, in place of any older one.
Result<> write_model_folder(const fs::path& folder, const Campaign& campaign, std::span<const float> weights,
                            const Provenance& provenance);

Result<Tokenizer> read_tokenizer(const fs::path& folder);

struct ModelFolder {
  ModelSpec model;
  Tokenizer tokenizer;
  Graph graph;
  SafetensorsFile tensors;

  // Checks every shape before any memory is taken for weights.
  static Result<ModelFolder> open(const fs::path& folder);
  Result<> read_weights(std::span<float> weights) const;
};

}  // namespace potluck
