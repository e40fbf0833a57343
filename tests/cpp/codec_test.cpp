#include <hwy/targets.h>
#include <rapidcheck.h>

#include <cmath>
#include <numeric>

#include "codec/kernels.h"
#include "codec/payload.h"
#include "fixtures.h"

namespace potluck::codec_test {
namespace {

// What real updates look like, and what they look like when something is wrong: ties, zeros, huge and subnormal values.
std::vector<float> awkward_values(std::size_t count, std::uint64_t seed) {
  auto values = random_values(count, seed);
  Random random(seed, Stream::text);
  const auto style = random.below(6);
  const auto share = random.fraction();
  for (auto& value : values) {
    if (style == 1) value = std::round(value * 3);
    if (style == 2 && random.fraction() < share) value = std::copysign(0.0F, value);
    if (style == 3) value = std::ldexp(value, 10 - static_cast<int>(random.below(160)));
    if (style == 4) value = std::copysign(1 + std::abs(value) / 4096, value);
    if (style == 5 && random.fraction() > share / 50) value = 0;
  }
  return values;
}

// For the codecs that need no shapes.
Cut flat_cut(std::size_t count, std::uint32_t keep = chunk_values) { return {.spec = {.keep = keep}, .count = count}; }

std::vector<float> decoded(const Codec& codec, const Cut& cut, ByteView bytes) {
  std::vector<float> values(cut.count, 7);
  if (!codec.decode(cut, bytes, values)) throw std::runtime_error("it does not decode");
  return values;
}

Bytes encoded(const Codec& codec, const Cut& cut, std::span<const float> values) {
  Bytes bytes;
  codec.encode(cut, values, bytes);
  return bytes;
}

std::vector<float> round_trip(const Codec& codec, const Cut& cut, std::span<const float> values) {
  return decoded(codec, cut, encoded(codec, cut, values));
}

auto any_below(std::size_t bound) { return *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, bound)); }
auto any_seed() { return *rc::gen::arbitrary<std::uint64_t>(); }
auto any_keep() { return static_cast<std::uint32_t>(1 + any_below(std::size_t{2} << any_below(12))); }

// Vectors and matrices, the first and last of which the slice's edges cut anywhere. It points into `pieces`.
Cut any_cut(std::vector<TensorPiece>& pieces) {
  using enum CodecKind;
  constexpr std::array kinds{dense32, dense16, dense8, ternary, dgc, demo, powersgd};
  Cut cut{.spec = {.kind = kinds.at(any_below(kinds.size())),
                   .keep = any_keep(),
                   .rank = static_cast<std::uint32_t>(1 + any_below(6)),
                   .warmup_rounds = static_cast<std::uint32_t>(any_below(6))},
          .round = {any_below(8)}};
  pieces.resize(1 + any_below(3));
  for (auto& piece : pieces) {
    piece = {.begin = cut.count,
             .count = 1 + any_below(std::size_t{2} << any_below(13)),
             .skipped = cut.count == 0 ? any_below(1000) : 0,
             .columns = any_below(4) == 0 ? 1 : 1 + any_below(150)};
    cut.count += piece.count;
  }
  cut.pieces = pieces;
  return cut;
}

void expect_same_bits(const Kernels& fast, std::uint64_t seed) {
  const auto& plain = plain_kernels();
  const auto values = awkward_values(chunk_values, seed);
  const auto keep = std::to_array<std::size_t>({1, 16, 100, 1024, 2048, 4095, 4096}).at(seed % 7);
  const auto size = seed % 4 == 0 ? seed * 37 % chunk_values : chunk_values;
  const auto chunk = plain.select(Chunk(values), keep);
  ASSERT_EQ(fast.select(Chunk(values), keep), chunk);
  const auto part = std::span(values).first(size);
  EXPECT_EQ(fast.largest_magnitude_bits(part), plain.largest_magnitude_bits(part));
  const auto signs = plain.gather(chunk.negative, chunk.kept);
  EXPECT_EQ(fast.gather(chunk.negative, chunk.kept), signs);
  EXPECT_EQ(fast.scatter(signs, chunk.kept), plain.scatter(signs, chunk.kept));
  const auto outputs = [&](const Kernels& kernels) {
    std::vector<float> expanded(size, 1);
    std::vector<Fixed> sum(size, 5);
    kernels.expand(chunk, expanded);
    kernels.add(chunk, to_fixed(chunk.scale, 0.3F), sum);
    return std::pair(copy_of(bytes_of(expanded)), sum);
  };
  EXPECT_EQ(outputs(fast), outputs(plain));
}

