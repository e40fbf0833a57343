#include <cmath>
#include <numeric>

#include "codec/payload.h"
#include "fixtures.h"

namespace potluck::subset_test {
namespace {

// Two slices, and tensors that end in short chunks.
Graph wide_graph() {
  auto model = tiny_manifest(1, 1).model;
  model.width = 150;
  return build_graph(model);
}

std::vector<float> mask_of(const PayloadFormat& format, std::uint64_t round) {
  std::vector mask(format.values(), 1.0F);
  format.mask({round}, mask);
  return mask;
}

std::vector<float> round_trip(const PayloadFormat& format, std::uint64_t round, std::span<const float> values) {
  const auto payload = must(format.encode({round}, values));
  must(format.check({round}, payload.ref, payload.bytes));
  std::vector<float> decoded(values.size());
  format.add_to({round}, payload.bytes, 1, decoded);
  return decoded;
}

TEST(Subset, RoundsTakeEveryValueInTurnAndSmallTensorsEveryTime) {
  const auto graph = wide_graph();
  const PayloadFormat format(graph, {.kind = CodecKind::subset, .keep = 1024, .stride = 1024});
  std::vector<float> times(format.values());
  for (std::uint64_t round = 0; round < 4; ++round) {
    std::ranges::transform(times, mask_of(format, round), times.begin(), std::plus());
  }
  for (const auto& tensor : graph.parameters) {
    const auto counts = std::span(times).subspan(tensor.offset, tensor.size());
    const float wanted = tensor.role == TensorRole::hidden_matrix ? 1 : 4;
    EXPECT_GE(std::ranges::min(counts), wanted) << tensor.name;
    // A short chunk rounds its share up.
    EXPECT_GE(std::ranges::count(counts, wanted) + 8, tensor.size()) << tensor.name;
  }
}

TEST(Subset, JustWhatIsMaskedTravelsWithItsSignAndNoPlaces) {
  const PayloadFormat format(wide_graph(), {.kind = CodecKind::subset, .keep = 1200, .stride = 1200, .seed = 5});
  const auto values = random_values(format.values(), 1);
  const auto decoded = round_trip(format, 7, values);
  const auto mask = mask_of(format, 7);
  for (std::size_t i = 0; i < values.size(); ++i) {
    ASSERT_EQ(decoded[i] != 0, mask[i] != 0) << i;
    ASSERT_GE(decoded[i] * values[i], 0) << i;
  }
  EXPECT_EQ(must(format.encode({7}, values)).bytes.size(), format.max_bytes());
  EXPECT_LT(8.0 * static_cast<double>(format.max_bytes()) / static_cast<double>(values.size()), 0.33);
}

TEST(Subset, EachBitAboutHalvesTheError) {
  const auto graph = wide_graph();
  const auto values = random_values(graph.size(), 2);
  double before = 1;
  for (std::uint32_t bits = 1; bits <= 8; ++bits) {
    const auto decoded = round_trip({graph, {.kind = CodecKind::subset, .bits = bits}}, 0, values);
    double error = 0;
    double size = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      error += std::pow(decoded[i] - values[i], 2);
      size += std::pow(values[i], 2);
    }
    EXPECT_LT(std::sqrt(error / size), 0.65 * std::exchange(before, std::sqrt(error / size))) << bits;
  }
}

TEST(Subset, AStepCoversWhatThisRoundAndTheLastOneTrained) {
  const auto graph = wide_graph();
  const auto recipe = preset_recipe(Rule::local, Traffic::minimal, OptimizerKind::muon);
  const auto step = mask_of(PayloadFormat::download(graph, recipe), 5);
  for (const std::uint64_t round : {4, 5}) {
    const auto trained = mask_of(PayloadFormat::upload(graph, recipe), round);
    std::size_t missed = 0;
    for (std::size_t i = 0; i < step.size(); ++i) missed += trained[i] > step[i] ? 1 : 0;
    EXPECT_LE(missed, round == 5 ? 0 : 10);
  }
}

TEST(Subset, AStepOfOneBitKeepsItsLengthAlongTheValues) {
  const auto graph = wide_graph();
  const auto values = random_values(graph.size(), 4);
  const auto decoded = round_trip({graph, {.kind = CodecKind::subset, .unbiased = true}}, 0, values);
  const auto dot = [&](const auto& other) {
    return std::inner_product(values.begin(), values.end(), other.begin(), 0.0);
  };
  EXPECT_NEAR(dot(decoded) / dot(values), 1, 0.01);
}

TEST(Subset, BytesOfAnotherLengthDoNotDecodeAndAnyOthersAreHarmless) {
  const std::array pieces{TensorPiece{.count = 5000}, TensorPiece{.begin = 5000, .count = 7, .small = true}};
  const Cut cut{.spec = {.kind = CodecKind::subset, .keep = 300, .stride = 300}, .count = 5007, .pieces = pieces};
  auto values = random_values(cut.count, 3);
  Bytes good;
  subset_codec.encode(cut, values, good);
  for (std::size_t size = 0; size < good.size(); ++size) {
    ASSERT_FALSE(subset_codec.decode(cut, ByteView(good).first(size), values)) << size;
  }
  good[0] = good[1] = 0xFF;
  ASSERT_TRUE(subset_codec.decode(cut, good, values));
  EXPECT_FALSE(within_limit(values));
  good.push_back(0);
  EXPECT_FALSE(subset_codec.decode(cut, good, values));
}

}  // namespace
}  // namespace potluck::subset_test
