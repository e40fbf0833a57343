#include "data/samples.h"

#include <algorithm>
#include <numeric>

#include "base/random.h"

namespace potluck {

std::vector<std::size_t> Sampler::choose_shards(std::uint64_t seed) const {
  std::vector<std::size_t> order(manifest_.data.train.size());
  std::ranges::iota(order, 0);
  const auto count = std::min(order.size(), shards_per_unit);
  Random random(seed, Stream::shards);
  for (std::size_t i = 0; i < count; ++i) std::swap(order[i], order[i + random.below(order.size() - i)]);
  order.resize(count);
  return order;
}

Result<Tokens> Sampler::draw(BlobSource& blobs, std::uint64_t seed, std::uint64_t count) {
  const auto chosen = choose_shards(seed);
  std::erase_if(loaded_, [&](const auto& shard) { return !std::ranges::contains(chosen, shard.first); });
  for (const auto index : chosen) {
    if (loaded_.contains(index)) continue;
    auto tokens = TRY(load_shard(blobs, manifest_.data.train[index], manifest_.data.tokenizer.vocabulary()));
    loaded_.emplace(index, std::move(tokens));
  }
  const std::size_t context = manifest_.model.context;
  Tokens windows;
  windows.reserve(count * (context + 1));
  Random random(seed, Stream::windows);
  for (std::uint64_t i = 0; i < count; ++i) {
    const auto& shard = loaded_.at(chosen[i % chosen.size()]);
    windows.append_range(std::span(shard).subspan(random.below(shard.size() - context), context + 1));
  }
  return windows;
}

Tokens tile_windows(std::span<const Token> tokens, std::size_t context) {
  Tokens windows;
  for (std::size_t at = 0; at + context < tokens.size(); at += context) {
    windows.append_range(tokens.subspan(at, context + 1));
  }
  return windows;
}

}  // namespace potluck
