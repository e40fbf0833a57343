// What a caller trains and keeps for itself: LoRA's adapters, or vectors that stand before every text (Lester et al.,
// 2021). On disk both are folders of the peft library.
#pragma once

#include "base/files.h"
#include "experts/pipeline.h"
#include "spec/manifest.h"

namespace potluck {

// Without values, the model is as the hosts have it.
struct Tuning {
  Graph graph;  // its trained tensors are `values`
  Adapting adapting;
  std::uint32_t prompt_tokens = 0;
  std::vector<float> values;

  static Result<Tuning> with_adapters(const Split& split, const Lora& lora, std::uint64_t seed);
  // Each starts as some token's embedding. `weights` are those of the ends.
  static Result<Tuning> with_prompt(const Split& split, std::uint32_t tokens, std::span<const float> weights,
                                    std::uint64_t seed);
  static Result<Tuning> read(const Split& split, const fs::path& folder);

  // Makes the folder, and refuses one that has adapters already. Call it before long work.
  static Result<> claim(const fs::path& folder);
  // `base` is the published model, if the hosts' weights are exactly that.
  Result<> write(const fs::path& folder, const std::optional<BaseSpec>& base) const;

  Pipeline::Adapters adapters() const { return {adapting, values}; }
  std::span<const float> prompt() const { return std::span(values).first(prompt_tokens > 0 ? values.size() : 0); }
};

}  // namespace potluck
