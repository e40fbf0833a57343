// split-probe LINK ADAPTER TOKENS OUT BITS: the gradient that `potluck tune` would step by, to compare with PyTorch's.
//
// TOKENS is JSON with `samples`, and their `tokens` and `targets` end to end. It prints the summed loss, and saves its
// gradient in the adapter's own form.
#include <iostream>

#include "base/json.h"
#include "base/text.h"
#include "experts/split_caller.h"
#include "experts/split_model.h"
#include "probe_main.h"

namespace potluck {
namespace {

struct Given {
  Batch batch;

  void fields(auto& field) {
    field("samples", batch.samples);
    field("tokens", batch.tokens);
    field("targets", batch.targets);
  }
};

Result<> probe(std::span<const std::string> words) {
  if (words.size() != 5) return fail(Cause::input, "usage: split-probe LINK ADAPTER TOKENS OUT BITS");
  const auto given = TRY(parse_record<Given>(TRY(read_text(words[2], limits::MiB)), words[2]));
  const auto caller = TRY(SplitCaller::open(TRY(Link::parse(words[0])), {.eight_bits = words[4] == "8"}, {}));
  auto tuning = TRY(Tuning::read(caller->split(), words[1]));
  auto ends = TRY(caller->load_ends({.device = Device::cpu}, {}));
  std::vector<float> gradient(tuning.values.size());
  const auto score = TRY(SplitModel(caller->split(), ends, *caller->pipeline, tuning).score(given.batch, gradient, {}));
  std::cout << format_text("loss {}\n", score.total_loss);
  tuning.values = std::move(gradient);
  TRY(Tuning::claim(words[3]));
  return tuning.write(words[3], {});
}

}  // namespace
}  // namespace potluck

int main(int count, char** words) { return potluck::run_probe(count, words, potluck::probe); }
