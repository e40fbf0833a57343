// Options of the commands that use a finished model.
#pragma once

#include "cli/shared_options.h"
#include "tokenizer/tokenizer.h"

namespace potluck {

struct ModelOptions {
  std::string name;
  MachineOptions machine;
  ProxyOption proxy;

  void add_to(std::vector<Option>& options);

  // It must have been trained for one of `tasks`. `verb` is what the command would have it do.
  Result<ModelFolder> open(std::initializer_list<Task> tasks, std::string_view verb, const std::stop_token& stop) const;

  // An engine that holds the folder's weights.
  Result<EngineProcess> engine_for(const ModelFolder& folder) const;
};

// Of a model that reads text.
Result<Tokenizer> tokenizer_in(const ModelFolder& folder);

}  // namespace potluck
