// One slice in any codec. An input is the slice's settings and then its encoding.
#include <cmath>

#include "codec/codec.h"
#include "parser.h"

namespace potluck::fuzz {
namespace {

// Any bytes stand for settings that a manifest allows.
struct SliceSettings {
  std::uint8_t kind = 0;
  std::uint8_t bits = 0;
  std::uint8_t rank = 0;
  std::uint8_t round = 0;
  std::uint16_t keep = 0;
  std::uint16_t matrix_values = 0;
  std::uint8_t columns = 0;
  std::uint8_t skipped = 0;
  std::uint8_t vector_values = 0;
  std::uint8_t warmup_rounds = 0;

  // Up to a little over one chunk of a matrix, and then a vector.
  std::array<TensorPiece, 2> pieces() const {
    const std::size_t first = 1 + matrix_values % 5000;
    return {{{.count = first, .skipped = skipped, .columns = 1U + columns},
             {.begin = first, .count = 1U + vector_values, .tensor = 1, .small = true}}};
  }

  Cut cut(const std::array<TensorPiece, 2>& over) const {
    const CodecSpec spec{.kind = static_cast<CodecKind>(kind % names_of(CodecKind{}).size()),
                         .keep = 1U + keep % 4096,
                         .stride = 1U + keep % 4096,
                         .bits = 1U + bits % 8,
                         .rank = 1U + rank,
                         .warmup_rounds = warmup_rounds,
                         .unbiased = bits == 8};
    return {.spec = spec, .count = over[0].count + over[1].count, .pieces = over, .round = {round}};
  }
};

void check_sum(const Codec& codec, const Cut& cut, ByteView bytes, std::span<const float> values) {
  constexpr float scale = 0.75;
  std::vector<Fixed> sum(cut.count);
  codec.accumulate(cut, bytes, scale, sum);
  require(cut.spec.kind == CodecKind::masked ||
              std::ranges::equal(sum, values, {}, {}, [](float value) { return to_fixed(value, scale); }),
          "adding up a slice is the same as decoding it first");
}

void check_encoding(const Codec& codec, const Cut& cut, std::span<float> values) {
  Bytes bytes;
  codec.encode(cut, values, bytes);
  require(bytes.size() <= codec.max_bytes(cut), "an encoding is within its bound");
  require(codec.decode(cut, bytes, values) && within_limit(values), "what is encoded again passes the check");
}

Result<> read_slice(ByteView input) {
  ByteReader reader(input);
  const auto settings = reader.read<SliceSettings>();
  const auto pieces = settings.pieces();
  const auto cut = settings.cut(pieces);
  const auto& codec = codec_for(cut.spec.kind);
  auto bytes = copy_of(reader.rest());

  std::vector values(cut.count, 1.0F);
  TRY(refuse_unless(codec.decode(cut, bytes, values)));
  std::vector others(cut.count, 2.0F);
  require(codec.decode(cut, bytes, others) && std::ranges::equal(bytes_of(values), bytes_of(others)),
          "decoding sets every value");
  const bool bounded = std::ranges::all_of(values, [](float x) { return std::abs(x) <= limits::value_magnitude; });
  require(within_limit(values) == bounded, "the check passes just the values that are finite and within the limit");
  TRY(refuse_unless(bounded));

  if (codec.accumulate != nullptr) check_sum(codec, cut, bytes, values);
  if (cut.spec.kind != CodecKind::masked) check_encoding(codec, cut, values);
  bytes.push_back(0);
  require(!codec.decode(cut, bytes, others), "nothing may follow an encoding");
  return {};
}

Bytes slice_seed(const SliceSettings& settings) {
  const auto pieces = settings.pieces();
  const auto cut = settings.cut(pieces);
  Random random(settings.kind, Stream::faults);
  std::vector<float> values(cut.count);
  for (auto& value : values) value = static_cast<float>(2 * random.fraction() - 1);
  Bytes bytes;
  append_value(bytes, settings);
  if (cut.spec.kind == CodecKind::masked) {
    bytes.resize(bytes.size() + masked_codec.max_bytes(cut));
  } else {
    codec_for(cut.spec.kind).encode(cut, values, bytes);
  }
  return bytes;
}

Seeds slice_seeds() {
  Seeds seeds;
  for (std::size_t number = 0; number < names_of(CodecKind{}).size(); ++number) {
    const auto kind = static_cast<std::uint8_t>(number);
    seeds.push_back(slice_seed({.kind = kind, .bits = 3, .keep = 2000, .matrix_values = 70, .columns = 7}));
    // The others take too many bytes for so many values.
    if (number < std::to_underlying(CodecKind::ternary) || number == std::to_underlying(CodecKind::masked)) continue;
    seeds.push_back(slice_seed({.kind = kind, .keep = 30, .matrix_values = 4200, .columns = 69, .skipped = 5}));
  }
  return seeds;
}

}  // namespace

const Parser codec_parser{"codecs", read_slice, slice_seeds};

}  // namespace potluck::fuzz