TEST(Kernels, VectorAndPlainGiveTheSameBitsOnEveryInstructionSet) {
  std::set<void*> distinct;
  const auto targets = hwy::SupportedAndGeneratedTargets();
  for (const auto target : targets) {
    SCOPED_TRACE(hwy::TargetName(target));
    std::cout << "  checking " << hwy::TargetName(target) << '\n';
    hwy::SetSupportedTargetsForTest(target);
    const auto fast = vector_kernels();
    distinct.insert(reinterpret_cast<void*>(fast.select));
    for (std::uint64_t seed = 0; seed < 420; ++seed) expect_same_bits(fast, seed);
  }
  hwy::SetSupportedTargetsForTest(0);
  EXPECT_EQ(distinct.size(), targets.size());
}

TEST(Ternary, KeepsTheLargestAsSignsAtTheirMeanMagnitude) {
  std::vector<float> values(chunk_values, 0.25F);
  values[7] = -3;
  values[4000] = 1;
  std::vector<float> expected(chunk_values);
  expected[7] = -2;
  expected[4000] = 2;
  EXPECT_EQ(round_trip(ternary_codec, flat_cut(chunk_values, 2), values), expected);
}

TEST(Ternary, PositionsAreABitmapWhereManyAreKeptAndGapsWhereFewAre) {
  const auto values = random_values(chunk_values, 1);
  EXPECT_EQ(encoded(ternary_codec, flat_cut(chunk_values, 1024), values).size(), 6 + 512 + 128);
  // 64 places among 4,096 carry 59 bytes of information, and their signs 8.
  EXPECT_LE(encoded(ternary_codec, flat_cut(chunk_values, 64), values).size(), 6 + 62 + 8);
}

TEST(Ternary, DecodesToWhatWasSelected) {
  EXPECT_TRUE(rc::check([] {
    const auto values = awkward_values(chunk_values, any_seed());
    const auto keep = any_keep();
    std::vector<float> expected(chunk_values);
    plain_kernels().expand(plain_kernels().select(Chunk(values), keep), expected);
    RC_ASSERT(round_trip(ternary_codec, flat_cut(chunk_values, keep), values) == expected);
  }));
}

TEST(Ternary, TheWorstPlacesStayWithinTheStatedSize) {
  for (const std::size_t size : {1, 5, 100, 1001, 4096}) {
    for (std::size_t count = 1; count <= size; ++count) {
      std::vector<float> values(size);
      std::ranges::fill(std::span(values).last(count), 1.0F);
      const auto bytes = encoded(ternary_codec, flat_cut(size), values).size();
      for (auto keep = static_cast<std::uint32_t>((count - 1) * chunk_values / size + 1); keep <= chunk_values;
           keep += 1 + keep / 64) {
        ASSERT_LE(bytes, ternary_codec.max_bytes(flat_cut(size, keep)))
            << count << " of " << size << ", keeping " << keep;
      }
    }
  }
}

TEST(Dgc, KeepsTheLargestAndTheEarliestAmongEquals) {
  EXPECT_TRUE(rc::check([] {
    const auto values = awkward_values(chunk_values, any_seed());
    const auto keep = any_keep();
    const auto kept = plain_kernels().select(Chunk(values), keep).kept;
    auto expected = round_trip(dense16_codec, flat_cut(chunk_values), values);
    for (std::size_t i = 0; i < chunk_values; ++i) {
      if ((kept[i / 64] >> (i % 64) & 1) == 0) expected[i] = 0;
    }
    RC_ASSERT(round_trip(dgc_codec, flat_cut(chunk_values, keep), values) == expected);
  }));
}

TEST(Dgc, OneInAThousandTakesUnderAThousandthOfTheBytesAndTheWorstPlacesFitTheBound) {
  const auto cut = flat_cut(slice_values, 4);
  auto values = random_values(slice_values, 1);
  EXPECT_LT(encoded(dgc_codec, cut, values).size(), 4 * slice_values / 1150);
  std::ranges::fill(std::span(values).last(256), 2.0F);
  EXPECT_EQ(encoded(dgc_codec, cut, values).size(), dgc_codec.max_bytes(cut));
  EXPECT_EQ(round_trip(dgc_codec, cut, values).back(), 2);
}

TEST(Dgc, TheWarmUpsShareIsRefusedOnceItIsOver) {
  auto cut = flat_cut(chunk_values, 4);
  cut.spec.warmup_rounds = 4;
  auto values = random_values(chunk_values, 1);
  const auto bytes = encoded(dgc_codec, cut, values);
  cut.round = {4};
  EXPECT_FALSE(dgc_codec.decode(cut, bytes, values));
}

