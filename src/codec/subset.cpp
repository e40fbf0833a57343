// Sends a subset of the values that both sides know from the seed and the round, so no places travel. It moves on in
// each round, and so takes every value in turn. Small tensors are always sent, and more finely: they cost little, and
// the model hangs on them. docs/formats.md has the bytes.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "base/random.h"
#include "base/shuffle.h"
#include "codec/bfloat16.h"
#include "codec/bits.h"
#include "codec/kernels.h"

#include "base/clones.h"

namespace potluck {
namespace {

constexpr std::uint32_t least_small_bits = 3;
constexpr std::size_t remembered_orders = 64;

// The distance between levels that loses least of a normal distribution, in standard deviations (Max, 1960).
constexpr std::array<double, 9> level_distances{0, 0, 0.996, 0.586, 0.335, 0.188, 0.104, 0.057, 0.031};

using Places = std::vector<std::uint16_t>;

Places shuffled_places(std::uint64_t seed, std::size_t size) {
  Places order(size);
  std::ranges::iota(order, 0);
  shuffle(order, Random(seed, Stream::subsets));
  return order;
}

// Twice over, so that a window need not go round. Each thread remembers its last few.
const Places& order_of(std::uint64_t seed, std::size_t size) {
  thread_local std::map<std::pair<std::uint64_t, std::size_t>, Places> known;
  if (const auto found = known.find({seed, size}); found != known.end()) return found->second;
  if (known.size() == remembered_orders) known.clear();
  const auto order = shuffled_places(seed, size);
  auto& twice = known[{seed, size}] = order;
  twice.append_range(order);
  return twice;
}

std::size_t kept_of_piece(const Cut& cut, const TensorPiece& piece, std::size_t size) {
  return piece.small ? size : kept_of(size, cut.spec.keep);
}

std::size_t bits_of(const Cut& cut, const TensorPiece& piece) {
  return piece.small ? std::max(cut.spec.bits, least_small_bits) : cut.spec.bits;
}

// Up to 4,096 values of one tensor, and which of them this round takes.
struct Selection {
  std::size_t begin = 0;  // in the slice
  std::size_t size = 0;
  std::size_t bits = 0;
  std::span<const std::uint16_t> places;
};

CLONED_FOR("avx2")
void turn_places(const std::uint16_t* window, std::int16_t turn, std::int16_t size, std::span<std::uint16_t> places) {
  for (std::size_t i = 0; i < places.size(); ++i) {
    const auto place = static_cast<std::int16_t>(window[i] + turn);
    places[i] = static_cast<std::uint16_t>(place < size ? place : place - size);
  }
}

// Stops, and yields false, when `visit` does.
bool each_selection(const Cut& cut, const auto& visit) {
  const auto window_end = (cut.round.value + 1) * cut.spec.stride % chunk_values;
  Places places;
  for (const auto& piece : cut.pieces) {
    for (std::size_t at = 0; at < piece.count; at += chunk_values) {
      const auto size = std::min(chunk_values, piece.count - at);
      places.resize(kept_of_piece(cut, piece, size));
      if (places.size() == size) {
        std::ranges::iota(places, 0);
      } else {
        // Without this turn, every chunk would train the same columns.
        const auto turn = Random(cut.spec.seed, Stream::subsets, piece.tensor + 1).at(piece.skipped + at) % size;
        const auto* window =
            &order_of(cut.spec.seed, size)[(window_end * size / chunk_values + size - places.size()) % size];
        turn_places(window, static_cast<std::int16_t>(turn), static_cast<std::int16_t>(size), places);
      }
      if (!visit(Selection{.begin = piece.begin + at, .size = size, .bits = bits_of(cut, piece), .places = places})) {
        return false;
      }
    }
  }
  return true;
}

std::size_t subset_max_bytes(const Cut& cut) {
  std::size_t bytes = 0;
  for (const auto& piece : cut.pieces) {
    const auto chunk_bytes = [&](std::size_t size) {
      return size == 0 ? 0 : 2 + (kept_of_piece(cut, piece, size) * bits_of(cut, piece) + 7) / 8;
    };
    bytes += piece.count / chunk_values * chunk_bytes(chunk_values) + chunk_bytes(piece.count % chunk_values);
  }
  return bytes;
}

// The levels are the odd multiples of the scale. This yields it as a bfloat16, rounded toward zero.
std::uint16_t choose_scale(const Selection& selection, std::span<const float> chunk, bool unbiased) {
  double magnitudes = 0;
  double squares = 0;
  double largest = 0;
  for (const auto place : selection.places) {
    const double magnitude = std::abs(chunk[place]);
    magnitudes += magnitude;
    squares += magnitude * magnitude;
    largest = std::max(largest, magnitude);
  }
  const auto count = static_cast<double>(selection.places.size());
  const auto top_level = static_cast<double>((1U << selection.bits) - 1);
  const auto of_signs = unbiased && magnitudes > 0 ? squares / magnitudes : magnitudes / count;
  const auto scale = selection.bits == 1 ? of_signs
                                         : std::min(level_distances.at(selection.bits) / 2 * std::sqrt(squares / count),
                                                    largest / top_level);
  const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(scale));
  return bits < least_kept_bits ? 0 : static_cast<std::uint16_t>(bits >> 16);
}

void subset_encode(const Cut& cut, std::span<const float> values, Bytes& out) {
  each_selection(cut, [&](const Selection& selection) {
    const auto chunk = values.subspan(selection.begin, selection.size);
    const auto half = choose_scale(selection, chunk, cut.spec.unbiased);
    append_value(out, half);
    if (half == 0) return true;
    const auto distance = 2 * from_bfloat16(half);
    const auto most = static_cast<float>((1U << (selection.bits - 1)) - 1);
    BitWriter bits(out);
    for (const auto place : selection.places) {
      const auto level = static_cast<std::uint64_t>(std::min(std::abs(chunk[place]) / distance, most));
      bits.write(level << 1 | (chunk[place] < 0 ? 1 : 0), selection.bits);
    }
    bits.finish();
    return true;
  });
}

// Of a width that the compiler knows, so that a word's codes come out by constant shifts.
template <std::size_t width, class T>
void use_codes(BitReader bits, std::span<const std::uint16_t> places, const T* levels, T* chunk, const auto& use) {
  constexpr std::size_t at_once = width <= 2 ? 32 : 8;
  std::size_t i = 0;
  for (; i + at_once <= places.size(); i += at_once) {
    const auto word = bits.read(at_once * width);
#pragma GCC unroll 32
    for (std::size_t j = 0; j < at_once; ++j) use(chunk[places[i + j]], levels[low_bits(word >> (j * width), width)]);
  }
  for (; i < places.size(); ++i) use(chunk[places[i]], levels[bits.read(width)]);
}

// Calls `use` with the place of each value that was sent, and what `convert` makes of that value.
template <class T>
bool each_subset_value(const Cut& cut, ByteView bytes, std::span<T> slice, const auto& convert, const auto& use) {
  ByteReader in(bytes);
  std::array<T, 256> levels{};
  const bool whole = each_selection(cut, [&](const Selection& selection) {
    const auto scale = from_bfloat16(in.read<std::uint16_t>());
    if (scale == 0) return in.ok();
    const BitReader bits(in.take((selection.places.size() * selection.bits + 7) / 8));
    for (std::size_t code = 0; code < 1U << selection.bits; ++code) {
      const auto magnitude = static_cast<float>(code | 1) * scale;
      levels[code] = convert(code % 2 == 1 ? -magnitude : magnitude);
    }
    [&]<std::size_t... less>(std::index_sequence<less...>) {
      ((selection.bits == less + 1
            ? use_codes<less + 1>(bits, selection.places, levels.data(), &slice[selection.begin], use)
            : void()),
       ...);
    }(std::make_index_sequence<8>());
    return in.ok();
  });
  return whole && in.finished();
}

bool subset_decode(const Cut& cut, ByteView bytes, std::span<float> values) {
  std::ranges::fill(values, 0.0F);
  return each_subset_value(cut, bytes, values, std::identity(), [](float& place, float value) { place = value; });
}

void subset_accumulate(const Cut& cut, ByteView bytes, float scale, std::span<Fixed> sum) {
  // A level that no value has may be out of range.
  const auto convert = [scale](float value) {
    return std::abs(value) <= limits::value_magnitude ? to_fixed(value, scale) : 0;
  };
  each_subset_value(cut, bytes, sum, convert, [](Fixed& place, Fixed value) { place += value; });
}

void subset_mask(const Cut& cut, std::span<float> values) {
  each_selection(cut, [&](const Selection& selection) {
    const auto chunk = values.subspan(selection.begin, selection.size);
    std::array<float, chunk_values> kept{};
    for (const auto place : selection.places) kept[place] = chunk[place];
    std::copy_n(kept.begin(), chunk.size(), chunk.begin());
    return true;
  });
}

}  // namespace

const Codec subset_codec{.max_bytes = subset_max_bytes,
                         .encode = subset_encode,
                         .decode = subset_decode,
                         .accumulate = subset_accumulate,
                         .mask = subset_mask};

}  // namespace potluck
