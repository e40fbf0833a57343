// The campaign files that `init` and `demo` write.
#pragma once

#include "base/files.h"
#include "spec/manifest.h"

namespace potluck {

struct Template {
  std::string_view name;
  ModelSpec model;
  std::uint32_t batch = 0;
  double learning_rate = 0;
};

inline constexpr auto templates = std::to_array<Template>({
    {"tiny", {.layers = 4, .heads = 4, .width = 128, .context = 64}, 12, 3e-3},
    {"small", {.layers = 6, .heads = 6, .width = 384, .context = 256}, 16, 1e-3},
    {"medium", {.layers = 12, .heads = 12, .width = 768, .context = 512}, 16, 5e-4},
});

struct Draft {
  std::string name;
  Template base = templates.front();
  std::vector<std::string> data;  // as the file is to spell them
  double holdout = 0.1;
  TokenizerKind tokenizer = TokenizerKind::chars;
  std::uint32_t units_per_round = 4;
  std::uint64_t rounds = 1;
  std::optional<std::uint64_t> evaluate_every;

  std::string toml() const;

  // Reads the data, whose paths are relative to the present folder. Its errors name no campaign file.
  Result<Campaign> try_out() const;
};

}  // namespace potluck
