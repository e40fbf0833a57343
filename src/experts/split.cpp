#include "experts/split.h"

#include <algorithm>

#include "base/wording.h"
#include "weights/merged.h"

namespace potluck {
namespace {

constexpr std::uint32_t embedding_layer = 1;
constexpr std::uint32_t least_call_tokens = 1024;
// Three of them fit what peer links carry at once.
constexpr std::uint64_t most_array_bytes = 20 * limits::MiB;

}  // namespace

std::string BlockSpan::name() const {
  return count() == 1 ? format_text("block {}", first) : format_text("blocks {} to {}", first, end - 1);
}

Result<Split> Split::of(const Graph& campaign) {
  const auto family = campaign.model.family;
  if (family != Family::gpt2 && family != Family::llama) {
    return fail(Cause::input, "only the families gpt2 and llama can be split among hosts, and this model's is {}.",
                name_of(family));
  }
  Split split;
  split.graph_ = build_graph(untuned(campaign.model));
  split.cuts_ = {embedding_layer};
  // In both, a block adds to the residual stream twice.
  for (std::uint32_t i = 0, adds = 0; i < split.graph_.layers.size(); ++i) {
    if (split.graph_.layers[i].spec.kind == LayerKind::add && ++adds % 2 == 0) split.cuts_.push_back(i);
  }
  return split;
}

std::vector<std::uint32_t> Split::cuts(BlockSpan span) const {
  return {cuts_.begin() + span.first, cuts_.begin() + span.end + 1};
}

std::vector<std::uint32_t> Split::head_cuts() const {
  return {cuts_.back(), static_cast<std::uint32_t>(graph_.layers.size() - 1)};
}

std::vector<std::size_t> Split::tensors_between(std::uint32_t start, std::uint32_t last) const {
  std::vector<std::size_t> found;
  for (const auto& layer : std::span(graph_.layers).subspan(start + 1, last - start)) {
    for (const auto index : {layer.weight, layer.bias}) {
      if (index) found.push_back(*index);
    }
  }
  return found;
}

std::vector<std::size_t> Split::tensors(BlockSpan span) const {
  return tensors_between(cuts_[span.first], cuts_[span.end]);
}

std::vector<std::size_t> Split::end_tensors() const {
  auto found = tensors_between(cuts_.back(), head_cuts().back());
  if (!graph_.model.tied) found.insert_range(found.begin(), tensors_between(0, embedding_layer));
  return found;
}

const Parameter& Split::embedding() const {
  return graph_.parameters[graph_.layers[embedding_layer].weight.value_or(0)];
}

std::uint32_t Split::call_tokens() const {
  const auto fitting = static_cast<std::uint32_t>(most_array_bytes / sizeof(float) / width());
  return std::min(std::max(least_call_tokens, graph_.model.context), fitting);
}

Result<> Split::check(const Adapting& adapting, BlockSpan span) const {
  const auto& layers = adapting.layers;
  const auto fits = [&](std::uint32_t layer) {
    return layer > cuts_[span.first] && layer <= cuts_[span.end] && graph_.layers[layer].spec.kind == LayerKind::linear;
  };
  const bool sized = adapting.rank >= 1 && adapting.rank <= 1024 && adapting.alpha > 0 && adapting.alpha <= 1e4;
  if (layers.empty() || (sized && std::ranges::all_of(layers, fits) &&
                         std::ranges::adjacent_find(layers, std::greater_equal()) == layers.end()))
    return {};
  return fail(Cause::damaged, "the adapters do not fit {}", span.name());
}

Result<> Split::check_size(const Adapting& adapting) const {
  for (std::uint32_t block = 0; block < all().end; ++block) {
    const auto bytes = sizeof(float) * count_values(within(adapting, {block, block + 1}));
    if (bytes <= array_bytes()) continue;
    return fail(Cause::input, "one block's adapters take {}, and hosts take {}. Use a lower rank, or fewer targets.",
                say_bytes(bytes), say_bytes(array_bytes()));
  }
  return {};
}

Adapting Split::within(const Adapting& adapting, BlockSpan span) const {
  const auto after = [&](std::uint32_t block) { return std::ranges::upper_bound(adapting.layers, cuts_[block]); };
  return {adapting.rank, adapting.alpha, {after(span.first), after(span.end)}};
}

std::uint64_t Split::count_values(const Adapting& adapting) const {
  std::uint64_t sides = 0;
  for (const auto layer : adapting.layers) {
    const auto& shape = graph_.parameters[graph_.layers[layer].weight.value_or(0)].shape;
    sides += static_cast<std::uint64_t>(shape[0] + shape[1]);
  }
  return sides * adapting.rank;
}

}  // namespace potluck
