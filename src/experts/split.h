// A language model cut into blocks for hosts, and two ends for their caller. All that both sides must agree on follows
// from the manifest.
#pragma once

#include "base/error.h"
#include "engine/block_task.h"
#include "spec/graph.h"

namespace potluck {

struct BlockSpan {
  std::uint32_t first = 0;
  std::uint32_t end = 0;

  void fields(auto& field) {
    field("first", first);
    field("end", end);
  }
  bool operator==(const BlockSpan&) const = default;

  std::uint32_t count() const { return end - first; }
  bool holds(std::uint32_t block) const { return block >= first && block < end; }
  std::string name() const;  // "blocks 4 to 7"
};

class Split {
 public:
  // The tokens of all its sequences for which a host keeps keys and values.
  static constexpr std::uint32_t kept_tokens = 8192;

  static Result<Split> of(const Graph& campaign);

  // With any adapters of the campaign merged.
  const Graph& graph() const { return graph_; }
  std::uint32_t width() const { return graph_.model.width; }
  BlockSpan all() const { return {0, static_cast<std::uint32_t>(cuts_.size() - 1)}; }

  // As a BlockTask has them. The first block begins after the embedding, and so adds any positions.
  std::vector<std::uint32_t> cuts(BlockSpan span) const;
  std::vector<std::uint32_t> head_cuts() const;

  // Indexes of parameters.
  std::vector<std::size_t> tensors(BlockSpan span) const;
  std::vector<std::size_t> end_tensors() const;
  const Parameter& embedding() const;

  // The most in a call, over all its samples; and in a sequence.
  std::uint32_t call_tokens() const;
  std::uint32_t sequence_tokens() const { return std::min(graph_.model.positions, kept_tokens); }
  // The most for a call's input, and as many again for its gradient and for its adapters.
  std::uint64_t array_bytes() const { return sizeof(float) * call_tokens() * width(); }

  // Fails unless they are linear layers of these blocks, in order.
  Result<> check(const Adapting& adapting, BlockSpan span) const;
  // Fails if even one block's are too large for a call.
  Result<> check_size(const Adapting& adapting) const;
  Adapting within(const Adapting& adapting, BlockSpan span) const;
  std::uint64_t count_values(const Adapting& adapting) const;

 private:
  std::vector<std::size_t> tensors_between(std::uint32_t start, std::uint32_t last) const;

  Graph graph_;
  std::vector<std::uint32_t> cuts_;
};

}  // namespace potluck
