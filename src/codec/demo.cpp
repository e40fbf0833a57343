#include "codec/demo.h"

#include <algorithm>

#include "codec/blocks.h"
#include "codec/dct.h"
#include "codec/kernels.h"

namespace potluck {
namespace {

// The transform keeps a chunk's norm, so no coefficient of values within the limit is larger.
constexpr float largest_coefficient = longest_dct_side * limits::value_magnitude;

struct Tile {
  std::size_t begin = 0;  // in the slice
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::size_t stride = 0;
  SparseList list;
};

// The paper's chunks. Each side of a block is cut into as few parts as fit, as evenly as can be.
std::vector<Tile> tiles_of(const Cut& cut) {
  std::vector<Tile> tiles;
  for (const auto& block : blocks_of(cut)) {
    const auto down = (block.rows + longest_dct_side - 1) / longest_dct_side;
    const auto across = (block.columns + longest_dct_side - 1) / longest_dct_side;
    for (std::size_t i = 0; i < down * across; ++i) {
      const auto top = i / across * block.rows / down;
      const auto left = i % across * block.columns / across;
      const auto rows = (i / across + 1) * block.rows / down - top;
      const auto columns = (i % across + 1) * block.columns / across - left;
      const auto size = rows * columns;
      const auto most = block.broken ? kept_of(size, cut.spec.keep) : std::min<std::size_t>(size, cut.spec.keep);
      tiles.push_back({.begin = block.begin + top * block.columns + left,
                       .rows = rows,
                       .columns = columns,
                       .stride = block.columns,
                       .list = {.size = size, .most = most, .limit = largest_coefficient}});
    }
  }
  return tiles;
}

std::vector<float> transform(const Tile& tile, std::span<const float> values) {
  Matrix x{.rows = tile.rows, .columns = tile.columns};
  x.values.reserve(tile.list.size);
  for (std::size_t r = 0; r < tile.rows; ++r) {
    x.values.append_range(values.subspan(tile.begin + r * tile.stride, tile.columns));
  }
  return dct(x).values;
}

std::size_t demo_max_bytes(const Cut& cut) {
  std::size_t bits = 0;
  for (const auto& tile : tiles_of(cut)) bits += tile.list.max_bits();
  return (bits + 7) / 8;
}

void demo_encode_without_memory(const Cut& cut, std::span<const float> values, Bytes& out) {
  BitWriter bits(out);
  for (const auto& tile : tiles_of(cut)) tile.list.write_largest(transform(tile, values), bits);
  bits.finish();
}

bool demo_decode(const Cut& cut, ByteView bytes, std::span<float> values) {
  BitReader bits(bytes);
  for (const auto& tile : tiles_of(cut)) {
    const auto coefficients = tile.list.read(bits);
    if (!coefficients) return false;
    const auto x = inverse_dct(tile.rows, tile.columns, *coefficients);
    for (std::size_t r = 0; r < tile.rows; ++r) {
      copy_within_limit(std::span(x.values).subspan(r * tile.columns, tile.columns),
                        values.subspan(tile.begin + r * tile.stride));
    }
  }
  return read_to_end(bits, bytes);
}

}  // namespace

void demo_encode(const Cut& cut, std::span<const float> gradient, float decay, std::span<float> momentum, Bytes& out) {
  BitWriter bits(out);
  for (const auto& tile : tiles_of(cut)) {
    const auto g = transform(tile, gradient);
    const auto m = momentum.first(g.size());
    for (std::size_t i = 0; i < m.size(); ++i) m[i] = flushed(decay * m[i] + g[i]);
    for (const auto [place, value] : tile.list.write_largest(m, bits)) m[place] -= value;
    momentum = momentum.subspan(m.size());
  }
  bits.finish();
}

const Codec demo_codec{.max_bytes = demo_max_bytes, .encode = demo_encode_without_memory, .decode = demo_decode};

}  // namespace potluck
