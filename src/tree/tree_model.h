// A tree's frozen base in an engine, with one niche's expert at a time.
#pragma once

#include <map>

#include "base/hash.h"
#include "spec/manifest.h"
#include "tokenizer/tokenizer.h"
#include "unit/engine_process.h"

namespace potluck {

// Why no tree can stand on this campaign's model, if none can.
Result<> allows_tree(const Manifest& manifest);

// LoRA's adapters as the tree keeps them.
struct TreeExpert {
  static constexpr std::uint64_t most_bytes = 64 * limits::MiB;

  Graph graph;  // the base's, with them as its trained tensors
  std::vector<float> values;

  static Bytes encode(const Lora& lora, std::span<const float> values);
  // Fails unless they fit the base, and are finite.
  static Result<TreeExpert> parse(const ModelSpec& base, ByteView bytes);
};

// For one thread at a time.
class TreeModel {
 public:
  // With any adapters of the campaign's own merged.
  static Result<TreeModel> load(const Campaign& campaign, const BlobHash& weights, BlobSource& blobs,
                                const EngineOptions& options);

  // Without bytes it is the base again, to the bit.
  Result<> wear(ByteView expert);
  // The mean over the text's tokens, in windows that do not overlap.
  Result<double> loss_on(std::string_view text, const std::stop_token& stop);

  EngineProcess& engine() { return engine_; }
  const Tokenizer& tokenizer() const { return tokenizer_; }

 private:
  TreeModel(Graph graph, Tokenizer tokenizer, EngineProcess engine)
      : graph_(std::move(graph)), tokenizer_(std::move(tokenizer)), engine_(std::move(engine)) {}

  std::span<float> weights_of(std::size_t tensor) const;

  Graph graph_;
  Tokenizer tokenizer_;
  EngineProcess engine_;
  std::map<std::size_t, std::vector<float>> covered_;  // the base's matrices that the expert has changed
};

}  // namespace potluck
