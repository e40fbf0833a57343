// Options of the commands that have a model write: here, through hosts or from a tree.
#pragma once

#include "cli/model_options.h"
#include "cli/split_options.h"
#include "unit/writer.h"

namespace potluck {

struct WritingModel {
  Tokenizer tokenizer;
  std::size_t positions = 0;
  Writer::NextLogits next_logits;  // the two own what they need
  // Call it with what the model is to go on from, before each text that it writes.
  std::function<Result<>(std::string_view text)> meet = [](std::string_view) { return Result<>(); };
};

struct WritingOptions {
  ModelOptions model;
  bool split = false;
  SplitOptions hosts;
  bool tree = false;
  bool show_route = false;

  void add_to(std::vector<Option>& options);
  // `verb` is as for ModelOptions.
  Result<WritingModel> open(std::string_view verb, const std::stop_token& stop) const;
};

void add_sampling_options(std::vector<Option>& options, Sampling& sampling);

// Shows text as it is written. False once nobody reads it.
bool show_written(std::string_view text);

}  // namespace potluck
