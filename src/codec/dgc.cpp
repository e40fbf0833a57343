#include "codec/dgc.h"

#include <algorithm>

#include "codec/kernels.h"
#include "codec/matrix.h"
#include "codec/sparse.h"

namespace potluck {
namespace {

// Each keeps four times as much as the next. Before a `keep` of 4, that makes the paper's 25%, 6.25%, 1.56% and 0.4%.
constexpr std::uint64_t warmup_stages = 4;

SparseList list_for(const Cut& cut, RoundIndex round) {
  const std::uint64_t warmup = cut.spec.warmup_rounds;
  const auto stages_left = round.value < warmup ? warmup_stages - warmup_stages * round.value / warmup : 0;
  return {.size = cut.count,
          .most = std::min(cut.count, kept_of(cut.count, std::size_t{cut.spec.keep} << (2 * stages_left))),
          .limit = limits::value_magnitude};
}

std::vector<SparseValue> write_largest(const Cut& cut, std::span<const float> values, Bytes& out) {
  BitWriter bits(out);
  auto sent = list_for(cut, cut.round).write_largest(values, bits);
  bits.finish();
  return sent;
}

template <class Use>
bool each_dgc_value(const Cut& cut, ByteView bytes, Use use) {
  BitReader bits(bytes);
  const auto sent = list_for(cut, cut.round).read(bits);
  if (!sent) return false;
  for (const auto [place, value] : *sent) use(place, value);
  return read_to_end(bits, bytes);
}

// The first round keeps the most.
std::size_t dgc_max_bytes(const Cut& cut) { return (list_for(cut, {}).max_bits() + 7) / 8; }

void dgc_encode_without_memory(const Cut& cut, std::span<const float> values, Bytes& out) {
  write_largest(cut, values, out);
}

bool dgc_decode(const Cut& cut, ByteView bytes, std::span<float> values) {
  std::ranges::fill(values, 0.0F);
  return each_dgc_value(cut, bytes, [&](std::size_t place, float value) { values[place] = value; });
}

void dgc_accumulate(const Cut& cut, ByteView bytes, float scale, std::span<Fixed> sum) {
  each_dgc_value(cut, bytes, [&](std::size_t place, float value) { sum[place] += to_fixed(value, scale); });
}

}  // namespace

// The paper's bound is clip / sqrt(N), on each of N terms of a sum. A term of a mean is N times as large.
float dgc_clipping(const Recipe& recipe, std::span<const float> gradient) {
  const auto bound = recipe.optimizer.clip * std::sqrt(static_cast<double>(recipe.units_per_round));
  const auto norm = norm_of(gradient);
  return bound > 0 && norm > bound ? static_cast<float>(bound / norm) : 1;
}

void dgc_encode(const Cut& cut, std::span<const float> gradient, float clipping, float momentum,
                const DgcMemory& memory, Bytes& out) {
  const auto [u, v] = memory;
  // Momentum correction, in Nesterov's form.
  for (std::size_t i = 0; i < gradient.size(); ++i) {
    const auto g = clipping * gradient[i];
    u[i] = flushed(momentum * (u[i] + g));
    v[i] += u[i] + g;
  }
  for (const auto [place, value] : write_largest(cut, v, out)) {
    v[place] -= value;
    u[place] = 0;  // momentum factor masking
  }
}

const Codec dgc_codec{.max_bytes = dgc_max_bytes,
                      .encode = dgc_encode_without_memory,
                      .decode = dgc_decode,
                      .accumulate = dgc_accumulate};

}  // namespace potluck
