#include "experts/host_memory.h"

#include "base/wording.h"

namespace potluck {
namespace {

constexpr std::uint64_t calls_with_room = 4;
// Pieces of the weights are answers too. An answer that finds no room is lost, so one key has room for all its parts.
constexpr std::uint64_t least_answer_bytes = 16 * limits::MiB;
// A call is decoded, sent to the engine and read there, and so is its answer on the way back.
constexpr std::uint64_t copied_arrays = 16;
// An output, its gradient, and what lies between.
constexpr std::uint64_t copies_in_backward = 3;

std::uint64_t work_values(const Split& split, std::uint32_t blocks) {
  const auto& graph = split.graph();
  const auto cuts = split.cuts({0, 1});
  std::uint64_t channels = 0;
  for (auto i = cuts[0]; i <= cuts[1]; ++i) channels += static_cast<std::uint64_t>(graph.layers[i].shape.channels);
  const std::uint64_t longest = split.sequence_tokens();
  const auto scores = 2 * (graph.model.heads * std::min<std::uint64_t>(longest, longest_plain_attention) + longest);
  const auto for_each_token = copies_in_backward * channels + std::uint64_t{blocks} * split.width() + scores;
  // Attention copies a sequence's keys and values to extend them, and again to repeat grouped ones.
  return split.call_tokens() * for_each_token + 4 * longest * graph.model.heads * graph.model.head_width;
}

}  // namespace

std::uint64_t kept_token_bytes(const Split& split) {
  return 2 * sizeof(float) * split.graph().model.kv_heads * split.graph().model.head_width;
}

HostMemory HostMemory::of(const Split& split, std::uint32_t blocks) {
  const auto array = split.array_bytes();
  HostMemory memory{.sequences = kept_token_bytes(split) * Split::kept_tokens * blocks + calls_with_room * array,
                    .waiting = calls_with_room * 3 * array,
                    .answers = std::max(2 * calls_with_room * 2 * array, least_answer_bytes),
                    .work = host_program_bytes + copied_arrays * array + sizeof(float) * work_values(split, blocks)};
  // None is larger than the first.
  for (const auto index : split.tensors({0, blocks}))
    memory.weights += sizeof(float) * split.graph().parameters[index].size();
  return memory;
}

Result<std::uint32_t> capacity_within(const Split& split, std::uint64_t bytes) {
  std::uint32_t blocks = 0;
  while (blocks < split.all().end && HostMemory::of(split, blocks + 1).total() <= bytes) ++blocks;
  if (blocks > 0) return blocks;
  return fail(Cause::failed,
              "hosting one block of this model takes {} of memory, and this host may use {}. Raise --memory.",
              say_bytes(HostMemory::of(split, 1).total()), say_bytes(bytes));
}

}  // namespace potluck
