// Sampling text from any engine. C++20, for the engine's own build.
#pragma once

#include "engine/engine.h"

namespace potluck {

struct Sampling {
  std::uint32_t tokens = 200;
  double temperature = 0.8;  // 0 takes the likeliest token
  std::uint64_t seed = 0;

  void fields(auto& field) {
    field("tokens", tokens);
    field("temperature", temperature);
    field("seed", seed);
  }
};

// Yields the tokens that follow `prompt`, which is not empty.
std::vector<std::int32_t> generate(Engine& engine, std::size_t context, TokenView prompt, const Sampling& sampling);

}  // namespace potluck
