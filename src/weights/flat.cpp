#include "weights/flat.h"

#include <cmath>
#include <numbers>

#include "base/random.h"
#include "base/threads.h"
#include "weights/array_index.h"

namespace potluck {
namespace {

void cut(Slices& slices, std::size_t count, TensorKind kind) {
  const auto begin = slices.empty() ? 0 : slices.back().begin + slices.back().count;
  for (std::size_t at = 0; at < count; at += slice_values) {
    slices.push_back({.begin = begin + at, .count = std::min(slice_values, count - at), .kind = kind});
  }
}

}  // namespace

Slices slices_of(const Graph& graph) {
  Slices slices;
  for (const auto kind : {TensorKind::trained, TensorKind::statistic, TensorKind::frozen}) {
    cut(slices, graph.size(kind), kind);
  }
  return slices;
}

Slices slices_of(std::size_t count) {
  Slices slices;
  cut(slices, count, TensorKind::trained);
  return slices;
}

BlobHash hash_array(const Slices& slices, std::span<const float> values, unsigned threads, FrozenHashes* frozen) {
  std::vector<BlobHash> pieces(slices.size() - (frozen == nullptr ? 0 : frozen->size()));
  parallel_for(pieces.size(), threads, [&](std::size_t i) { pieces[i] = hash_of(bytes_of(slices[i].of(values))); });
  if (frozen != nullptr) {
    pieces.append_range(*frozen);
    frozen->assign(pieces.end() - std::ranges::count(slices, TensorKind::frozen, &Slice::kind), pieces.end());
  }
  return hash_of(index_of(pieces));
}

Result<std::vector<BlobHash>> save_array(BlobSink& blobs, const Slices& slices, std::span<const float> values) {
  std::vector<BlobHash> hashes;
  for (const auto& slice : slices) {
    hashes.push_back(TRY(blobs.put(bytes_of(slice.of(values)))));
    let_go(slice.of(values));
  }
  hashes.push_back(TRY(blobs.put(index_of(hashes))));
  return hashes;
}

Result<> load_array(BlobSource& blobs, const BlobHash& index, const Slices& slices, std::span<float> values) {
  const auto pieces = TRY(pieces_of_array(blobs, index, slices));
  for (std::size_t i = 0; i < slices.size(); ++i) {
    const auto into = slices[i].of(values);
    if (hash_of(bytes_of(into)) == pieces[i]) continue;
    const auto piece = TRY(blobs.get(pieces[i], into.size_bytes()));
    if (piece.size() != into.size_bytes()) return misfit(index);
    std::memcpy(into.data(), piece.data(), piece.size());
    let_go(into);
  }
  return {};
}

void draw_initial_weights(const Graph& graph, std::uint64_t seed, std::span<float> weights,
                          const std::function<bool(const Parameter&)>& wanted) {
  for (std::uint32_t lane = 0; const auto& parameter : graph.parameters) {
    Random random(seed, Stream::initial_weights, lane++);
    if (wanted && !wanted(parameter)) continue;
    each_stretch(weights.subspan(parameter.offset, parameter.size()), [&](std::span<float> stretch, std::size_t) {
      for (auto& weight : stretch) {
        // Box and Muller's transform. Its last bits may differ between machines, so the result travels as a blob.
        const auto radius = std::sqrt(-2 * std::log(1 - random.fraction()));
        const auto normal = radius * std::cos(2 * std::numbers::pi * random.fraction());
        weight = parameter.initial_mean + parameter.initial_deviation * static_cast<float>(normal);
      }
    });
  }
}

}  // namespace potluck
