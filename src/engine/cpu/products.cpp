// After Goto and van de Geijn (2008). A block of the right factor is packed to stay in the second cache, and six rows
// of the left one sweep across it from the first. Packing also rounds, so weights need no copy in 16 bits.
#include "engine/cpu/products.h"

#include "engine/cpu/buffers.h"
#include "engine/cpu/team.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/products.cpp"
#include <hwy/foreach_target.h>
// Only after that one.
#include "engine/cpu/packing-inl.h"

HWY_BEFORE_NAMESPACE();
namespace potluck::cpu::HWY_NAMESPACE {
namespace {

// A tile's sums, a row of the panel and one factor fill the registers: 32 of them with AVX-512, and else 16.
constexpr Index tile_vectors = lanes == 16 ? 4 : 2;
constexpr Index panel_width = tile_vectors * lanes;
constexpr Index strip_width = 3 * lanes;  // whole tiles and whole vectors

constexpr Index most_words = 1536;             // of a sum at once
constexpr Index block_words = 6144 * lanes;    // processors with narrower vectors have smaller caches
constexpr Index most_rows = 32 * strip_width;  // of the left factor, packed at once

// Words of the left factor.
struct Left {
  const float* words;
  Index row_step;
  Index word_step;
};

template <bool Half>
HWY_INLINE Vector add_products(Vector a, Vector b, Vector sum) {
  if constexpr (!Half) return hn::MulAdd(a, b, sum);
#if HWY_NATIVE_DOT_BF16
  auto unused = zeros();
  return hn::ReorderWidenMulAccumulate(Floats(), hn::BitCast(Pairs(), a), hn::BitCast(Pairs(), b), sum, unused);
#else
  const auto even = [](Vector x) HWY_ATTR { return hn::PromoteEvenTo(Floats(), hn::BitCast(Pairs(), x)); };
  const auto odd = [](Vector x) HWY_ATTR { return hn::PromoteOddTo(Floats(), hn::BitCast(Pairs(), x)); };
  return hn::MulAdd(even(a), even(b), hn::MulAdd(odd(a), odd(b), sum));
#endif
}

// For a tile that the matrix's edge cuts.
HWY_NOINLINE void finish_edge(const Product& product, Index m, Index n, const Matrix& sums) {
  for (Index i = 0; i < std::min(tile_rows, product.out.rows - m); ++i) {
    each_vector(std::min(sums.columns, product.out.columns - n), [&](Index j, Index count) HWY_ATTR {
      auto value = hn::Mul(Row(sums, i).load(j, lanes), all(product.scale));
      if (product.addend) {
        value = hn::MulAdd(Row(product.addend, m + i).load(n + j, count), all(product.addend_scale), value);
      }
      Row(product.out, m + i).store(n + j, count, value);
    });
  }
}

// Calls `visit(sum, place in the matrix)` for each of a whole tile's sums.
template <Index Vectors>
HWY_INLINE void each_sum(std::array<Vector, tile_rows * Vectors>& sums, const Matrix& tile, const auto& visit) {
  const auto sweep = [&](auto* corner) HWY_ATTR {
    HWY_UNROLL(24)
    for (Index i = 0; i < tile_rows * Vectors; ++i) {
      visit(sums[i], corner + i / Vectors * tile.row_step + i % Vectors * lanes);
    }
  };
  tile.half ? sweep(static_cast<hwy::bfloat16_t*>(tile.values)) : sweep(static_cast<float*>(tile.values));
}

HWY_INLINE void narrow_into(Vector x, float* to) { hn::StoreU(x, Floats(), to); }
HWY_INLINE void narrow_into(Vector x, hwy::bfloat16_t* to) { hn::StoreU(hn::DemoteTo(Halves(), x), Halves(), to); }

// The tile at (m, n) of the product. panel: (words, panel_width)
template <bool Half, Index Vectors>
HWY_NOINLINE HWY_FLATTEN void multiply_tile(const Product& product, Index m, Index n, Left a, const float* panel) {
  const auto height = std::min(tile_rows, product.out.rows - m);
  const auto tile = product.out.part(m, n, height, Vectors * lanes);
  std::array<const float*, tile_rows> rows;
  std::array<Vector, tile_rows * Vectors> sums;
  HWY_UNROLL(24)
  for (Index i = 0; i < tile_rows * Vectors; ++i) {
    sums[i] = zeros();
    rows[i / Vectors] = a.words + std::min(i / Vectors, height - 1) * a.row_step;
  }
  const auto* end = panel + words_in<Half>(product.a.columns) * panel_width;
  Index k = 0;
  HWY_UNROLL(2)
  do {
    std::array<Vector, Vectors> right;
    HWY_UNROLL(4)
    for (Index j = 0; j < Vectors; ++j) right[j] = hn::Load(Floats(), panel + j * lanes);
    HWY_UNROLL(24)
    for (Index i = 0; i < tile_rows * Vectors; ++i) {
      float word = 0;  // copied, as it may be two bfloat16s in the caller's memory
      hwy::CopyBytes<sizeof(word)>(rows[i / Vectors] + k, &word);
      sums[i] = add_products<Half>(all(word), right[i % Vectors], sums[i]);
    }
    k += a.word_step;
  } while ((panel += panel_width) != end);
  if (height < tile_rows || n + tile.columns > product.out.columns) {
    HWY_ALIGN std::array<float, tile_rows * Vectors * lanes> spilt;
    HWY_UNROLL(24)
    for (Index i = 0; i < tile_rows * Vectors; ++i) hn::Store(sums[i], Floats(), &spilt[i * lanes]);
    return finish_edge(product, m, n, matrix_over(spilt.data(), tile_rows, tile.columns));
  }
  const auto scale = all(product.scale);
  const auto other = all(product.addend_scale);
  HWY_UNROLL(24)
  for (auto& sum : sums) sum = hn::Mul(sum, scale);
  if (product.addend) {
    each_sum<Vectors>(sums, product.addend.part(m, n, height, tile.columns),
                      [&](Vector& sum, auto* at) HWY_ATTR { sum = hn::MulAdd(widened(at, lanes), other, sum); });
  }
  each_sum<Vectors>(sums, tile, [](Vector& sum, auto* at) HWY_ATTR { narrow_into(sum, at); });
}

// Six rows from `m` on, and the columns whose panels are packed.
template <bool Half>
void sweep(const Product& product, Index m, Left a, Index first, Index end, const float* panels) {
  constexpr std::array tiles{multiply_tile<Half, 1>, multiply_tile<Half, 2>,
                             multiply_tile<Half, std::min<Index>(3, tile_vectors)>, multiply_tile<Half, tile_vectors>};
  if (product.symmetric) end = std::min(end, m + tile_rows);
  for (auto n = first; n < end; n += panel_width) {
    const auto vectors = std::min(tile_vectors, (end - n + lanes - 1) / lanes);
    tiles[vectors - 1](product, m, n, a, panels + (n - first) * words_in<Half>(product.a.columns));
  }
}

// For a sum of up to `most_words`.
template <bool Half>
void multiply_shallow(const Product& product) {
  thread_local Scratch left_room;
  thread_local Scratch right_room;
  const auto& [a, b] = std::tie(product.a, product.b);
  const auto words = words_in<Half>(a.columns);
  const auto width = std::max<Index>(1, block_words / words / panel_width) * panel_width;
  const bool turned = a.column_step != 1;
  const bool in_place = !turned && a.half == Half && (!Half || (a.columns % 2 == 0 && a.row_step % 2 == 0));
  const auto step = in_place ? words_in<Half>(a.row_step) : round_up(words, lanes);
  auto* panels = right_room.floats(words * std::min(width, round_up(b.columns, panel_width)));
  for (Index top = 0, height = 0; top < a.rows; top += height) {
    height = std::min(a.rows - top, in_place ? a.rows : most_rows);
    auto* left = in_place ? static_cast<float*>(a.at(top)) : left_room.floats(step * round_up(height, strip_width));
    if (turned) pack_panels<Half, strip_width>(a.lines(top, top + height).transposed(), left);
    if (!turned && !in_place) pack_rows<Half>(a.lines(top, top + height), left, step);
    for (Index n = 0; n < b.columns; n += width) {
      const auto end = std::min(n + width, b.columns);
      pack_panels<Half, panel_width>(b.part(0, n, b.rows, end - n), panels);
      for (Index m = 0; m < height; m += tile_rows) {
        const auto rows = turned ? Left{left + m / strip_width * strip_width * words + m % strip_width, 1, strip_width}
                                 : Left{left + m * step, step, 1};
        sweep<Half>(product, top + m, rows, n, end, panels);
      }
    }
  }
}

void mirror(const Matrix& square) {
  for (Index i = 0; i < square.rows; i += lanes) {
    for (Index j = 0; j <= i; j += lanes) {
      const auto height = std::min(lanes, square.rows - i);
      const auto width = std::min(lanes, square.rows - j);
      Square block;
      HWY_UNROLL(16)
      for (Index r = 0; r < lanes; ++r) {
        block[r] = r < height ? widened(static_cast<float*>(square.at(i + r, j)), width) : zeros();
      }
      transpose(block);
      HWY_UNROLL(16)
      for (Index r = 0; r < lanes; ++r) {
        if (r >= width) continue;
        auto* to = static_cast<float*>(square.at(j + r, i));
        const auto kept = i == j ? hn::IfThenElse(hn::FirstN(Floats(), r), widened(to, height), block[r]) : block[r];
        store_some(Floats(), kept, to, height);
      }
    }
  }
}

// A deep sum is taken in pieces, and carried from each to the next in 32 bits.
void multiply_alone(const Product& product) {
  thread_local Scratch room;
  const auto depth = product.a.columns;
  const auto pieces = (depth - 1) / (product.half ? 2 * most_words : most_words) + 1;
  const auto stride = round_up((depth - 1) / pieces + 1, 2 * lanes);
  const auto& out = product.out;
  const auto carried = pieces > 1 && out.half ? room.matrix(out.rows, out.columns) : out;
  auto piece = product;
  for (Index k = 0; k < depth; k += stride) {
    piece.a = product.a.part(0, k, out.rows, std::min(stride, depth - k));
    piece.b = product.b.part(k, 0, piece.a.columns, out.columns);
    piece.out = k + stride < depth ? carried : out;
    product.half ? multiply_shallow<true>(piece) : multiply_shallow<false>(piece);
    piece.addend = carried;
    piece.addend_scale = 1;
  }
  if (product.symmetric) mirror(out);
}

}  // namespace
}  // namespace potluck::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace potluck::cpu {

HWY_EXPORT(multiply_alone);

void multiply(const Product& product, int threads) {
  const auto& out = product.out;
  if (threads == 1 || product.symmetric) return HWY_DYNAMIC_DISPATCH(multiply_alone)(product);
  // Each thread reads or packs its own rows and columns of the factors, which is least where its part is square.
  Index across = 1;
  const auto edges = [&](Index parts) { return out.rows * parts + out.columns * (threads / parts); };
  for (Index parts = 2; parts <= threads; ++parts) {
    if (threads % parts == 0 && edges(parts) < edges(across)) across = parts;
  }
  in_parallel(threads, threads, [&](Index thread) {
    const auto [top, bottom] = share_of(out.rows, tile_rows, thread / across, threads / across);
    const auto [left, right] = share_of(out.columns, 64, thread % across, across);
    if (top == bottom || left == right) return;
    auto part = product;
    part.out = out.part(top, left, bottom - top, right - left);
    part.addend = product.addend.part(top, left, bottom - top, right - left);
    part.a = product.a.lines(top, bottom);
    part.b = product.b.part(0, left, product.b.rows, right - left);
    HWY_DYNAMIC_DISPATCH(multiply_alone)(part);
  });
}

}  // namespace potluck::cpu
#endif
