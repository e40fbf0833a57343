// Blocked as in Goto and van de Geijn (2008), but the left factor is read in place where its rows are contiguous.
#include "engine/cpu/products.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/products.cpp"
#include <hwy/aligned_allocator.h>
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace potluck::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;
using Index = std::int64_t;

// Twelve sums, two vectors of the panel and one factor fill AVX2's registers.
constexpr Index lanes = hn::MaxLanes(Floats());
constexpr Index tile_rows = 6;
constexpr Index tile_columns = 2 * lanes;

// A panel of the right factor stays in the first cache, and a block of the left one in the second.
constexpr Index block_depth = 256;
constexpr Index block_rows = 22 * tile_rows;
constexpr Index block_columns = 1024;

// out: up to a tile   a: (its rows, K)   panel: (K, tile_columns)
HWY_INLINE void multiply_tile(const Product& out, const Factor& a, const float* panel, bool add) {
  const Floats d;
  std::array<const float*, tile_rows> rows;
  std::array<hn::Vec<Floats>, 2 * tile_rows> sums;
  HWY_UNROLL(6)
  for (Index m = 0; m < tile_rows; ++m) {
    const auto row = std::min(m, a.rows - 1);
    rows[m] = &a.at(row, 0);
    sums[2 * m] = sums[2 * m + 1] = hn::Zero(d);
    hwy::Prefetch(&out.at(row, 0));
  }
  HWY_UNROLL(4)
  for (Index k = 0; k < a.columns; ++k) {
    const auto left = hn::Load(d, panel + k * tile_columns);
    const auto right = hn::Load(d, panel + k * tile_columns + lanes);
    HWY_UNROLL(6)
    for (Index m = 0; m < tile_rows; ++m) {
      const auto factor = hn::Set(d, rows[m][k * a.column_step]);
      sums[2 * m] = hn::MulAdd(factor, left, sums[2 * m]);
      sums[2 * m + 1] = hn::MulAdd(factor, right, sums[2 * m + 1]);
    }
  }
  HWY_UNROLL(12)
  for (Index i = 0; i < 2 * tile_rows; ++i) {
    const auto width = out.columns - i % 2 * lanes;
    if (i / 2 >= out.rows || width <= 0) continue;
    auto* to = out.values + i / 2 * out.row_step + i % 2 * lanes;
    if (width >= lanes) {
      hn::StoreU(add ? hn::Add(sums[i], hn::LoadU(d, to)) : sums[i], d, to);
    } else {
      hn::StoreN(add ? hn::Add(sums[i], hn::LoadN(d, to, width)) : sums[i], d, to, width);
    }
  }
}

// to[j][i] = from[i][j]
void transpose(const Factor& from, float* to, Index to_step) {
  const hn::Full128<float> d;
  const auto rows = from.rows / 4 * 4;
  const auto columns = from.columns / 4 * 4;
  for (Index i = 0; i < rows; i += 4) {
    for (Index j = 0; j < columns; j += 4) {
      const auto row = [&](Index r) HWY_ATTR { return hn::LoadU(d, from.values + (i + r) * from.row_step + j); };
      const std::array low{hn::InterleaveLower(d, row(0), row(2)), hn::InterleaveLower(d, row(1), row(3))};
      const std::array high{hn::InterleaveUpper(d, row(0), row(2)), hn::InterleaveUpper(d, row(1), row(3))};
      auto* corner = to + j * to_step + i;
      hn::StoreU(hn::InterleaveLower(d, low[0], low[1]), d, corner);
      hn::StoreU(hn::InterleaveUpper(d, low[0], low[1]), d, corner + to_step);
      hn::StoreU(hn::InterleaveLower(d, high[0], high[1]), d, corner + 2 * to_step);
      hn::StoreU(hn::InterleaveUpper(d, high[0], high[1]), d, corner + 3 * to_step);
    }
  }
  for (Index i = 0; i < from.rows; ++i) {
    for (Index j = i < rows ? columns : 0; j < from.columns; ++j) to[j * to_step + i] = from.at(i, j);
  }
}

