#include <hwy/targets.h>
#include <rapidcheck.h>

#include <cmath>
#include <numeric>

#include "codec/kernels.h"
#include "codec/payload.h"
#include "fixtures.h"

namespace potluck {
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

std::vector<float> decoded(const Codec& codec, ByteView bytes, std::size_t count) {
  std::vector<float> values(count, 7);
  if (!codec.decode(bytes, values)) throw std::runtime_error("it does not decode");
  return values;
}

Bytes encoded(const Codec& codec, std::span<const float> values, std::uint32_t keep) {
  Bytes bytes;
  codec.encode(values, keep, bytes);
  return bytes;
}

auto any_below(std::size_t bound) { return *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, bound)); }
auto any_seed() { return *rc::gen::arbitrary<std::uint64_t>(); }
auto any_keep() { return static_cast<std::uint32_t>(1 + any_below(std::size_t{2} << any_below(12))); }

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
  EXPECT_EQ(decoded(ternary_codec, encoded(ternary_codec, values, 2), chunk_values), expected);
}

TEST(Ternary, PositionsAreABitmapWhereManyAreKeptAndGapsWhereFewAre) {
  const auto values = random_values(chunk_values, 1);
  EXPECT_EQ(encoded(ternary_codec, values, 1024).size(), 6 + 512 + 128);
  // 64 places among 4,096 carry 59 bytes of information, and their signs 8.
  EXPECT_LE(encoded(ternary_codec, values, 64).size(), 6 + 62 + 8);
}

TEST(Ternary, DecodesToWhatWasSelected) {
  EXPECT_TRUE(rc::check([] {
    const auto values = awkward_values(chunk_values, any_seed());
    const auto keep = any_keep();
    std::vector<float> expected(chunk_values);
    plain_kernels().expand(plain_kernels().select(Chunk(values), keep), expected);
    RC_ASSERT(decoded(ternary_codec, encoded(ternary_codec, values, keep), chunk_values) == expected);
  }));
}

TEST(Ternary, TheWorstPlacesStayWithinTheStatedSize) {
  for (const std::size_t size : {1, 5, 100, 1001, 4096}) {
    for (std::size_t count = 1; count <= size; ++count) {
      std::vector<float> values(size);
      std::ranges::fill(std::span(values).last(count), 1.0F);
      const auto bytes = encoded(ternary_codec, values, chunk_values).size();
      for (auto keep = static_cast<std::uint32_t>((count - 1) * chunk_values / size + 1); keep <= chunk_values;
           keep += 1 + keep / 64) {
        ASSERT_LE(bytes, ternary_codec.max_bytes(size, keep)) << count << " of " << size << ", keeping " << keep;
      }
    }
  }
}

TEST(Codecs, EachFitsItsBoundAndSumsWhatItDecodes) {
  EXPECT_TRUE(rc::check([] {
    const auto& codec = codec_for(static_cast<CodecKind>(any_below(4)));
    const auto values = awkward_values(1 + any_below(3 * chunk_values), any_seed());
    const auto keep = any_keep();
    const auto bytes = encoded(codec, values, keep);
    RC_ASSERT(bytes.size() <= codec.max_bytes(values.size(), keep));
    std::vector<Fixed> sum(values.size());
    codec.accumulate(bytes, 0.7F, sum);
    for (std::size_t i = 0; const auto value : decoded(codec, bytes, values.size())) {
      const auto summed = sum[i++];
      RC_ASSERT(summed == to_fixed(value, 0.7F));
    }
  }));
}

TEST(Codecs, DenseOnesAreAsExactAsTheirBits) {
  const auto values = random_values(1000, 2);
  for (const auto& [codec, error] :
       {std::pair(dense32_codec, 0.0), {dense16_codec, 1.0 / 512}, {dense8_codec, 1.0 / 254}}) {
    EXPECT_THAT(decoded(codec, encoded(codec, values, 0), values.size()),
                testing::Pointwise(testing::FloatNear(static_cast<float>(error)), values));
  }
}

TEST(Codecs, BytesCutShortOrPaddedDoNotDecodeAndGarbledOnesStayInBounds) {
  EXPECT_TRUE(rc::check([] {
    const auto& codec = codec_for(static_cast<CodecKind>(any_below(4)));
    auto values = awkward_values(1 + any_below(2 * chunk_values), any_seed());
    auto bytes = encoded(codec, values, any_keep());
    RC_ASSERT(!codec.decode(ByteView(bytes).first(any_below(bytes.size())), values));
    auto padded = bytes;
    padded.push_back(0);
    RC_ASSERT(!codec.decode(padded, values));
    bytes[any_below(bytes.size())] = static_cast<std::uint8_t>(any_below(256));
    values.push_back(42);
    codec.decode(bytes, std::span(values).first(values.size() - 1));
    RC_ASSERT(values.back() == 42.0F);
  }));
}

class Payloads : public testing::Test {
 protected:
  Graph graph = build_graph({.vocabulary = 65});
  PayloadFormat format{graph, CodecKind::ternary, 1024};
  std::vector<float> values = random_values(format.values(), 3);
};

TEST_F(Payloads, ThreadsDoNotChangeTheBytes) {
  EXPECT_EQ(must(PayloadFormat(graph, CodecKind::ternary, 1024, 3).encode(values)).bytes,
            must(format.encode(values)).bytes);
}

TEST_F(Payloads, ValuesThatAreNotFiniteOrTooLargeAreNeverEncoded) {
  for (const float bad : {NAN, -INFINITY, 1025.0F}) {
    values.back() = bad;
    EXPECT_THAT(error_of(format.encode(values)), HasSubstr("not finite"));
  }
}

TEST_F(Payloads, AChangedByteFailsTheCheckEvenUnderAFreshHash) {
  auto payload = must(format.encode(values));
  must(format.check(payload.ref, payload.bytes));
  payload.bytes.back() ^= 1;
  EXPECT_THAT(error_of(format.check(payload.ref, payload.bytes)), HasSubstr("hash"));
  payload.ref.hash = hash_of(payload.bytes);
  EXPECT_THAT(error_of(format.check(payload.ref, payload.bytes)), HasSubstr("slices"));
}

}  // namespace
}  // namespace potluck
