// Which samples a unit gets. A window is `context` + 1 tokens: all but the last are inputs, all but the first targets.
#pragma once

#include <map>

#include "data/shards.h"

namespace potluck {

// A unit draws from this many shards at most, so a volunteer fetches only those.
inline constexpr std::size_t shards_per_unit = 4;

// Keeps the last unit's shards in memory. The manifest must outlive it.
class Sampler {
 public:
  explicit Sampler(const Manifest& manifest) : manifest_(manifest) {}

  // `count` windows from random places in the training text, one after another. A pure function of the seed.
  Result<Tokens> draw(BlobSource& blobs, std::uint64_t seed, std::uint64_t count);

 private:
  std::vector<std::size_t> choose_shards(std::uint64_t seed) const;

  const Manifest& manifest_;
  std::map<std::size_t, Tokens> loaded_;
};

// Windows whose targets do not overlap and cover the text, but for a tail shorter than one.
Tokens tile_windows(std::span<const Token> tokens, std::size_t context);

}  // namespace potluck
