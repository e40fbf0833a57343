// What the layers share during one run through a graph.
#pragma once

#include <span>

#include "engine/cpu/buffers.h"
#include "engine/cpu/products.h"
#include "engine/cpu/team.h"
#include "engine/dropout.h"
#include "spec/graph.h"

namespace potluck::cpu {

// Some of a batch's samples.
struct Samples {
  std::span<const std::int32_t> tokens;  // (B, T), each within the vocabulary
  std::span<const std::int32_t> targets;
  Index length = 0;  // T
  Chance chance;
};

// Flat arrays, laid out as the graph says.
struct Store {
  const float* loaded = nullptr;  // for what is frozen
  const float* trained = nullptr;
  float* gradient = nullptr;
};

// A gradient that several layers may add to: write your part plus `before`, if there is any, to `out`.
struct Sum {
  Matrix out;
  Buffer before;
};

class Pass {
 public:
  Pass(const Graph& model, bool in_half, int thread_count, Index most_rows);

  bool trains(std::optional<std::size_t> parameter) const {
    return parameter && graph.parameters[*parameter].kind == TensorKind::trained;
  }

  // A vector is one row. No parameter is no matrix.
  Matrix weight(std::optional<std::size_t> parameter) const;

  // Of a trained parameter: to add to, or for `product` to be added to.
  Matrix gradient(std::size_t parameter);
  void add_product(std::size_t parameter, Product product);
  void add_column_sums(std::size_t parameter, const Matrix& rows);

  // Until it is next added to, each parameter's gradient counts as 0, whatever its memory holds.
  void forget_gradients() { std::ranges::fill(begun_, false); }

  // Of a layer's output.
  Sum sum_for(std::size_t layer, Index rows);
  void give(std::size_t layer, const Buffer& part);

  // The residual stream stays in 32 bits.
  bool is_half(std::size_t layer) const { return halves_[layer]; }
  Buffer room_for(std::size_t layer, Index rows);

  void multiply(Product product) const;

  // Calls `visit` on each thread with a function that yields that thread's rows of a matrix.
  void by_rows(Index rows, const auto& visit) const {
    in_parts(threads, rows, tile_rows, [&](Index first, Index end, Index) {
      visit([=](const Matrix& matrix) { return matrix.lines(first, end); });
    });
  }

  // `visit(first, end, sum)` adds what some rows give to a row that starts at 0. Those are added to the gradient.
  void sum_by_rows(std::optional<std::size_t> parameter, const Matrix& rows, const auto& visit) {
    const auto sums = begin_sums(rows.columns);
    in_parts(threads, rows.rows, tile_rows,
             [&](Index first, Index end, Index part) { visit(first, end, sums.lines(part, part + 1)); });
    if (parameter && trains(parameter)) end_sums(*parameter, sums);
  }

  const Graph& graph;
  const bool half;
  const int threads;
  Pool pool;
  Store store;
  Samples samples;
  std::vector<bool> wanted;  // for each layer: whether its output depends on anything trained
  std::vector<Buffer> outputs;
  std::vector<Buffer> gradients;

 private:
  Matrix shaped(std::size_t parameter, const float* flat) const;
  Matrix begin_sums(Index columns);
  void end_sums(std::size_t parameter, const Matrix& sums);

  std::vector<bool> halves_;
  std::vector<char> begun_;
  Scratch sums_;
};

}  // namespace potluck::cpu
