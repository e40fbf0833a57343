// config.json, to and from a ModelSpec.
#pragma once

#include "base/files.h"
#include "spec/model.h"
#include "tokenizer/tokenizer.h"

namespace potluck {

struct ModelConfig {
  ModelSpec model;  // an image's side is not among what the file says
  std::vector<std::string> classes;
};

// Nothing for the type "potluck", whose model potluck.json describes. A setting that changes the arithmetic, and that a
// ModelSpec cannot express, is refused by name.
Result<std::optional<ModelConfig>> read_config(const fs::path& path);

struct TextMarks {
  std::optional<Token> begin;
  std::optional<Token> pad;
  Tokens ends;  // any of them stops generation
};

std::string config_text(const ModelConfig& config, const TextMarks& marks);
std::string generation_config_text(const TextMarks& marks);

}  // namespace potluck
