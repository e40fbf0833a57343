// The flat parameter store: one array of 32-bit floats, cut into slices that travel and are checked alone.
#pragma once

#include <functional>

#include "base/hash.h"
#include "spec/graph.h"

namespace potluck {

inline constexpr std::size_t slice_values = 1U << 18;

// A range of the store that holds one kind of tensor.
struct Slice {
  std::size_t begin = 0;
  std::size_t count = 0;
  TensorKind kind = TensorKind::trained;

  template <class T>
  std::span<T> of(std::span<T> values) const {
    return values.subspan(begin, count);
  }
};

using Slices = std::vector<Slice>;

Slices slices_of(const Graph& graph);

// For an array that has no tensors, such as the stepper's state.
Slices slices_of(std::size_t count);

// The hashes of the frozen slices, which no step changes. Clear it when anything else writes the weights.
using FrozenHashes = std::vector<BlobHash>;

// An array is stored as a piece for each slice, and an index that lists the pieces' hashes. The index's hash names the
// whole array: for the weights, it is the hash in the ledger.
BlobHash hash_array(const Slices& slices, std::span<const float> values, unsigned threads = 1,
                    FrozenHashes* frozen = nullptr);

// Yields the hashes of the pieces and, last, of the index.
Result<std::vector<BlobHash>> save_array(BlobSink& blobs, const Slices& slices, std::span<const float> values);

// Fetches only the pieces that `values` does not hold already. After a failure, it holds a mixture of old and new.
Result<> load_array(BlobSource& blobs, const BlobHash& index, const Slices& slices, std::span<float> values);

// With `wanted`, other tensors are left as they are.
void draw_initial_weights(const Graph& graph, std::uint64_t seed, std::span<float> weights,
                          const std::function<bool(const Parameter&)>& wanted = {});

}  // namespace potluck