TEST(Codecs, EachFitsItsBoundsAndSumsWhatItDecodes) {
  EXPECT_TRUE(rc::check([] {
    std::vector<TensorPiece> pieces;
    const auto cut = any_cut(pieces);
    const auto& codec = codec_for(cut.spec.kind);
    auto values = awkward_values(cut.count, any_seed());
    if (any_below(4) == 0) {
      for (auto& value : values) value = std::copysign(limits::value_magnitude, value);
    }
    const auto bytes = encoded(codec, cut, values);
    RC_ASSERT(bytes.size() <= codec.max_bytes(cut));
    std::ranges::fill(values, NAN);
    RC_ASSERT(codec.decode(cut, bytes, values));
    RC_ASSERT(within_limit(values));
    if (codec.accumulate == nullptr) return;
    std::vector<Fixed> sum(cut.count);
    codec.accumulate(cut, bytes, 0.7F, sum);
    RC_ASSERT(std::ranges::equal(sum, values, {}, {}, [](float value) { return to_fixed(value, 0.7F); }));
  }));
}

TEST(Codecs, ThoseThatUseShapesPutEveryValueBackInItsPlace) {
  // A matrix of 70 columns and of rank 2, cut in the middle of a row at both ends, then a vector.
  const std::array pieces{TensorPiece{.count = 7000, .skipped = 30, .columns = 70},
                          TensorPiece{.begin = 7000, .count = 100}};
  const Cut cut{.spec = {.rank = 3}, .count = 7100, .pieces = pieces};
  auto values = random_values(cut.count, 1);
  const auto x = random_values(400, 2);
  for (std::size_t i = 30; i < 7030; ++i)
    values[i - 30] = x[i / 70] * x[110 + i % 70] + x[200 + i / 70] * x[310 + i % 70];
  for (const auto& codec : {demo_codec, powersgd_codec}) {
    EXPECT_THAT(round_trip(codec, cut, values), testing::Pointwise(testing::FloatNear(0.02F), values));
  }
  EXPECT_EQ(powersgd_codec.max_bytes(cut), 2 * (40 + 3 * (99 + 70) + 30 + 100));
}

TEST(Codecs, DenseOnesAreAsExactAsTheirBits) {
  const auto values = random_values(1000, 2);
  for (const auto& [codec, error] :
       {std::pair(dense32_codec, 0.0), {dense16_codec, 1.0 / 512}, {dense8_codec, 1.0 / 254}}) {
    EXPECT_THAT(round_trip(codec, flat_cut(values.size()), values),
                testing::Pointwise(testing::FloatNear(static_cast<float>(error)), values));
  }
}

TEST(Codecs, BytesCutShortOrPaddedDoNotDecodeAndGarbledOnesStayInBounds) {
  EXPECT_TRUE(rc::check([] {
    std::vector<TensorPiece> pieces;
    const auto cut = any_cut(pieces);
    const auto& codec = codec_for(cut.spec.kind);
    auto values = awkward_values(cut.count, any_seed());
    auto bytes = encoded(codec, cut, values);
    RC_ASSERT(!codec.decode(cut, ByteView(bytes).first(any_below(bytes.size())), values));
    auto padded = bytes;
    padded.push_back(0);
    RC_ASSERT(!codec.decode(cut, padded, values));
    values.push_back(42);
    for (int changes = 0; changes < 8; ++changes) {
      bytes[any_below(bytes.size())] = static_cast<std::uint8_t>(any_below(256));
      codec.decode(cut, bytes, std::span(values).first(cut.count));
    }
    for (const std::uint8_t fill : Bytes{0, 1, 255}) {
      codec.decode(cut, Bytes(bytes.size(), fill), std::span(values).first(cut.count));
    }
    RC_ASSERT(values.back() == 42.0F);
  }));
}

class Payloads : public testing::Test {
 protected:
  Graph graph = build_graph({.vocabulary = 65});
  PayloadFormat format{graph, {.kind = CodecKind::ternary, .keep = 1024}};
  std::vector<float> values = random_values(format.values(), 3);
};

TEST_F(Payloads, ThreadsDoNotChangeTheBytes) {
  EXPECT_EQ(must(PayloadFormat(graph, {.kind = CodecKind::ternary, .keep = 1024}, 3).encode({}, values)).bytes,
            must(format.encode({}, values)).bytes);
}

TEST_F(Payloads, ValuesThatAreNotFiniteOrTooLargeAreNeverEncoded) {
  for (const float bad : {NAN, -INFINITY, 1025.0F}) {
    values.back() = bad;
    EXPECT_THAT(error_of(format.encode({}, values)), HasSubstr("not finite"));
  }
}

TEST_F(Payloads, AChangedByteFailsTheCheckEvenUnderAFreshHash) {
  auto payload = must(format.encode({}, values));
  must(format.check({}, payload.ref, payload.bytes));
  payload.bytes.back() ^= 1;
  EXPECT_THAT(error_of(format.check({}, payload.ref, payload.bytes)), HasSubstr("hash"));
  payload.ref.hash = hash_of(payload.bytes);
  EXPECT_THAT(error_of(format.check({}, payload.ref, payload.bytes)), HasSubstr("slices"));
}

}  // namespace
}  // namespace potluck::codec_test
