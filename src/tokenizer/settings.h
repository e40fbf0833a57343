// What lies beside a tokenizer.json: which tokens are special, and the chat template.
#pragma once

#include "tokenizer/pipeline.h"

namespace potluck::tokenizing {

struct Settings {
  // `files` are like tokenizer_config.json, and the first that speaks of a thing decides it. As in transformers, a
  // token that they name becomes an added token of `pipeline`.
  static Result<Settings> read(std::span<const Node> files, Pipeline& pipeline);

  void set_chat_template(std::string_view jinja);

  SpecialTokens specials;
  std::string chat_template;

  // A tokenizer_config.json that makes transformers use tokenizer.json as it is. Nothing is copied into it that would
  // have transformers run a stranger's code.
  std::string json;

 private:
  std::string members_;  // of `json`, but for the template
};

}  // namespace potluck::tokenizing