// (K, N) -> (N / Width, K, Width), padded with zeros.
template <Index Width>
void pack(const Factor& from, float* to) {
  const auto whole = from.columns / Width * Width;
  if (whole < from.columns) std::fill_n(to + whole * from.rows, Width * from.rows, 0.0F);
  if (from.column_step != 1) {
    for (Index n = 0; n < from.columns; n += Width) {
      transpose(from.part(0, n, from.rows, std::min(Width, from.columns - n)).transposed(), to + n * from.rows, Width);
    }
    return;
  }
  // Panels may lie a multiple of 4 KiB apart, and would evict each other if each got only one row at a time.
  constexpr Index rows_at_once = 8;
  for (Index first = 0; first < from.rows; first += rows_at_once) {
    const auto last = std::min(first + rows_at_once, from.rows);
    for (Index n = 0; n < whole; n += Width) {
      for (auto k = first; k < last; ++k) {
        hwy::CopyBytes<Width * sizeof(float)>(from.values + k * from.row_step + n, to + n * from.rows + k * Width);
      }
    }
  }
  for (Index k = 0; whole < from.columns && k < from.rows; ++k) {
    std::copy_n(&from.at(k, whole), from.columns - whole, to + whole * from.rows + k * Width);
  }
}

// Tiles that lie wholly more than `diagonal` columns above the block's own diagonal are skipped.
void multiply_block(const Product& out, const Factor& a, const float* panels, bool add, Index diagonal) {
  thread_local const auto strips = hwy::AllocateAligned<float>(block_rows * block_depth);
  const bool in_place = a.column_step == 1;
  if (!in_place) pack<tile_rows>(a.transposed(), strips.get());
  for (Index n = 0; n < out.columns; n += tile_columns) {
    const auto* panel = panels + n * a.columns;
    for (Index m = 0; m < out.rows; m += tile_rows) {
      const auto height = std::min(tile_rows, out.rows - m);
      if (n - (m + height - 1) > diagonal) continue;
      const auto tile = out.part(m, n, height, std::min(tile_columns, out.columns - n));
      // Two calls, so that each is compiled for its own steps.
      if (in_place) {
        multiply_tile(tile, {&a.at(m, 0), height, a.columns, a.row_step, 1}, panel, add);
      } else {
        multiply_tile(tile, {&strips[m * a.columns], tile_rows, a.columns, 1, tile_rows}, panel, add);
      }
    }
  }
}

void mirror(const Product& square) {
  constexpr Index side = 8;
  for (Index first = 0; first < square.rows; first += side) {
    const auto last = std::min(first + side, square.rows);
    transpose(square.part(first, 0, last - first, first), &square.at(0, first), square.row_step);
    for (auto i = first; i < last; ++i) {
      for (auto j = first; j < i; ++j) square.at(j, i) = square.at(i, j);
    }
  }
}

void multiply_in_blocks(const Product& out, const Factor& a, const Factor& b, Wanted wanted) {
  thread_local const auto panels = hwy::AllocateAligned<float>(block_depth * block_columns);
  for (Index n = 0; n < out.columns; n += block_columns) {
    const auto width = std::min(block_columns, out.columns - n);
    for (Index k = 0; k < a.columns; k += block_depth) {
      const auto depth = std::min(block_depth, a.columns - k);
      pack<tile_columns>(b.part(k, n, depth, width), panels.get());
      for (Index m = 0; m < out.rows; m += block_rows) {
        const auto height = std::min(block_rows, out.rows - m);
        multiply_block(out.part(m, n, height, width), a.part(m, k, height, depth), panels.get(), k > 0,
                       wanted == Wanted::all ? width : m - n);
      }
    }
  }
  if (wanted == Wanted::symmetric) mirror(out);
}

}  // namespace
}  // namespace potluck::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace potluck {

HWY_EXPORT(multiply_in_blocks);

void multiply_into(const Product& out, const Factor& a, const Factor& b, Wanted wanted) {
  HWY_DYNAMIC_DISPATCH(multiply_in_blocks)(out, a, b, wanted);
}

}  // namespace potluck
#endif
