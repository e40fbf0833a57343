#include "cli/templates.h"

#include "base/text.h"
#include "cli/describe.h"

namespace potluck {
namespace {

std::string toml_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    quoted += code < 0x20 || code == 0x7F || c == '"' || c == '\\' ? std::format("\\u{:04X}", code) : std::string(1, c);
  }
  return quoted + '"';
}

}  // namespace

std::string Draft::toml() const {
  std::string files;
  for (const auto& file : data) files += std::format("  {},\n", toml_string(file));
  const auto& model = base.model;
  const auto policy = evaluate_every ? std::format("\n[policy]\nevaluate_every = {}\n", *evaluate_every) : "";
  return std::format(R"(# `potluck check` tells what this campaign costs. It cannot change once a hub has started it.
name = {}

[model]
family = "gpt2"
layers = {}
heads = {}
width = {}
context = {}

[data]
# Paths are relative to this file. Anyone with the link can read the training text.
train = [
{}]
holdout = {}  # this share of the text, from its end, stays on the hub and measures the loss
tokenizer = "{}"  # "chars" or "bytes"

[training]
rule = "local"  # or "sync"
pace = "fixed"
units_per_round = {}  # as many volunteers can work at once
batch = {}
local_steps = 50
learning_rate = {}
traffic = "low"  # or "full"
seed = 0

[goal]
rounds = {}  # or tokens, epochs, loss, accuracy
{})",
                     toml_string(name), model.layers, model.heads, model.width, model.context, files, holdout,
                     name_of(tokenizer), units_per_round, base.batch, base.learning_rate, rounds, policy);
}

Result<Campaign> Draft::try_out() const {
  for (const auto& file : data) {
    if (file.empty() || well_formed(file) != file) {
      return fail(Cause::input, "the file name `{}` is empty or is not UTF-8. Rename the file.", file);
    }
  }
  NoBlobs nowhere;
  auto file = TRY(parse_campaign_file(toml(), "--data"));
  file.settings.clear();
  return local_campaign(file, nowhere);
}

}  // namespace potluck
