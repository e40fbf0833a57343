// Options of the commands that call hosts, and of those that have a model write, here or through hosts.
#pragma once

#include "cli/model_options.h"

namespace potluck {

struct Caller;

struct SplitOptions {
  std::string adapter;
  bool eight_bits = false;
  double patience = 120;
  std::string invitation;

  void add_to(std::vector<Option>& options);
  Result<std::shared_ptr<Caller>> open(const LinkOptions& link, const std::stop_token& stop) const;
};

struct WritingModel {
  Tokenizer tokenizer;
  std::size_t positions = 0;
  Writer::NextLogits next_logits;  // it owns what it needs
};

struct WritingOptions {
  ModelOptions model;
  bool split = false;
  SplitOptions hosts;

  void add_to(std::vector<Option>& options);
  // `verb` is as for ModelOptions.
  Result<WritingModel> open(std::string_view verb, const std::stop_token& stop) const;
};

}  // namespace potluck
